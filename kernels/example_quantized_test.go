package kernels_test

import (
	"fmt"
	"log"
	"slices"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

func ExampleNewQuantizedWeights() {
	w, err := kernels.NewQuantizedWeights(kernels.Q8_0, 2, 32)
	if err != nil {
		log.Fatal(err)
	}
	// Row 0 comes as in a GGUF file: the scale 0.5 in float16, and 32 codes.
	block := append([]byte{0x00, 0x38}, slices.Repeat([]byte{3}, 32)...)
	if err := kernels.PackBlocks(w, 0, block); err != nil {
		log.Fatal(err)
	}
	// Row 1 is quantised from floats.
	if err := kernels.PackRows(w, 1, tensor.RowMajor(slices.Repeat([]float32{-0.25}, 32), 1, 32)); err != nil {
		log.Fatal(err)
	}

	x, out := tensor.RowMajor(slices.Repeat([]float32{1}, 32), 1, 32), tensor.RowMajor(make([]float32, 2), 1, 2)
	if err := kernels.Linear(out, x, w, kernels.LinearOptions{}); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.2f\n", out.Data)
	// Output: [48.00 -8.00]
}
