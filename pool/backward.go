package pool

import (
	"cmp"
	"math"

	"github.com/heed/heed/internal/check"
	driver "github.com/heed/heed/internal/driver/pool"
	"github.com/heed/heed/tensor"
)

// LocalMaxBackward writes the gradient of [LocalMax]'s x, given that of its out.
func LocalMaxBackward(dx, dout, x tensor.Matrix[float32], window int, opts Options) error {
	err := check.Named("local max backward",
		checkGradient(dx, dout, x),
		check.SameShape("dout", dout, "x", x),
		checkWindow("window", window),
		opts.check(x.Rows))
	if err == nil && x.Rows > 0 && x.Cols > 0 {
		driver.LocalMaxBackward(dx, dout, x, window, opts.Mask, opts.Threads)
	}
	return err
}

// SegmentMaxBackward writes the gradient of [SegmentMax]'s x, given that of its out.
func SegmentMaxBackward(dx, dout, x tensor.Matrix[float32], segments []int, opts Options) error {
	err := check.Named("segment max backward",
		checkGradient(dx, dout, x),
		checkLength("each row of dout", dout.Cols, x.Cols, "channels"),
		checkSegments(segments, x.Rows, dout.Rows-1),
		opts.check(x.Rows))
	if err == nil && x.Rows > 0 && x.Cols > 0 {
		driver.SegmentMaxBackward(dx, dout, x, segments, opts.Mask, opts.Threads)
	}
	return err
}

// SegmentMaxPerTokenBackward writes the gradient of [SegmentMaxPerToken]'s x, given that of its out.
func SegmentMaxPerTokenBackward(dx, dout, x tensor.Matrix[float32], segments []int, opts Options) error {
	err := check.Named("segment max backward",
		checkGradient(dx, dout, x),
		check.SameShape("dout", dout, "x", x),
		checkSegments(segments, x.Rows, math.MaxInt),
		opts.check(x.Rows))
	if err == nil && x.Rows > 0 && x.Cols > 0 {
		driver.SegmentMaxPerTokenBackward(dx, dout, x, segments, opts.Mask, opts.Threads)
	}
	return err
}

func checkGradient(dx, dout, x tensor.Matrix[float32]) error {
	return cmp.Or(
		check.Write(check.Matrix("dx", dx), check.Matrix("dout", dout), check.Matrix("x", x)),
		check.SameShape("dx", dx, "x", x))
}

// MeanBackward writes the gradient of [Mean]'s x, given that of its out. It needs no x.
func MeanBackward(dx tensor.Matrix[float32], dout []float32, opts Options) error {
	err := check.Named("mean backward",
		check.Write(check.Matrix("dx", dx), check.Slice("dout", dout)),
		checkLength("dout", len(dout), dx.Cols, "channels"),
		opts.check(dx.Rows))
	if err == nil && dx.Rows > 0 && dx.Cols > 0 {
		driver.MeanBackward(dx, dout, opts.Mask, opts.Threads)
	}
	return err
}

// GlobalBackward writes the gradients of [Global]'s q and k, given that of its out.
func GlobalBackward(dq, dk tensor.Matrix[float32], dout []float32, q, k tensor.Matrix[float32], heads int, opts Options) error {
	err := cmp.Or(
		check.Outputs(2, check.Matrix("dq", dq), check.Matrix("dk", dk), check.Slice("dout", dout), check.Matrix("q", q), check.Matrix("k", k)),
		check.SameShape("k", k, "q", q), check.SameShape("dq", dq, "q", q), check.SameShape("dk", dk, "k", k),
		checkLength("dout", len(dout), q.Cols, "channels"),
		checkHeads(heads, q.Cols),
		opts.check(q.Rows))
	if err == nil && q.Rows > 0 && q.Cols > 0 {
		err = driver.GlobalBackward(dq, dk, dout, q, k, heads, opts.Mask, opts.Threads)
	}
	return check.Named("global pooling backward", err)
}

// MixBackward writes the gradients of [Mix]'s projections, given that of its out. It reads all five
// projections, so the forward call must not have worked in place. dout's rows of padding are never read.
func MixBackward(grads Projections, dout tensor.Matrix[float32], in Projections, heads int, segments []int, opts MixOptions) error {
	names := [...]string{"grads.Q", "grads.K", "grads.Gate", "grads.Segment", "grads.Local", "Q", "K", "Gate", "Segment", "Local", "dout"}
	matrices := [...]tensor.Matrix[float32]{grads.Q, grads.K, grads.Gate, grads.Segment, grads.Local, in.Q, in.K, in.Gate, in.Segment, in.Local, dout}
	var regions [len(names)]check.Region
	var shapes error
	for i, m := range matrices {
		regions[i], shapes = check.Matrix(names[i], m), cmp.Or(shapes, check.SameShape(names[i], m, "dout", dout))
	}
	m, err := newMix(dout, in, heads, segments, opts)
	if err = cmp.Or(check.Outputs(5, regions[:]...), shapes, err); err == nil && dout.Rows > 0 && dout.Cols > 0 {
		err = m.Backward(driver.Projections(grads))
	}
	return check.Named("mix backward", err)
}
