package attention

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/tensor"
)

// checkGradients checks g against p, which is prepared. k and v are the memory of its keys and values.
func (p *Problem) checkGradients(g *Gradients, k, v check.Region) error {
	const outputs = 9
	regions := [...]check.Region{
		check.View("grads.Q", g.Q), check.View("grads.K", g.K), check.View("grads.V", g.V),
		check.Slice("grads.Sinks", g.Sinks), check.View("grads.Bias", g.Bias), check.View("grads.Relative.Distances", g.Distances),
		check.Slice("grads.Relative.ContentBias", g.ContentBias), check.Slice("grads.Relative.PositionBias", g.PositionBias),
		check.Slice("grads.DistanceBias", g.DistanceBias),

		check.View("dout", g.Out), check.View("out", p.Out), check.View("q", p.Q), k, v, check.Slice("LogSumExp", p.LogSumExp),
		check.View("Mask", p.Mask), check.View("Bias", p.Bias), check.Slice("ALiBi", p.ALiBi), check.Slice("Sinks", p.Sinks),
		check.View("Relative.Distances", p.Distances), check.Slice("DistanceBias", p.DistanceBias),
		check.Slice("Relative.ContentBias", p.ContentBias), check.Slice("Relative.PositionBias", p.PositionBias),
	}
	if err := check.Outputs(outputs, regions[:]...); err != nil {
		return err
	}

	q := &p.Q
	err := cmp.Or(
		sameShape("dout", &g.Out, "out", shapeOf(&p.Out)),
		sameShape("grads.Q", &g.Q, "q", shapeOf(q)),
		sameShape("grads.K", &g.K, "k", [4]int{q.Batch, p.kvHeads, p.keys, q.Dim}),
		sameShape("grads.V", &g.V, "v", [4]int{q.Batch, p.kvHeads, p.keys, p.valueDim}),
		sameLength("DistanceBias", g.DistanceBias, p.DistanceBias),
		sameLength("Sinks", g.Sinks, p.Sinks),
		sameLength("Relative.ContentBias", g.ContentBias, p.ContentBias),
		sameLength("Relative.PositionBias", g.PositionBias, p.PositionBias))
	if err == nil && given(&g.Bias) {
		err = sameShape("grads.Bias", &g.Bias, "option Bias", shapeOf(&p.Bias))
	}
	if err == nil && given(&g.Distances) {
		err = sameShape("grads.Relative.Distances", &g.Distances, "option Relative.Distances", shapeOf(&p.Distances))
	}
	if err == nil && p.LogSumExp == nil && !p.nothingToWrite() {
		err = errors.New("option LogSumExp is nil, but must hold what Attention wrote to it")
	}
	return err
}

func sameShape(name string, v *tensor.View[float32], other string, want [4]int) error {
	if got := shapeOf(v); got != want {
		return fmt.Errorf("%s has shape %v, but must match %s, which has %v", name, got, other, want)
	}
	return nil
}

func sameLength(option string, gradient, input []float32) error {
	if gradient != nil && len(gradient) != len(input) {
		return fmt.Errorf("grads.%s has %d elements, but must be nil or match option %[1]s, which has %[3]d", option, len(gradient), len(input))
	}
	return nil
}
