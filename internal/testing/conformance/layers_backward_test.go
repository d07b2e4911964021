package conformance

import (
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

func init() {
	runners["linear_backward"] = runLinearBackward
	runners["gated_backward"] = runGatedBackward
	runners["norm_backward"] = runNormBackward
	runners["embed_backward"] = runEmbedBackward
	runners["cross_entropy_backward"] = runCrossEntropyBackward
	runners["adamw"] = runAdamW
}

// rows returns a tensor of up to two axes.
func (c *testCase) rows(name string) tensor.Matrix[float32] {
	shape, data := c.shape(name), c.floats(name)
	return tensor.RowMajor(data, product(shape[:len(shape)-1]), shape[len(shape)-1])
}

// gradient returns zeros in the shape of an input, which must hold its gradient when the test ends.
func (c *testCase) gradient(name string) tensor.Matrix[float32] {
	m := c.rows(name)
	clear(m.Data)
	c.t.Cleanup(func() { c.expect("d"+name, m.Data) })
	return m
}

func (c *testCase) weights() *kernels.Weights {
	w, err := kernels.PackWeights(c.rows("w"))
	testkit.Must(c.t, err)
	return w
}

func (c *testCase) activation() kernels.Activation {
	for f := kernels.Identity; f <= kernels.Sigmoid; f++ {
		if f.String() == setting(c, "activation", "") {
			return f
		}
	}
	c.t.Fatalf("the activation %s is unknown", c.meta["activation"])
	return 0
}

func runLinearBackward(t *testing.T, c *testCase) {
	opts := kernels.LinearOptions{Bias: c.floats("bias"), Activation: c.activation()}
	testkit.Must(t, kernels.LinearBackward(c.gradient("x"), c.gradient("w"), c.gradient("bias").Data, c.rows("dout"), c.rows("x"), c.weights(), opts))
}

func runGatedBackward(t *testing.T, c *testCase) {
	testkit.Must(t, kernels.GatedBackward(c.gradient("gate"), c.gradient("x"), c.rows("dout"), c.rows("gate"), c.rows("x"), c.activation(), kernels.Options{}))
}

func runNormBackward(t *testing.T, c *testCase) {
	dx, dweight, epsilon := c.gradient("x"), c.gradient("weight").Data, setting[float32](c, "epsilon", 0)
	if c.has("bias") {
		testkit.Must(t, kernels.LayerNormBackward(dx, dweight, c.gradient("bias").Data, c.rows("dout"), c.rows("x"), c.floats("weight"), epsilon, kernels.NormOptions{}))
		return
	}
	testkit.Must(t, kernels.RMSNormBackward(dx, dweight, c.rows("dout"), c.rows("x"), c.floats("weight"), epsilon, kernels.NormOptions{}))
}

func runEmbedBackward(t *testing.T, c *testCase) {
	testkit.Must(t, kernels.EmbedBackward(c.gradient("w"), c.rows("dout"), c.ints("ids"), kernels.Options{}))
}

func runCrossEntropyBackward(t *testing.T, c *testCase) {
	opts := kernels.CrossEntropyOptions{Bias: c.floats("bias"), Smoothing: setting[float32](c, "label_smoothing", 0)}
	loss, err := kernels.CrossEntropyBackward(c.gradient("x"), c.gradient("w"), c.gradient("bias").Data, c.floats("dout")[0], c.rows("x"), c.weights(), c.ints("labels"), opts)
	testkit.Must(t, err)
	c.expect("out", []float32{float32(loss)})
}

func runAdamW(t *testing.T, c *testCase) {
	w, gradients, betas := c.floats("start"), c.rows("gradients"), setting(c, "betas", [2]float64{})
	opts := kernels.AdamWOptions{WeightDecay: setting(c, "weight_decay", 0.0), Betas: kernels.NewBetas(betas[0], betas[1]), Epsilon: setting(c, "eps", 0.0)}
	mean, square, norms := make([]float32, len(w)), make([]float32, len(w)), make([]float32, gradients.Rows)
	for i := range norms {
		norm, err := kernels.ClipNorm([][]float32{gradients.Row(i)}, setting(c, "limit", 0.0), kernels.Options{})
		testkit.Must(t, err)
		testkit.Must(t, kernels.AdamW(w, mean, square, gradients.Row(i), i+1, setting(c, "lr", 0.0), opts))
		norms[i] = float32(norm)
	}
	c.expect("norms", norms)
	c.expect("w", w)
}
