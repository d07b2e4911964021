package nn_test

import (
	"math"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/tensor"
)

// gradient returns that of the rows [0, 0] and [0, ln 3] under a step, which sets the gradient of its result.
func gradient(step func(p *nn.Pass, x nn.Matrix)) ([]float32, error) {
	values, gradient := []float32{0, 0, 0, float32(math.Log(3))}, make([]float32, 4)
	p := nn.Begin(nn.ForwardOptions{})
	p.Tape = nn.NewTape()
	p.Tape.Train(values, gradient, nil)
	x := p.Scratch(2, 2)
	p.Copy(x, tensor.RowMajor(values, 2, 2))
	step(p, x)
	p.Backward()
	return gradient, p.End()
}

func TestEveryStepHasAGradientOrFails(t *testing.T) {
	pool := func(pooling nn.Pooling) func(*nn.Pass, nn.Matrix) {
		return func(p *nn.Pass, x nn.Matrix) {
			out := p.Scratch(1, 2)
			new(nn.Model).Pool(p, out, x, 0, pooling)
			p.Gradient(out).Row(0)[1] = 1
		}
	}
	for name, c := range map[string]struct {
		step func(*nn.Pass, nn.Matrix)
		want []float64
	}{
		"sigmoid": {func(p *nn.Pass, x nn.Matrix) { p.Activate(x, kernels.Sigmoid); p.Gradient(x).Row(1)[1] = 1 }, []float64{0, 0, 0, 3.0 / 16}},
		"softmax": {func(p *nn.Pass, x nn.Matrix) { p.Softmax(x); p.Scale(x, 2); p.Gradient(x).Row(1)[1] = 1 }, []float64{0, 0, -3.0 / 8, 3.0 / 8}},
		"last":    {pool(nn.Last), []float64{0, 0, 0, 1}}, "mean": {pool(nn.Mean), []float64{0, 0.5, 0, 0.5}},
		"max": {pool(nn.Max), []float64{0, 0, 0, 1}}, "weighted": {pool(nn.WeightedMean), []float64{0, 1.0 / 3, 0, 2.0 / 3}},
		"unit": {func(p *nn.Pass, x nn.Matrix) {
			p.Normalize(x.SliceRows(1, 2))
			copy(p.Gradient(x).Row(1), []float32{1, 1})
		}, []float64{0, 0, 1 / math.Log(3), 0}},
		"transposed": {func(p *nn.Pass, x nn.Matrix) { p.Transposed(x) }, nil},
	} {
		got, err := gradient(c.step)
		if c.want == nil {
			testkit.Refused(t, err, "has no gradient")
			continue
		}
		testkit.Must(t, err)
		testkit.Close(t, name, got, c.want, 1e-6, 0)
	}
}
