package kernels

import (
	"errors"
	"fmt"
	"math"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/driver/recurrence"
	"github.com/heed/heed/tensor"
)

// CausalConvOptions adjusts [CausalConv].
type CausalConvOptions struct {
	// Bias, unless it is nil, has a value for each channel. Activation is applied after it.
	Bias       []float32
	Activation Activation
	// Bounds cuts the rows into sequences, as in [Packing]. If it is nil, they are one.
	Bounds []int
	// Threads is the most goroutines to use: 0 means GOMAXPROCS, and 1 only the caller's.
	Threads int
}

// mostTaps keeps a causal convolution short.
const mostTaps = 64

// CausalConv convolves each channel by itself with its last few tokens, as hybrid models do. x and out
// have a row for each token, and weights has one for each of up to 64 taps, the oldest first:
//
//	out[t][c] = Activation(Σ weights[j][c]·x[t − taps + 1 + j][c] + Bias[c])
//
// Each sequence has a state: the taps − 1 rows of x before its first, which are zeros at the start of a
// text. The call moves it on, so any cut of a text gives the same bits. out must not overlap x.
func CausalConv(out, x, weights tensor.Matrix[float32], states [][]float32, opts CausalConvOptions) error {
	const name = "causal convolution"
	regions := [...]check.Region{check.Matrix("out", out), check.Matrix("x", x), check.Matrix("weights", weights), check.Slice("Bias", opts.Bias)}
	err := check.Named(name, check.Write(regions[0], regions[1:]...), check.SameShape("out", out, "x", x), opts.Activation.check(), check.Threads(opts.Threads))
	switch {
	case err != nil:
		return err
	case weights.Rows < 1 || weights.Rows > mostTaps || weights.Cols != x.Cols:
		return fmt.Errorf("%s: weights is %d × %d, but must be 1 to %d taps by x's %d channels", name, weights.Rows, weights.Cols, mostTaps, x.Cols)
	case opts.Bias != nil && len(opts.Bias) != x.Cols:
		return fmt.Errorf("%s: option Bias has %d values, but x has %d channels", name, len(opts.Bias), x.Cols)
	}
	sequences := recurrence.Sequences{States: states, Bounds: opts.Bounds}
	if err := check.Named(name, checkStates(sequences, x.Rows, float64(weights.Rows-1)*float64(x.Cols), regions[:])); err != nil {
		return err
	}
	c := recurrence.Convolution{Sequences: sequences, Out: out, X: x, Weights: weights, Bias: opts.Bias, Activation: int(opts.Activation)}
	c.Run(opts.Threads)
	return nil
}

// DeltaOptions adjusts [GatedDeltaRule].
type DeltaOptions struct {
	// Scale multiplies the results. Left at zero, it is 1/√D.
	Scale float32
	// Bounds cuts the tokens into sequences, as in [Packing]. If it is nil, they are one.
	Bounds []int
	// Threads is the most goroutines to use: 0 means GOMAXPROCS, and 1 only the caller's.
	Threads int
}

// mostDeltaDim keeps a token's step brief.
const mostDeltaDim = 1024

// GatedDeltaRule is the linear attention of Gated DeltaNet. Each head has a matrix S of D × E, and takes
// its tokens in turn:
//
//	S   = exp(logDecay)·S
//	S   = S + k·(beta·(v − Sᵀ·k))ᵀ
//	out = Scale·Sᵀ·q
//
// The shapes, as [batch, head, token, dim], are [1, KH, tokens, D] for q and k, and [1, H, tokens, E] for v
// and out. Each H/KH consecutive heads share one of q and k, and D is at most 1,024. logDecay and beta have a
// row for each token and a column for each head. Models first scale q and k to length 1.
//
// Each sequence has a state of [H, D, E] numbers, which are zeros at the start of a text. The call
// moves it on, so any cut of a text gives the same bits. out may be v itself.
func GatedDeltaRule(out, q, k, v tensor.View[float32], logDecay, beta tensor.Matrix[float32], states [][]float32, opts DeltaOptions) error {
	const name = "gated delta rule"
	regions := [...]check.Region{
		check.View("out", out), check.View("q", q), check.View("k", k), check.View("v", v).InPlace(), check.Matrix("logDecay", logDecay), check.Matrix("beta", beta),
	}
	shape := func(x tensor.View[float32]) [4]int { return [4]int{x.Batch, x.Heads, x.Tokens, x.Dim} }
	err := check.Named(name, check.Write(regions[0], regions[1:]...), check.SameShape("beta", beta, "logDecay", logDecay),
		check.Finite("Scale", opts.Scale), check.Threads(opts.Threads))
	switch {
	case err != nil:
		return err
	case shape(q) != shape(k) || shape(out) != shape(v):
		return fmt.Errorf("%s: q and k have [batch, head, token, dim] %v and %v, and out and v %v and %v, but each two must agree", name, shape(q), shape(k), shape(out), shape(v))
	case k.Batch != 1 || v.Batch != 1 || k.Tokens != v.Tokens:
		return fmt.Errorf("%s: k has [batch, head, token, dim] %v and v %v, but both must be one batch row of the same tokens", name, shape(k), shape(v))
	case k.Heads == 0 || v.Heads%k.Heads != 0:
		return fmt.Errorf("%s: k has %d heads, which does not divide v's %d", name, k.Heads, v.Heads)
	case k.Dim < 1 || k.Dim > mostDeltaDim:
		return fmt.Errorf("%s: k has head size %d, but it must be from 1 to %d", name, k.Dim, mostDeltaDim)
	case beta.Rows != v.Tokens || beta.Cols != v.Heads:
		return fmt.Errorf("%s: beta is %d × %d, but must be %d × %d: v's tokens by its heads", name, beta.Rows, beta.Cols, v.Tokens, v.Heads)
	}
	regions[3] = check.View("v", v)
	sequences := recurrence.Sequences{States: states, Bounds: opts.Bounds}
	if err := check.Named(name, checkStates(sequences, v.Tokens, float64(v.Heads)*float64(k.Dim)*float64(v.Dim), regions[:])); err != nil {
		return err
	}
	if opts.Scale == 0 {
		opts.Scale = float32(1 / math.Sqrt(float64(k.Dim)))
	}
	d := recurrence.Delta{Sequences: sequences, Out: out, Q: q, K: k, V: v, LogDecay: logDecay, Beta: beta, Scale: opts.Scale}
	d.Run(opts.Threads)
	return nil
}

// checkStates takes the size of a state as a float, which cannot overflow.
func checkStates(s recurrence.Sequences, tokens int, size float64, others []check.Region) error {
	if s.Bounds == nil && len(s.States) != 1 {
		return errors.New("without option Bounds there must be one state")
	}
	if s.Bounds != nil {
		if len(s.Bounds) != len(s.States)+1 {
			return fmt.Errorf("option Bounds has %d boundaries, but needs %d for the %d states", len(s.Bounds), len(s.States)+1, len(s.States))
		}
		if err := check.Boundaries("option Bounds", s.Bounds, "out", tokens); err != nil {
			return err
		}
	}
	for i, state := range s.States {
		if float64(len(state)) != size {
			return fmt.Errorf("states[%d] has %d numbers, but needs %.0f", i, len(state), size)
		}
		if err := check.Write(check.Slice("a state", state), others...); err != nil {
			return err
		}
	}
	return check.Apart("states", s.States)
}
