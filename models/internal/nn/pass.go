package nn

import (
	"context"
	"fmt"
	"math"
	"sync"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

// Matrix holds activations, with a row for each token.
type Matrix = tensor.Matrix[float32]

// ForwardOptions adjusts a call. The zero value is the usual case.
type ForwardOptions struct {
	// Hidden, if not nil, is shown the input of the first layer as index 0, and then the output of
	// each layer. It must not change the states, which last only until it returns.
	Hidden func(index int, states tensor.Matrix[float32])
	// Context, if not nil, can cancel the call, which then returns an error that wraps the context's.
	Context context.Context
	// Threads is the most goroutines to use: 0 means GOMAXPROCS, and 1 only the caller's.
	Threads int
}

// A Pass is one call of a model: its options, its work buffers and its first error.
type Pass struct {
	ForwardOptions
	Tape    *Tape // nil outside training
	err     error
	buffers [][]float32
	taken   int // of the buffers
}

var passes = sync.Pool{New: func() any { return new(Pass) }}

// Begin starts a pass, with the buffers of an earlier one if there are any.
func Begin(opts ForwardOptions) *Pass {
	p := passes.Get().(*Pass)
	p.ForwardOptions = opts
	if opts.Threads < 0 {
		p.err = fmt.Errorf("option Threads is %d, but must be 0 (for all) or more", opts.Threads)
	}
	return p
}

// End returns the first error. Neither p nor its Scratch may be used afterwards.
func (p *Pass) End() error {
	err := p.err
	*p = Pass{buffers: p.buffers}
	passes.Put(p)
	return err
}

// Finish ends p, and returns either its result or its error, led by the name of the package.
func Finish[T any](p *Pass, pkg string, result T) (T, error) {
	if err := p.End(); err != nil {
		return *new(T), Named(pkg, err)
	}
	return result, nil
}

// Named puts a package's name before err, unless that is nil.
func Named(pkg string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", pkg, err)
	}
	return nil
}

// OK reports whether the pass should go on: nothing has failed, and it has not been cancelled.
func (p *Pass) OK() bool {
	if p.err == nil && p.Context != nil {
		p.err = p.Context.Err()
	}
	return p.err == nil
}

// Check records err, unless it is nil or comes after another. It is for calling kernels directly.
func (p *Pass) Check(err error) {
	if p.err == nil {
		p.err = err
	}
}

// Kernel returns the options for a kernel that has none of its own.
func (p *Pass) Kernel() kernels.Options { return kernels.Options{Threads: p.Threads} }

// Show passes hidden states to the caller, if it asked for them.
func (p *Pass) Show(index int, states Matrix) {
	if p.Hidden != nil && p.OK() {
		p.Hidden(index, states)
	}
}

// Result returns a new matrix for the caller to keep, or an empty one after an error.
func (p *Pass) Result(rows, cols int) Matrix {
	if !p.fits(rows, cols) {
		return Matrix{}
	}
	return tensor.RowMajor(make([]float32, rows*cols), rows, cols)
}

// Scratch returns a work buffer with arbitrary contents, or an empty one after an error. It lasts
// until End, or until an earlier Mark is released, or in training until Backward.
func (p *Pass) Scratch(rows, cols int) Matrix {
	if !p.fits(rows, cols) {
		return Matrix{}
	}
	if p.Tape != nil {
		return tensor.RowMajor(p.Tape.buffer(rows*cols), rows, cols)
	}
	if p.taken == len(p.buffers) {
		p.buffers = append(p.buffers, nil)
	}
	buffer := &p.buffers[p.taken]
	p.taken++
	if len(*buffer) < rows*cols {
		*buffer = make([]float32, rows*cols)
	}
	return tensor.RowMajor((*buffer)[:rows*cols], rows, cols)
}

func (p *Pass) fits(rows, cols int) bool {
	const maxElements = min(1<<32, math.MaxInt/8)
	if rows > maxElements/max(cols, 1) {
		p.Check(fmt.Errorf("%d rows of %d numbers are past the limit of %d in one call", rows, cols, maxElements))
	}
	return p.OK()
}

// Mark notes which buffers are in use. A step gives back those that it takes with
//
//	defer p.Release(p.Mark())
func (p *Pass) Mark() int { return p.taken }

// Release frees the buffers taken since a Mark.
func (p *Pass) Release(mark int) { p.taken = mark }
