package kernels_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

// One layer learns which of its two inputs is the larger.
func ExampleCrossEntropyBackward() {
	x, labels := tensor.RowMajor([]float32{1, 0, -1, 1, 2, 3, 0, -2}, 4, 2), []int{0, 1, 1, 0}
	w, dw := tensor.RowMajor(make([]float32, 4), 2, 2), tensor.RowMajor(make([]float32, 4), 2, 2)
	mean, square := make([]float32, 4), make([]float32, 4)
	packed, err := kernels.PackWeights(w)
	if err != nil {
		log.Fatal(err)
	}
	var unwanted tensor.Matrix[float32] // the data need no gradient
	for step := 1; step <= 30; step++ {
		clear(dw.Data)
		loss, err := kernels.CrossEntropyBackward(unwanted, dw, nil, 1, x, packed, labels, kernels.CrossEntropyOptions{})
		if err == nil {
			_, err = kernels.ClipNorm([][]float32{dw.Data}, 1, kernels.Options{})
		}
		if err == nil {
			err = errors.Join(kernels.AdamW(w.Data, mean, square, dw.Data, step, 0.1, kernels.AdamWOptions{}), kernels.PackRows(packed, 0, w))
		}
		if err != nil {
			log.Fatal(err)
		}
		if step == 1 || step == 30 {
			fmt.Printf("step %d: loss %.2f\n", step, loss)
		}
	}
	// Output:
	// step 1: loss 0.69
	// step 30: loss 0.02
}
