package conformance

import (
	"math"
	"testing"

	"github.com/heed/heed/internal/safetensors"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

func init() { runners["quant"] = runQuant }

func runQuant(t *testing.T, c *testCase) {
	var format kernels.Format
	for f := kernels.Q8_0; f < kernels.INT8; f++ {
		if f.String() == c.meta["format"] {
			format = f
		}
	}
	rows, outputs, inputs := c.shape("x")[0], c.shape("weights")[0], c.shape("weights")[1]
	w, err := kernels.NewQuantizedWeights(format, outputs, inputs)
	testkit.Must(t, err)
	testkit.Must(t, kernels.PackBlocks(w, 0, elements[byte](c, "blocks", safetensors.U8)))

	weights, got := tensor.RowMajor(c.floats("weights"), outputs, inputs), tensor.RowMajor(unwritten(inputs), 1, inputs)
	for id := range outputs {
		testkit.Must(t, kernels.Embed(got, w, []int{id}, kernels.Options{}))
		var largest float64
		for _, weight := range weights.Row(id) {
			largest = max(largest, math.Abs(float64(weight)))
		}
		testkit.Close(t, "weights", got.Data, weights.Row(id), 1e-6*largest, 0)
	}

	out, x := tensor.RowMajor(unwritten(rows*outputs), rows, outputs), tensor.RowMajor(c.floats("x"), rows, inputs)
	testkit.Must(t, kernels.Linear(out, x, w, kernels.LinearOptions{Bias: c.floats("bias")}))
	bounds := c.floats("bound")
	for i, want := range c.floats("out") {
		if !(math.Abs(float64(out.Data[i])-float64(want)) <= float64(bounds[i])) {
			t.Fatalf("out[%d] = %g, want %g within %g", i, out.Data[i], want, bounds[i])
		}
	}
}
