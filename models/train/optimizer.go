package train

import (
	"cmp"
	"errors"
	"math"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/nn"
)

// ErrDiverged is the cause of the error for a loss or a gradient that is not finite.
var ErrDiverged = errors.New("the loss or its gradient is not finite")

// Update takes a step of AdamW, clears the gradients, and returns their norm. They are first scaled down
// to a norm of clip if theirs is larger; +Inf leaves them. Biases and norms have no weight decay.
//
// After an error, no weight has changed.
func (m *Model) Update(rate, clip float64, opts kernels.AdamWOptions) (norm float64, err error) {
	if m.tape == nil {
		return 0, errNoModel
	}
	if err := kernels.AdamW(nil, nil, nil, nil, 1, rate, opts); err != nil {
		return 0, nn.Named("train", err)
	}
	var all [][]float32
	for _, p := range m.parameters {
		all = append(all, p.gradient)
	}
	if norm, err = kernels.ClipNorm(all, clip, kernels.Options{Threads: opts.Threads}); err != nil {
		return 0, nn.Named("train", err)
	}
	defer m.clearGradients()
	if !(norm <= math.MaxFloat32) {
		return norm, nn.Named("train", ErrDiverged)
	}
	m.updates++
	for _, p := range m.parameters {
		own := opts
		if !p.decays() {
			own.WeightDecay = 0
		}
		if !p.Frozen {
			err = cmp.Or(err, kernels.AdamW(p.Values, p.mean, p.square, p.gradient, m.updates, rate, own))
		}
	}
	return norm, nn.Named("train", cmp.Or(err, m.pack()))
}

var errNoModel = errors.New("train: there is no model; make one with Load")

func (m *Model) clearGradients() {
	for _, p := range m.parameters {
		clear(p.gradient)
	}
}
