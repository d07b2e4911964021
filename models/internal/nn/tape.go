package nn

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

// A Tape makes a pass one of training: each step records its backward pass.
//
// Every Scratch buffer and parameter has a gradient of the same layout, so a view of one finds its own
// part of that. A step that works in place does the same to the gradient.
type Tape struct {
	Rates     [Sites]float32 // of dropout
	Seed      uint64         // of the next dropout
	Smoothing float32
	// Recomputes keeps only each layer's input, and runs the layer again in the backward pass. No bit changes.
	Recomputes bool
	// Padding gives a table the id whose row gets no gradient from being looked up, as in transformers.
	Padding map[*kernels.Weights]int

	matrices map[*kernels.Weights]Matrix // the gradient of each
	arrays   map[*float32]*array         // by their last element, which all slices of one share
	steps    []func()
	noGrad   bool // no backward pass is recorded
	free     [][]float32
	idle     [][]float32 // free since before this pass
}

// A Site is a kind of place with dropout.
type Site int

// The sites.
const (
	AtEmbeddings  Site = iota
	AtWeights          // of attention
	AtAttention        // its result
	AtInner            // within the feed-forward layer
	AtFeedForward      // its result
	AtHead             // before a classifier's output layer
	Sites
)

type array struct {
	values, gradient []float32 // a buffer's gradient is nil until a step adds to it
	used             int
	changes          bool // later steps overwrite it, so a step that needs it keeps a copy
}

// NewTape returns a tape without parameters.
func NewTape() *Tape {
	return &Tape{Padding: map[*kernels.Weights]int{}, matrices: map[*kernels.Weights]Matrix{}, arrays: map[*float32]*array{}}
}

// Train has the gradient of some parameters added to the given one. packed is their packed copy, or nil.
func (t *Tape) Train(values, gradient []float32, packed *kernels.Weights) {
	if packed != nil {
		t.matrices[packed] = tensor.RowMajor(gradient, packed.Rows(), packed.Cols())
	} else {
		t.arrays[last(values)] = &array{values: values, gradient: gradient, used: len(values)}
	}
}

func last(data []float32) *float32 {
	if cap(data) == 0 {
		return nil
	}
	return &data[:cap(data)][cap(data)-1]
}

// take returns memory for n numbers, with arbitrary contents.
func (t *Tape) take(n int) []float32 {
	for _, list := range []*[][]float32{&t.free, &t.idle} {
		i, _ := slices.BinarySearchFunc(*list, n, bySize)
		if i < len(*list) && cap((*list)[i]) <= n+n/2+1 {
			memory := (*list)[i]
			*list = slices.Delete(*list, i, i+1)
			return memory[:n]
		}
	}
	return make([]float32, n, n+n/16+1) // the next batch may be a little larger
}

func bySize(memory []float32, n int) int { return cmp.Compare(cap(memory), n) }

func (t *Tape) give(memory []float32) {
	if memory != nil {
		i, _ := slices.BinarySearchFunc(t.free, cap(memory), bySize)
		t.free = slices.Insert(t.free, i, memory)
	}
}

// buffer returns memory that lasts until the backward pass has passed this point.
func (t *Tape) buffer(n int) []float32 {
	a := &array{values: t.take(n), used: n}
	t.arrays[last(a.values)] = a
	t.steps = append(t.steps, func() {
		delete(t.arrays, last(a.values))
		t.give(a.values)
		t.give(a.gradient)
	})
	return a.values
}

// Training reports whether the pass records its steps, and is still going.
func (p *Pass) Training() bool { return p.Tape != nil && p.OK() }

// OnBackward records a step's backward pass. Callers ask [Pass.Training] first, so that inference makes no closures.
func (p *Pass) OnBackward(step func()) {
	if p.Tape.noGrad {
		return
	}
	p.Tape.steps = append(p.Tape.steps, func() {
		if p.OK() {
			step()
		}
	})
}

