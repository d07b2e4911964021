package kernels

import (
	"cmp"
	"fmt"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/driver/dense"
	"github.com/heed/heed/internal/driver/entropy"
	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/tensor"
)

// IgnoredLabel marks a row that [CrossEntropy] leaves out. It is the value that PyTorch uses.
const IgnoredLabel = -100

// CrossEntropyOptions adjusts [CrossEntropy]. The zero value is the usual case.
type CrossEntropyOptions struct {
	// Bias, unless it is nil, has a value for each class.
	Bias []float32
	// Smoothing, from 0 to 1, is the part of the target that is spread evenly over all classes.
	Smoothing float32
	// Threads is the most goroutines to use: 0 means GOMAXPROCS, and 1 only the caller's.
	Threads int
}

// CrossEntropy applies an output layer to x, and returns the mean loss of its rows, in nats.
// w holds floats, with a row for each class. With p = softmax(x[r]·wᵀ + Bias), a row's loss is
//
//	−(1 − Smoothing) · ln p[labels[r]] − Smoothing · mean of ln p
//
// A row with [IgnoredLabel] is neither read nor counted. If all have it, the loss is zero.
// The logits of at most 256 rows exist at any time.
func CrossEntropy(x tensor.Matrix[float32], w *Weights, labels []int, opts CrossEntropyOptions) (loss float64, err error) {
	p := entropy.Problem{Layer: dense.Layer{X: x}, Labels: labels}
	return crossEntropy(&p, "cross-entropy", w, &opts)
}

// CrossEntropyBackward returns the same loss as [CrossEntropy], which training therefore need not call,
// and gives the gradients of dloss times that loss. dloss is 1 for a whole batch, and for a part of
// one its share of the batch's labels.
//
// Like [LinearBackward], it sets dx, adds to dw and dbias, and skips any that is the zero Matrix or
// nil. An ignored row's dx is zero.
func CrossEntropyBackward(dx, dw tensor.Matrix[float32], dbias []float32, dloss float32,
	x tensor.Matrix[float32], w *Weights, labels []int, opts CrossEntropyOptions,
) (loss float64, err error) {
	p := entropy.Problem{Layer: dense.Layer{X: x, DX: dx, DW: dw, DBias: dbias}, Labels: labels, Backward: true, DLoss: float64(dloss)}
	return crossEntropy(&p, "cross-entropy backward", w, &opts)
}

func crossEntropy(p *entropy.Problem, name string, w *Weights, opts *CrossEntropyOptions) (float64, error) {
	l := &p.Layer
	l.Bias, p.Smoothing = opts.Bias, float64(opts.Smoothing)
	err := cmp.Or(checkGradientMemory(l, check.Slice("labels", p.Labels)), w.takes(l.X, l.Bias), checkGradientShapes(l, w))
	if err == nil && w.blocks != nil {
		err = fmt.Errorf("w is quantised to %v, but must hold floats", w.Format())
	} else if err == nil {
		err = checkTargets(p, w.Rows())
	}
	if err := check.Named(name, err, check.Threads(opts.Threads)); err != nil {
		return 0, err
	}
	l.Table, l.W = isa.Active(), &w.packed
	return p.Run(opts.Threads), nil
}

func checkTargets(p *entropy.Problem, classes int) error {
	if len(p.Labels) != p.Layer.X.Rows {
		return fmt.Errorf("there are %d labels, but x has %d rows", len(p.Labels), p.Layer.X.Rows)
	}
	for r, label := range p.Labels {
		if label != IgnoredLabel && (label < 0 || label >= classes) {
			return fmt.Errorf("labels[%d] is %d, but must be from 0 to %d, or IgnoredLabel (%d)", r, label, classes-1, IgnoredLabel)
		}
	}
	if !(0 <= p.Smoothing && p.Smoothing <= 1) {
		return fmt.Errorf("option Smoothing is %v, but must be from 0 to 1", float32(p.Smoothing))
	}
	return nil
}
