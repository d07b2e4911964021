package kernels

import (
	"errors"
	"fmt"
	"math"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/driver/linear"
	"github.com/heed/heed/internal/driver/softmax"
	"github.com/heed/heed/tensor"
)

// RouteOptions adjusts [Route].
type RouteOptions struct {
	// AmongAll takes the softmax over all experts, so that a row's weights add up to less than 1.
	// That is transformers' norm_topk_prob set to false.
	AmongAll bool
	// Threads is the most goroutines to use: 0 means GOMAXPROCS, and 1 only the caller's.
	Threads int
}

// Route chooses for each row the experts with the largest logits, as many as weights has columns. Of equal
// ones it takes the first. It lists them in chosen, row after row and in the order of their numbers,
// and sets their weights to the softmax of their logits.
func Route(chosen []int, weights, logits tensor.Matrix[float32], opts RouteOptions) error {
	const name = "route"
	memory := check.Outputs(2, check.Slice("chosen", chosen), check.Matrix("weights", weights), check.Matrix("logits", logits))
	if err := check.Named(name, memory, checkChoices(chosen, weights, "logits", logits.Rows), check.Threads(opts.Threads)); err != nil {
		return err
	}
	if weights.Cols < 1 || weights.Cols > logits.Cols {
		return fmt.Errorf("%s: weights has %d columns, but must have from 1 to the %d of logits", name, weights.Cols, logits.Cols)
	}
	softmax.Route(chosen, weights, logits, opts.AmongAll, opts.Threads)
	return nil
}

func checkChoices(chosen []int, weights tensor.Matrix[float32], name string, rows int) error {
	switch {
	case weights.Rows != rows:
		return fmt.Errorf("weights has %d rows, but %s has %d", weights.Rows, name, rows)
	case float64(len(chosen)) != float64(weights.Rows)*float64(weights.Cols):
		return fmt.Errorf("chosen has %d experts, but needs one for each of the %d × %d weights", len(chosen), weights.Rows, weights.Cols)
	}
	return nil
}

// An Expert is a gated feed-forward layer: Down(GatedLinear(x, Up)).
type Expert struct {
	Up, Down         *Weights  // Up has the gates' rows and then their values'
	UpBias, DownBias []float32 // each may be nil
}

// A Gate is how an [Expert] joins a gate g and its value v. It is Activation(g)·v, unless Limit is set.
type Gate struct {
	Activation Activation
	// Limit, if it is above zero, chooses gpt-oss's unit. That cuts g at Limit and v at ±Limit, and gives g·σ(1.702·g)·(v + 1).
	Limit float32
}

// Experts is a layer's experts, for [MixExperts]. Any number of goroutines may use it at once.
type Experts struct {
	all             linear.Experts
	inputs, outputs int
}

// NewExperts joins experts of one shape, whose weights may be of any types. It copies no weight.
func NewExperts(list []Expert, gate Gate) (*Experts, error) {
	const name = "experts"
	switch {
	case len(list) == 0:
		return nil, errors.New(name + ": the list is empty")
	case !(gate.Limit >= 0 && gate.Limit <= math.MaxFloat32) || gate.Limit > 0 && gate.Activation != Identity:
		return nil, fmt.Errorf("%s: the gate's Limit is %v, but must be 0, or else positive and without an Activation", name, gate.Limit)
	}
	if err := check.Named(name, gate.Activation.check(), list[0].Up.present(), list[0].Down.present()); err != nil {
		return nil, err
	}
	e := &Experts{linear.Experts{Hidden: list[0].Down.Cols(), Activation: int(gate.Activation), Limit: gate.Limit}, list[0].Up.Cols(), list[0].Down.Rows()}
	for i, expert := range list {
		err := check.Named(fmt.Sprintf("%s: expert %d", name, i),
			expert.Up.has("Up", expert.UpBias, 2*e.all.Hidden, e.inputs), expert.Down.has("Down", expert.DownBias, e.outputs, e.all.Hidden))
		if err != nil {
			return nil, err
		}
		e.all.Up, e.all.Down = append(e.all.Up, expert.Up.layer(expert.UpBias, Identity)), append(e.all.Down, expert.Down.layer(expert.DownBias, Identity))
	}
	return e, nil
}

func (w *Weights) has(name string, bias []float32, rows, cols int) error {
	switch {
	case w == nil:
		return fmt.Errorf("%s is nil", name)
	case w.Rows() != rows || w.Cols() != cols:
		return fmt.Errorf("%s is %d × %d, but must be %d × %d", name, w.Rows(), w.Cols(), rows, cols)
	case bias != nil && len(bias) != rows:
		return fmt.Errorf("%sBias has %d values, but %[1]s has %[3]d outputs", name, len(bias), rows)
	}
	return nil
}

// MixOptions adjusts [MixExperts].
type MixOptions struct {
	// Residual, unless it is the zero Matrix, is what the sum starts from. It has out's shape, and may be out itself.
	Residual tensor.Matrix[float32]
	// Threads is the most goroutines to use: 0 means GOMAXPROCS, and 1 only the caller's.
	Threads int
}

// MixExperts sends each row of x through the experts that [Route] has chosen for it:
//
//	out[r] = Residual[r] + Σ weights[r][i]·expert(x[r])   for expert number chosen[r·weights.Cols + i]
//
// It adds in the order of the experts' numbers, and a row's result has the same bits alone as in any batch.
// Only the chosen experts' weights are read. out must not overlap x.
func MixExperts(out, x tensor.Matrix[float32], experts *Experts, chosen []int, weights tensor.Matrix[float32], opts MixOptions) error {
	const name = "mix experts"
	memory := check.Write(check.Matrix("out", out), check.Matrix("x", x), check.Slice("chosen", chosen), check.Matrix("weights", weights),
		check.Matrix("Residual", opts.Residual).InPlace())
	err := check.Named(name, memory, checkChoices(chosen, weights, "x", x.Rows), checkOptional("option Residual", opts.Residual, "out", out), check.Threads(opts.Threads))
	switch {
	case err != nil:
		return err
	case experts == nil || experts.all.Up == nil:
		return errors.New(name + ": there are no experts; make them with NewExperts")
	case x.Cols != experts.inputs:
		return fmt.Errorf("%s: x has %d columns, but the experts take %d inputs", name, x.Cols, experts.inputs)
	case out.Rows != x.Rows || out.Cols != experts.outputs:
		return fmt.Errorf("%s: out is %d × %d, but must be %d × %d: x's rows by the experts' outputs", name, out.Rows, out.Cols, x.Rows, experts.outputs)
	}
	if err := check.Named(name, checkIDs("chosen", chosen, len(experts.all.Up))); err != nil {
		return err
	}
	m := linear.Mixture{Experts: &experts.all, Out: out, X: x, Residual: opts.Residual, Weights: weights, Chosen: chosen}
	m.Run(opts.Threads)
	return nil
}
