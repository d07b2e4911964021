package kernels

import (
	"fmt"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/driver/elementwise"
	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/tensor"
)

// Activation is a function of one number. Each gives NaN for NaN and its limit for ±∞.
// docs/layers.md has their measured errors.
type Activation int

// The activations.
const (
	Identity Activation = iota // x
	ReLU                       // max(x, 0)
	GELU                       // x/2 · (1 + erf(x/√2))
	GELUTanh                   // x/2 · (1 + tanh(√(2/π) · (x + 0.044715·x³)))
	SiLU                       // x / (1 + exp(−x))
	Tanh                       // tanh(x)
	Exp                        // exp(x), or zero where that would be subnormal
	Sigmoid                    // 1 / (1 + exp(−x))
)

// String returns the name of f's constant.
func (f Activation) String() string {
	if !f.known() {
		return fmt.Sprintf("Activation(%d)", int(f))
	}
	return [micro.Activations]string{"Identity", "ReLU", "GELU", "GELUTanh", "SiLU", "Tanh", "Exp", "Sigmoid"}[f]
}

func (f Activation) known() bool { return 0 <= f && f < micro.Activations }

func (f Activation) check() error {
	if !f.known() {
		return fmt.Errorf("the activation is %d, but must be one of the constants from Identity to Sigmoid", int(f))
	}
	return nil
}

// nanos estimates the time that f takes for one element.
func (f Activation) nanos() float64 {
	if f == Identity || f == ReLU {
		return elementwise.Arithmetic
	}
	return elementwise.Transcendental
}

// Activate applies f to each element of x. out may be x itself.
//
//	out[r][c] = f(x[r][c])
func Activate(out, x tensor.Matrix[float32], f Activation, opts Options) error {
	if err := check.Named("activate", checkUnary(out, x), f.check(), check.Threads(opts.Threads)); err != nil {
		return err
	}
	j := elementwise.Job{Kernel: isa.Active().Activate[f], Out: out, X: x, Y: x}
	j.Run(opts.Threads, f.nanos())
	return nil
}

// Gated is the gated linear unit: SwiGLU with [SiLU], GeGLU with [GELU] and ReGLU with [ReLU].
//
//	out[r][c] = f(gate[r][c]) · x[r][c]
//
// gate and x may be column slices of one fused projection, and out may be either of them.
func Gated(out, gate, x tensor.Matrix[float32], f Activation, opts Options) error {
	if err := check.Named("gated", checkBinary(out, "gate", gate, "x", x), f.check(), check.Threads(opts.Threads)); err != nil {
		return err
	}
	j := elementwise.Job{Kernel: isa.Active().Gated[f], Out: out, X: gate, Y: x}
	j.Run(opts.Threads, f.nanos())
	return nil
}
