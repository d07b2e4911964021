package conformance

import (
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

func init() {
	runners["onnx/Gelu"] = runONNXGelu
	runners["onnx/LayerNormalization"] = func(t *testing.T, c *testCase) {
		var bias []float32
		if c.has("in.B") {
			bias = c.floats("in.B")
		}
		out, x, epsilon := onnxNormArguments(c)
		testkit.Must(t, kernels.LayerNorm(out, x, c.floats("in.Scale"), bias, epsilon, kernels.NormOptions{}))
		c.expect("out.Y", out.Data)
	}
	runners["onnx/RMSNormalization"] = func(t *testing.T, c *testCase) {
		out, x, epsilon := onnxNormArguments(c)
		testkit.Must(t, kernels.RMSNorm(out, x, c.floats("in.scale"), epsilon, kernels.NormOptions{}))
		c.expect("out.Y", out.Data)
	}
}

// onnxNormArguments makes a row of all the axes from the attribute axis on.
func onnxNormArguments(c *testCase) (out, x tensor.Matrix[float32], epsilon float32) {
	shape := c.shape("in.X")
	axis := (setting(c, "attr.axis", -1) + len(shape)) % len(shape)
	x = tensor.RowMajor(c.floats("in.X"), product(shape[:axis]), product(shape[axis:]))
	return tensor.RowMajor(unwritten(len(x.Data)), x.Rows, x.Cols), x, setting[float32](c, "attr.epsilon", 1e-5)
}

func runONNXGelu(t *testing.T, c *testCase) {
	f := kernels.GELU
	if c.meta["attr.approximate"] == "tanh" {
		f = kernels.GELUTanh
	}
	x := c.floats("in.X")
	out := unwritten(len(x))
	testkit.Must(t, kernels.Activate(tensor.RowMajor(out, 1, len(x)), tensor.RowMajor(x, 1, len(x)), f, kernels.Options{}))
	c.expect("out.Y", out)
}
