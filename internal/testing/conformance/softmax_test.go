package conformance

import (
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/softmax"
	"github.com/heed/heed/tensor"
)

func init() {
	runners["onnx/Softmax"] = func(t *testing.T, c *testCase) { runONNXSoftmax(t, c, softmax.Rows) }
	runners["onnx/LogSoftmax"] = func(t *testing.T, c *testCase) { runONNXSoftmax(t, c, softmax.LogRows) }
}

func runONNXSoftmax(t *testing.T, c *testCase, rows func(out, x tensor.Matrix[float32], opts softmax.Options) error) {
	shape := c.shape("in.input")
	axis := (setting(c, "attr.axis", -1) + len(shape)) % len(shape)
	length, inner := shape[axis], product(shape[axis+1:])
	x := tensor.RowMajor(swapLastAxes(c.floats("in.input"), length, inner), product(shape[:axis])*inner, length)
	out := tensor.RowMajor(unwritten(len(x.Data)), x.Rows, x.Cols)
	testkit.Must(t, rows(out, x, softmax.Options{}))
	c.expect("out.output", swapLastAxes(out.Data, inner, length))
}

// swapLastAxes turns [any, rows, cols] into [any, cols, rows].
func swapLastAxes(x []float32, rows, cols int) []float32 {
	swapped := make([]float32, len(x))
	for i, value := range x {
		outer, row, col := i/(rows*cols), i/cols%rows, i%cols
		swapped[(outer*cols+col)*rows+row] = value
	}
	return swapped
}
