package pool

import (
	"cmp"
	"math"

	"github.com/heed/heed/internal/check"
	driver "github.com/heed/heed/internal/driver/pool"
	"github.com/heed/heed/tensor"
)

// Projections are the five linear maps of a PoNet layer's input. They have one shape, and may be
// column slices of one buffer. The comments give their names in PoNet's checkpoints.
type Projections struct {
	Q       tensor.Matrix[float32] // dense_q
	K       tensor.Matrix[float32] // dense_k
	Gate    tensor.Matrix[float32] // dense_o
	Segment tensor.Matrix[float32] // dense_segment
	Local   tensor.Matrix[float32] // dense_local
}

// MixOptions adjusts [Mix]. The zero value is PoNet's window, with no padding or special tokens.
type MixOptions struct {
	// Window is the size of the local window. Left at zero, it is 3.
	Window int
	// Mask, unless it is nil, is true for each real token and false for padding.
	// The rows of padding are never read, and become zeros in out.
	Mask []bool
	// Special, unless it is nil, is true for tokens such as [CLS] and [SEP]. They get the global
	// term alone, and are left out of their neighbours' windows. PoNet calls this clsgsepg.
	Special []bool
	// Threads is the most goroutines to use: 0 means GOMAXPROCS, and 1 only the caller's.
	Threads int
}

// Mix is PoNet's token mixing. With g the [Global] of Q and K, S the [SegmentMaxPerToken] of Segment
// and P the [LocalMax] of Local, none of which it stores for the whole sequence:
//
//	out[t][c] = (g[c] + S[t][c])·Gate[t][c] + P[t][c]
//
// As in PoNet's code, a token that is left out of a maximum counts there as −10,000.
// out may be Q or K itself, and must not otherwise overlap a projection.
func Mix(out tensor.Matrix[float32], in Projections, heads int, segments []int, opts MixOptions) error {
	m, err := newMix(out, in, heads, segments, opts)
	err = cmp.Or(
		check.Write(check.Matrix("out", out), check.Matrix("Q", in.Q).InPlace(), check.Matrix("K", in.K).InPlace(),
			check.Matrix("Gate", in.Gate), check.Matrix("Segment", in.Segment), check.Matrix("Local", in.Local)),
		check.SameShape("Q", in.Q, "out", out), check.SameShape("K", in.K, "out", out), check.SameShape("Gate", in.Gate, "out", out),
		check.SameShape("Segment", in.Segment, "out", out), check.SameShape("Local", in.Local, "out", out),
		err)
	if err == nil && out.Rows > 0 && out.Cols > 0 {
		err = m.Run()
	}
	return check.Named("mix", err)
}

// newMix returns the driver's arguments, and checks all of them but the matrices.
func newMix(out tensor.Matrix[float32], in Projections, heads int, segments []int, opts MixOptions) (driver.Mix, error) {
	m := driver.Mix{
		Out: out, Projections: driver.Projections(in),
		Heads: heads, Window: cmp.Or(opts.Window, 3), Threads: opts.Threads, Segments: segments, Mask: opts.Mask, Special: opts.Special,
	}
	return m, cmp.Or(
		checkHeads(heads, out.Cols),
		checkSegments(segments, out.Rows, math.MaxInt),
		checkWindow("option Window", m.Window),
		checkFlags("option Special", opts.Special, out.Rows),
		Options{opts.Mask, opts.Threads}.check(out.Rows))
}
