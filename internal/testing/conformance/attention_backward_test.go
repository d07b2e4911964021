package conformance

import (
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

func init() {
	runners["attention_backward"] = onEachPath(func(t *testing.T, c *testCase) { expectGradients(t, c, attentionOptions(t, c)) })
	runners["xl_backward"] = onEachPath(func(t *testing.T, c *testCase) { expectGradients(t, c, xlOptions(c)) })
}

func expectGradients(t *testing.T, c *testCase, opts kernels.AttentionOptions) {
	got := map[string][]float32{}
	room := func(name string) tensor.View[float32] {
		got[name] = unwritten(product(c.shape(name)))
		return headMajor(got[name], c.shape(name))
	}
	grads := kernels.AttentionGradients{Q: room("dq"), K: room("dk"), V: room("dv")}
	if c.has("dsinks") {
		grads.Sinks = room("dsinks").Data
	}
	if c.has("dbias") {
		grads.Bias = room("dbias")
	}
	if c.has("dr") {
		grads.Relative = kernels.Relative{Distances: room("dr"), ContentBias: room("dr_w_bias").Data, PositionBias: room("dr_r_bias").Data}
	}
	clear(grads.Sinks)
	clear(grads.Relative.ContentBias)
	clear(grads.Relative.PositionBias)
	out, q, k, v := room("out"), c.heads("q"), c.heads("k"), c.heads("v")
	opts.Scale, opts.LogSumExp = setting[float32](c, "scale", 0), room("lse").Data
	testkit.Must(t, kernels.Attention(out, q, k, v, opts))
	testkit.Must(t, kernels.AttentionBackward(grads, c.heads("dout"), out, q, k, v, opts))
	for name, values := range got {
		c.expect(name, values)
	}
}
