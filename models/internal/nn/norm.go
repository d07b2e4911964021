package nn

import (
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/checkpoint"
)

// Norm is a LayerNorm or an RMSNorm. The zero value is none.
type Norm struct {
	Weight, Bias []float32
	Epsilon      float32
	RMS          bool
	Heads        int // if not 0, each of so many parts of a row is normalised on its own
}

// LoadLayerNorm reads name.weight and name.bias.
func LoadLayerNorm(s checkpoint.Scope, name string, width int, epsilon float64, bias bool) Norm {
	n := Norm{Weight: s.As(checkpoint.Norm).Floats(name+".weight", width), Epsilon: float32(epsilon)}
	if bias {
		n.Bias = s.As(checkpoint.Bias).Floats(name+".bias", width)
	}
	return n
}

// LoadRMSNorm reads name.weight.
func LoadRMSNorm(s checkpoint.Scope, name string, width int, epsilon float64) Norm {
	n := LoadLayerNorm(s, name, width, epsilon, NoBias)
	n.RMS = true
	return n
}

// Present reports whether n is a norm, and not the zero value.
func (n Norm) Present() bool { return n.Weight != nil }

// Norm applies n to x, in place.
func (p *Pass) Norm(x Matrix, n Norm) {
	if n.Present() && p.Training() {
		input := p.snapshot(x)
		p.OnBackward(func() { p.Check(p.normBackward(p.Gradient(x), p.Gradient(x), input, n)) })
	}
	p.norm(x, x, n)
}

// Normed returns n(x) in a Scratch buffer, or x itself if there is no norm.
func (p *Pass) Normed(x Matrix, n Norm) Matrix {
	if !n.Present() {
		return x
	}
	out := p.Scratch(x.Rows, x.Cols)
	if p.norm(out, x, n); p.Training() {
		input := p.keep(x)
		p.OnBackward(func() {
			p.AddGradient(x, func(dx Matrix) error { return p.normBackward(dx, p.Gradient(out), input, n) })
		})
	}
	return out
}

func (p *Pass) norm(out, x Matrix, n Norm) {
	switch opts := (kernels.NormOptions{Heads: n.Heads, Threads: p.Threads}); {
	case !n.Present() || !p.OK():
	case n.RMS:
		p.Check(kernels.RMSNorm(out, x, n.Weight, n.Epsilon, opts))
	default:
		p.Check(kernels.LayerNorm(out, x, n.Weight, n.Bias, n.Epsilon, opts))
	}
}

func (p *Pass) normBackward(dx, dout, x Matrix, n Norm) error {
	opts := kernels.NormOptions{Heads: n.Heads, Threads: p.Threads}
	if n.RMS {
		return kernels.RMSNormBackward(dx, p.GradientOf(n.Weight), dout, x, n.Weight, n.Epsilon, opts)
	}
	return kernels.LayerNormBackward(dx, p.GradientOf(n.Weight), p.GradientOf(n.Bias), dout, x, n.Weight, n.Epsilon, opts)
}