// InferenceOnly fails a pass of training. A step that records no gradient must call it.
func (p *Pass) InferenceOnly(step string) {
	if p.Tape != nil {
		p.Check(fmt.Errorf("%s has no gradient: %w", step, errors.ErrUnsupported))
	}
}

// Backward goes back through the pass, and adds to the parameters' gradients. All Scratch ends with it.
func (p *Pass) Backward() {
	t := p.Tape
	t.unwind(0)
	clear(t.idle)
	t.free, t.idle = t.idle[:0], t.free
}

// unwind goes back until so many steps are left. A step may record and unwind others.
func (t *Tape) unwind(left int) {
	for len(t.steps) > left {
		step := t.steps[len(t.steps)-1]
		t.steps = slices.Delete(t.steps, len(t.steps)-1, len(t.steps))
		step()
	}
}

// Gradient returns that of x, or the zero Matrix if x is no buffer of the pass and no parameter.
func (p *Pass) Gradient(x Matrix) Matrix {
	a := p.Tape.arrays[last(x.Data)]
	if a == nil {
		return Matrix{}
	}
	if a.gradient == nil {
		a.gradient = p.Tape.take(a.used)
		clear(a.gradient)
	}
	x.Data = a.gradient[cap(a.values)-cap(x.Data):]
	return x
}

// GradientOf returns that of some parameters, or nil if they are not trained.
func (p *Pass) GradientOf(values []float32) []float32 {
	return p.Gradient(tensor.RowMajor(values, 1, len(values))).Row(0)
}

// AddGradient has a kernel that sets dx add to the gradient of x. If x has none, dx is the zero Matrix.
func (p *Pass) AddGradient(x Matrix, set func(dx Matrix) error) {
	switch a := p.Tape.arrays[last(x.Data)]; {
	case a == nil:
		p.Check(set(Matrix{}))
	case a.gradient == nil && a.used == x.Rows*x.Cols:
		a.gradient = p.Tape.take(a.used)
		p.Check(set(p.Gradient(x)))
	default:
		dx, sum := tensor.RowMajor(p.Tape.take(x.Rows*x.Cols), x.Rows, x.Cols), p.Gradient(x)
		p.Check(cmp.Or(set(dx), kernels.Add(sum, sum, dx, p.Kernel())))
		p.Tape.give(dx.Data)
	}
}

// Running is Scratch for the states that each layer changes.
func (p *Pass) Running(rows, cols int) Matrix {
	x := p.Scratch(rows, cols)
	if p.Training() {
		p.Tape.arrays[last(x.Data)].changes = true
	}
	return x
}

// keep returns the values that x has now, for the backward pass.
func (p *Pass) keep(x Matrix) Matrix {
	if !p.Tape.changes(x) {
		return x
	}
	return p.snapshot(x)
}

func (t *Tape) changes(x Matrix) bool {
	a := t.arrays[last(x.Data)]
	return a != nil && a.changes
}

func (p *Pass) snapshot(x Matrix) Matrix {
	if p.Tape.noGrad {
		return x
	}
	kept := p.Scratch(x.Rows, x.Cols)
	p.Check(kernels.Widen(kept, x, p.Kernel()))
	return kept
}

// Overwriting returns where a step may write its result: over x, unless the backward pass needs that.
func (p *Pass) Overwriting(x Matrix) Matrix {
	if p.Tape != nil {
		return p.Scratch(x.Rows, x.Cols)
	}
	return x
}

// drop returns the next dropout at a site, which outside training is none.
func (p *Pass) drop(site Site) kernels.Drop {
	if !p.drops(site) {
		return kernels.Drop{}
	}
	p.Tape.Seed++
	return kernels.Drop{Rate: p.Tape.Rates[site], Seed: p.Tape.Seed}
}

func (p *Pass) drops(site Site) bool { return p.Tape != nil && p.Tape.Rates[site] > 0 }
