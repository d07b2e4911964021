package pool

import "github.com/heed/heed/tensor"

// segmentGradients is what a segmentJob needs to go backward. Its out is then the gradient of its x.
type segmentGradients struct {
	dout tensor.Matrix[float32]

	// For Mix alone:
	dgate    tensor.Matrix[float32]
	dglobal  tensor.Matrix[float32] // has each segment's part in the row where the segment starts in the order
	hasParts []bool                 // for those rows
}

// SegmentMaxBackward gives each row of dout to the winners of the segment that it stands for.
func SegmentMaxBackward(dx, dout, x tensor.Matrix[float32], segments []int, mask []bool, threads int) {
	segmentsBackward((*segmentJob).routePerSegment, dx, dout, x, segments, mask, threads)
}

// SegmentMaxPerTokenBackward gives the sum of dout over each segment to its winners.
func SegmentMaxPerTokenBackward(dx, dout, x tensor.Matrix[float32], segments []int, mask []bool, threads int) {
	segmentsBackward((*segmentJob).routePerToken, dx, dout, x, segments, mask, threads)
}

func segmentsBackward(route func(*segmentJob, tile, segment), dx, dout, x tensor.Matrix[float32], segments []int, mask []bool, threads int) {
	j := segmentJob{out: dx, x: sequence{Matrix: x, mask: mask, filler: infinite}, ids: segments, write: route, back: segmentGradients{dout: dout}}
	j.run(threads)
}

func (j *segmentJob) routePerSegment(t tile, s segment) {
	t.max(1, s.gradient, t.rows(&j.back.dout, j.id(s.first)))
	j.route(&t, s)
}

func (j *segmentJob) routePerToken(t tile, s segment) {
	sum := fold{tile: t, kernel: t.kernels.PoolSum, out: s.gradient}
	j.eachRun(s, &j.x, j.tileRows, func(token, n int) { sum.add(n, t.rows(&j.back.dout, token)) })
	sum.flush()
	j.route(&t, s)
}

// route writes the gradients of a segment's tokens, given that of its maximum.
func (j *segmentJob) route(t *tile, s segment) {
	ahead := s.end
	j.eachRun(s, &j.x, j.tileRows, func(token, n int) {
		dx, next := t.rows(&j.out, token), t.tokens(&j.x, j.order[min(ahead, len(j.order)-1)])
		args := t.args(n, dx, t.tokens(&j.x, token), s.max, s.gradient)
		args.Next, args.NextStride, ahead = &next.data[0], next.stride, ahead+n
		t.kernels.PoolClaim(args)
		if j.x.hidden(token) {
			t.max(n, dx, repeated(zeros[:]))
		}
	})
}
