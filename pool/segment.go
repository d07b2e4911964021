package pool

import (
	"fmt"
	"math"

	"github.com/heed/heed/internal/check"
	driver "github.com/heed/heed/internal/driver/pool"
	"github.com/heed/heed/tensor"
)

// SegmentMax writes each channel's maximum over each segment to out, which must not overlap x:
//
//	out[s][c] = max of x[t][c] for segments[t] = s
//
// segments holds a row of out for each token, in any order. A row that no token names becomes −∞.
func SegmentMax(out, x tensor.Matrix[float32], segments []int, opts Options) error {
	err := check.Named("segment max",
		check.Write(check.Matrix("out", out), check.Matrix("x", x)),
		checkLength("each row of out", out.Cols, x.Cols, "channels"),
		checkSegments(segments, x.Rows, out.Rows-1),
		opts.check(x.Rows))
	if err == nil && out.Rows > 0 && out.Cols > 0 {
		driver.SegmentMax(out, x, segments, opts.Mask, opts.Threads)
	}
	return err
}

// SegmentMaxPerToken is [SegmentMax] with each segment's maximum given back to all its tokens:
//
//	out[t][c] = max of x[u][c] for segments[u] = segments[t]
//
// The ids are any numbers from zero up. out may be x itself.
func SegmentMaxPerToken(out, x tensor.Matrix[float32], segments []int, opts Options) error {
	err := check.Named("segment max",
		check.Write(check.Matrix("out", out), check.Matrix("x", x).InPlace()),
		check.SameShape("out", out, "x", x),
		checkSegments(segments, x.Rows, math.MaxInt),
		opts.check(x.Rows))
	if err == nil && x.Rows > 0 && x.Cols > 0 {
		driver.SegmentMaxPerToken(out, x, segments, opts.Mask, opts.Threads)
	}
	return err
}

func checkSegments(segments []int, tokens, last int) error {
	for token, id := range segments {
		switch {
		case id < 0:
			return fmt.Errorf("segments[%d] is %d, but must be 0 or more", token, id)
		case id > last:
			return fmt.Errorf("segments[%d] is %d, but out has only %d rows", token, id, last+1)
		}
	}
	return checkLength("segments", len(segments), tokens, "tokens")
}
