package paged_test

import (
	"fmt"
	"log"

	"github.com/heed/heed/paged"
	"github.com/heed/heed/tensor"
)

// Two texts share a prompt, and then go on side by side. The queries are zero, so each output is the
// mean of the values so far.
func Example() {
	pool, err := paged.NewPool(paged.Config{KVHeads: 1, Dim: 1, Storage: paged.Float16, MaxBytes: 1 << 20})
	if err != nil {
		log.Fatal(err)
	}
	attend := func(values []float32, sequences []*paged.Sequence, bounds []int) {
		view := func(data []float32) tensor.View[float32] { return tensor.TokenMajor(data, 1, len(data), 1, 1) }
		out, zeros := make([]float32, len(values)), make([]float32, len(values))
		if err := pool.Attend(view(out), view(zeros), view(zeros), view(values), sequences, bounds, paged.Options{}); err != nil {
			log.Fatal(err)
		}
		fmt.Println(out)
	}

	first := pool.NewSequence(0)
	defer first.Free()
	attend([]float32{1, 3, 5}, []*paged.Sequence{first}, []int{0, 3})

	second := first.Fork()
	defer second.Free()
	attend([]float32{7, 31, 10}, []*paged.Sequence{first, second}, []int{0, 1, 3})
	fmt.Println(first.Len(), second.Len())
	// Output:
	// [1 2 3]
	// [4 10 10]
	// 4 5
}
