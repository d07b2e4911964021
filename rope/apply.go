package rope

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/heed/heed/internal/check"
	driver "github.com/heed/heed/internal/driver/rope"
	"github.com/heed/heed/tensor"
)

// Options says where the tokens of a call stand. The zero value puts them at 0, 1, 2, …
type Options struct {
	// Start is the position of each batch row's first token.
	Start int
	// Positions, if not nil, takes the place of Start. It is [token], for all batch rows alike,
	// or [batch, token].
	Positions []int
	// Length is the text's length, from which [Dynamic] and [LongRoPE] choose their frequencies.
	// Left at zero, it is one more than the call's largest position. Keys that go into a cache
	// agree with later queries only if every call gives the same Length.
	Length int
	// Inverse undoes a call with the same positions: it turns the other way, and divides by the
	// attention factor. With the caller's own Cos and Sin, it negates the sines.
	Inverse bool
	// Threads is the most goroutines to use: 0 means GOMAXPROCS, and 1 only the caller's.
	Threads int
}

// Apply rotates every head of x, and writes the result to out, which may be x itself.
// With φ the token's position times a pair's frequency, and a the attention factor:
//
//	(u, w) becomes a·(u·cos φ − w·sin φ, w·cos φ + u·sin φ)
//
// The elements from RotaryDim on are copied.
func (t *Table) Apply(out, x tensor.View[float32], opts Options) error {
	return check.Named("rope", t.rotate("out", out, "x", x, opts, false))
}

// ApplyBackward writes the gradient of [Table.Apply]'s x, given that of its out and the same options.
// dx may be dout itself. Like Inverse it turns the other way, but it multiplies by the attention factor.
func (t *Table) ApplyBackward(dx, dout tensor.View[float32], opts Options) error {
	return check.Named("rope backward", t.rotate("dx", dx, "dout", dout, opts, true))
}

func (t *Table) rotate(outName string, out tensor.View[float32], name string, x tensor.View[float32], opts Options, backward bool) error {
	if t == nil || t.dim == 0 {
		return errNoTable
	}
	err := check.Write(check.View(outName, out), check.View(name, x).InPlace(), check.Matrix("Cos", t.cos), check.Matrix("Sin", t.sin))
	switch {
	case err != nil:
	case shape(out) != shape(x):
		err = fmt.Errorf("%s has shape %v, but must match %s, which has %v", outName, shape(out), name, shape(x))
	case x.Dim != t.dim:
		err = fmt.Errorf("%s has heads of size %d, but the table's Dim is %d", name, x.Dim, t.dim)
	case opts.Positions == nil && (x.Batch == 0 || x.Heads == 0):
		err = t.checkOptions(&opts, 0, 0) // no token stands anywhere
	default:
		err = t.checkOptions(&opts, x.Batch, x.Tokens)
	}
	if err == nil {
		j := driver.Job{Out: out, X: x}
		t.pose(&j, &opts)
		if backward {
			j.Inverse, j.Amplitude = !j.Inverse, 1/j.Amplitude
		}
		j.Rotate()
	}
	return err
}

// Sinusoid writes the sinusoidal encoding of a position to each row of out, which has RotaryDim
// columns. Each pair of columns is what Apply's a·sin φ and a·cos φ would be:
//
//	Interleaved   sin φ₀, cos φ₀, sin φ₁, cos φ₁, …      the Transformer paper's
//	Half          sin φ₀, sin φ₁, …, cos φ₀, cos φ₁, …   Marian's and Transformer-XL's
//
// Inverse has no meaning here, and is an error.
func (t *Table) Sinusoid(out tensor.Matrix[float32], opts Options) error {
	const name = "sinusoid"
	if t == nil || t.dim == 0 {
		return check.Named(name, errNoTable)
	}
	err := check.Write(check.Matrix("out", out), check.Matrix("Cos", t.cos), check.Matrix("Sin", t.sin))
	switch {
	case err != nil:
	case out.Cols != 2*t.pairs:
		err = fmt.Errorf("out has %d columns, but the table has %d sines and cosines", out.Cols, 2*t.pairs)
	case opts.Inverse:
		err = errors.New("option Inverse is set, but only a rotation has an inverse")
	default:
		err = t.checkOptions(&opts, 1, out.Rows)
	}
	if err == nil {
		j := driver.Job{Out: out.SplitHeads(1)}
		t.pose(&j, &opts)
		j.Encode()
	}
	return check.Named(name, err)
}

// pose fills in the rest of the driver's job.
func (t *Table) pose(j *driver.Job, opts *Options) {
	j.Pairs, j.Interleaved, j.Cos, j.Sin = t.pairs, t.layout == Interleaved, t.cos, t.sin
	j.Start, j.Positions, j.Inverse, j.Threads = opts.Start, opts.Positions, opts.Inverse, opts.Threads
	j.Frequencies, j.Length, j.Amplitude = &t.schedule, opts.Length, t.schedule.amplitude
	if opts.Length <= t.schedule.shortLength {
		j.Rates = t.shortRates
	} else if t.schedule.long != nil {
		j.Rates = t.longRates
	}
}

var errNoTable = errors.New("the table was not made by New")

func shape(v tensor.View[float32]) [4]int { return [4]int{v.Batch, v.Heads, v.Tokens, v.Dim} }

// checkOptions also settles opts.Length.
func (t *Table) checkOptions(opts *Options, batch, tokens int) error {
	if opts.Length < 0 {
		return fmt.Errorf("option Length is %d, but must be 0 (to follow the positions) or more", opts.Length)
	}
	largest, err := t.largestPosition(opts, batch, tokens)
	opts.Length = cmp.Or(opts.Length, min(largest, math.MaxInt-1)+1)
	return cmp.Or(err, check.Threads(opts.Threads))
}

func (t *Table) largestPosition(opts *Options, batch, tokens int) (largest int, err error) {
	last := MaxPosition
	if t.supplied {
		last = t.cos.Rows - 1
	}
	switch n := len(opts.Positions); {
	case opts.Positions == nil:
		if opts.Start < 0 || tokens > 0 && opts.Start > last-(tokens-1) {
			return 0, fmt.Errorf("option Start is %d with %d tokens, but positions must be from 0 to %d", opts.Start, tokens, last)
		}
		return opts.Start + tokens - 1, nil
	case opts.Start != 0:
		return 0, fmt.Errorf("option Start is %d, but must be 0 when Positions is given", opts.Start)
	case n != tokens && n != batch*tokens:
		return 0, fmt.Errorf("option Positions has %d values, but needs one for each of %d tokens, once or for each of %d batch rows", n, tokens, batch)
	}
	for i, position := range opts.Positions {
		if position < 0 || position > last {
			return 0, fmt.Errorf("option Positions[%d] is %d, but must be from 0 to %d", i, position, last)
		}
		largest = max(largest, position)
	}
	return largest, nil
}
