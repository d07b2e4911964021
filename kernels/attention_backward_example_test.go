package kernels_test

import (
	"fmt"
	"log"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

func ExampleAttentionBackward() {
	column := func(xs ...float32) tensor.View[float32] { return tensor.HeadMajor(xs, 1, 1, len(xs), 1) }
	q, k, v, out, dout := column(1, 1), column(0, 0), column(1, 3), column(0, 0), column(1, 1)
	dq, dk, dv := column(0, 0), column(0, 0), column(0, 0)

	opts := kernels.AttentionOptions{Causal: true, LogSumExp: make([]float32, q.Batch*q.Heads*q.Tokens)}
	if err := kernels.Attention(out, q, k, v, opts); err != nil {
		log.Fatal(err)
	}
	grads := kernels.AttentionGradients{Q: dq, K: dk, V: dv}
	if err := kernels.AttentionBackward(grads, dout, out, q, k, v, opts); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("dk %.2f, dv %.2f\n", dk.Data, dv.Data)
	// Output: dk [-0.50 0.50], dv [1.50 0.50]
}
