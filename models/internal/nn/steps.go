package nn

import (
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/softmax"
)

// Add adds x to sum.
func (p *Pass) Add(sum, x Matrix) {
	if p.OK() {
		p.Check(kernels.Add(sum, sum, x, p.Kernel()))
	}
	p.passOn(sum, x)
}

// Copy sets out to x. The two must not overlap.
func (p *Pass) Copy(out, x Matrix) {
	if p.OK() {
		p.Check(kernels.Widen(out, x, p.Kernel()))
	}
	p.passOn(out, x)
}

// passOn records that x gets the gradient of out.
func (p *Pass) passOn(out, x Matrix) {
	if p.Training() {
		p.OnBackward(func() {
			if dx, dout := p.Gradient(x), p.Gradient(out); dx.Rows > 0 && dout.Rows > 0 {
				p.Check(kernels.Add(dx, dx, dout, p.Kernel()))
			}
		})
	}
}

// Scale multiplies x by alpha, in place.
func (p *Pass) Scale(x Matrix, alpha float32) {
	if alpha == 1 || !p.OK() {
		return
	}
	if p.Check(kernels.Scale(x, x, alpha, p.Kernel())); p.Training() {
		p.OnBackward(func() { p.Check(kernels.Scale(p.Gradient(x), p.Gradient(x), alpha, p.Kernel())) })
	}
}

// Dropout applies that of a site to x, in place, if the pass is one of training.
func (p *Pass) Dropout(x Matrix, site Site) {
	if drop := p.drop(site); drop.Rate > 0 && p.OK() {
		p.Check(kernels.Dropout(x, x, drop, p.Kernel()))
		p.OnBackward(func() { p.Check(kernels.DropoutBackward(p.Gradient(x), p.Gradient(x), drop, p.Kernel())) })
	}
}

// Activate applies f to x, in place.
func (p *Pass) Activate(x Matrix, f kernels.Activation) {
	if f == kernels.Identity || !p.OK() {
		return
	}
	if p.Training() {
		input := p.snapshot(x)
		p.OnBackward(func() { p.Check(kernels.ActivateBackward(p.Gradient(x), p.Gradient(x), input, f, p.Kernel())) })
	}
	p.Check(kernels.Activate(x, x, f, p.Kernel()))
}

// Softmax turns each row of logits into probabilities, in place.
func (p *Pass) Softmax(logits Matrix) {
	opts := softmax.Options{Threads: p.Threads}
	if p.OK() {
		p.Check(softmax.Rows(logits, logits, opts))
	}
	if p.Training() {
		out := p.snapshot(logits)
		p.OnBackward(func() { p.Check(softmax.RowsBackward(p.Gradient(logits), p.Gradient(logits), out, opts)) })
	}
}

// LogSoftmax turns each row of logits into log-probabilities, in place.
func (p *Pass) LogSoftmax(logits Matrix) {
	opts := softmax.Options{Threads: p.Threads}
	if p.OK() {
		p.Check(softmax.LogRows(logits, logits, opts))
	}
	if p.Training() {
		p.OnBackward(func() { p.Check(softmax.LogRowsBackward(p.Gradient(logits), p.Gradient(logits), logits, opts)) })
	}
}

// Gather returns the listed rows of x, in a Scratch buffer.
func (p *Pass) Gather(x Matrix, rows []int) Matrix {
	out := p.Scratch(len(rows), x.Cols)
	for i := 0; i < len(rows) && p.err == nil; i++ {
		copy(out.Row(i), x.Row(rows[i]))
	}
	if p.Training() {
		p.OnBackward(func() { p.Check(kernels.EmbedBackward(p.Gradient(x), p.Gradient(out), rows, p.Kernel())) })
	}
	return out
}

// Transposed returns xᵀ in a Scratch buffer. It has no gradient.
func (p *Pass) Transposed(x Matrix) Matrix {
	p.InferenceOnly("transposing")
	out := p.Scratch(x.Cols, x.Rows)
	if p.OK() {
		p.Check(kernels.Transpose(out, x, p.Kernel()))
	}
	return out
}

// Scatter sets the listed rows of out to those of x.
func (p *Pass) Scatter(out, x Matrix, rows []int) {
	for i := 0; i < len(rows) && p.err == nil; i++ {
		copy(out.Row(rows[i]), x.Row(i))
	}
	if p.Training() {
		p.OnBackward(func() {
			dx, dout := p.Gradient(x), p.Gradient(out)
			for i, row := range rows {
				copy(dx.Row(i), dout.Row(row))
			}
		})
	}
}

// Multiply returns x times a matrix of parameters or its transpose, in a Scratch buffer.
func (p *Pass) Multiply(x, m Matrix, transpose bool) Matrix {
	cols := m.Cols
	if transpose {
		cols = m.Rows
	}
	out := p.Scratch(x.Rows, cols)
	if p.OK() {
		p.Check(kernels.MatMul(out, x, m, kernels.MatMulOptions{TransposeB: transpose, Threads: p.Threads}))
	}
	if p.Training() {
		p.OnBackward(func() {
			dout, add := p.Gradient(out), kernels.AlphaBeta(1, 1)
			p.Check(kernels.MatMul(p.Gradient(x), dout, m, kernels.MatMulOptions{TransposeB: !transpose, Blend: add, Threads: p.Threads}))
			a, b := x, dout
			if transpose {
				a, b = dout, x
			}
			p.Check(kernels.MatMul(p.Gradient(m), a, b, kernels.MatMulOptions{TransposeA: true, Blend: add, Threads: p.Threads}))
		})
	}
	return out
}

func (p *Pass) zeros(rows, cols int) Matrix {
	x := p.Scratch(rows, cols)
	clear(x.Data)
	return x
}

// combine sets out to x op y. It has no gradient.
func (p *Pass) combine(out, x Matrix, op kernels.Operator, y Matrix) {
	if p.OK() {
		p.Check(kernels.Combine(out, x, y, op, p.Kernel()))
	}
}

// gate multiplies x by f(gates), in place. It has no gradient.
func (p *Pass) gate(x, gates Matrix, f kernels.Activation) {
	if p.OK() {
		p.Check(kernels.Gated(x, gates, x, f, p.Kernel()))
	}
}
