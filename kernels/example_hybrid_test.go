package kernels_test

import (
	"cmp"
	"fmt"
	"log"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

func ExampleMixExperts() {
	// Expert i gives 10^i times ReLU(x)·x.
	var list []kernels.Expert
	for _, gain := range []float32{1, 10, 100} {
		up, err1 := kernels.PackWeights(tensor.RowMajor([]float32{1, 1}, 2, 1))
		down, err2 := kernels.PackWeights(tensor.RowMajor([]float32{gain}, 1, 1))
		if err := cmp.Or(err1, err2); err != nil {
			log.Fatal(err)
		}
		list = append(list, kernels.Expert{Up: up, Down: down})
	}
	experts, err := kernels.NewExperts(list, kernels.Gate{Activation: kernels.ReLU})

	x, out := tensor.RowMajor([]float32{2}, 1, 1), tensor.RowMajor(make([]float32, 1), 1, 1)
	chosen, weights := make([]int, 2), tensor.RowMajor(make([]float32, 2), 1, 2)
	err = cmp.Or(err,
		kernels.Route(chosen, weights, tensor.RowMajor([]float32{3, -1, 3}, 1, 3), kernels.RouteOptions{}),
		kernels.MixExperts(out, x, experts, chosen, weights, kernels.MixOptions{}))
	fmt.Println(chosen, weights.Data, out.Data, err)
	// Output: [0 2] [0.5 0.5] [202] <nil>
}

func ExampleCausalConv() {
	weights, states := tensor.RowMajor([]float32{100, 10, 1}, 3, 1), [][]float32{make([]float32, 2)}
	for _, tokens := range [][]float32{{1, 2, 3}, {4}} { // a prompt, and a token after it
		out := tensor.RowMajor(make([]float32, len(tokens)), len(tokens), 1)
		err := kernels.CausalConv(out, tensor.RowMajor(tokens, len(tokens), 1), weights, states, kernels.CausalConvOptions{})
		fmt.Println(out.Data, states[0], err)
	}
	// Output:
	// [1 12 123] [2 3] <nil>
	// [234] [3 4] <nil>
}
