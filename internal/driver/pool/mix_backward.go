package pool

import "github.com/heed/heed/internal/parallel"

// Backward writes the gradients of the projections. Out holds the gradient of the result.
func (m *Mix) Backward(grads Projections) (err error) {
	parallel.Hold(func(scratch *parallel.Scratch) {
		g := global{q: m.Q, k: m.K, heads: m.Heads, threads: m.Threads, mask: m.Mask}
		if err = g.recompute(scratch); err != nil {
			return
		}
		local := newWindows(sequence{m.Local, m.Mask, m.Special, leftOut}, m.Window)
		local.routeAll(grads.Local, sequence{m.Out, m.Mask, m.Special, &zeros}, m.Threads)

		j := segmentJob{
			out: grads.Segment, x: sequence{Matrix: m.Segment, mask: m.Mask, filler: leftOut}, ids: m.Segments,
			write: (*segmentJob).unfuse, mix: mixer{g.out, m.Gate, local},
			// The gradient of Q is written last, so until then its rows are free.
			back: segmentGradients{dout: m.Out, dgate: grads.Gate, dglobal: grads.Q, hasParts: parallel.Take[bool](scratch, m.Out.Rows)},
		}
		clear(j.back.hasParts)
		j.run(m.Threads)

		dglobal := parallel.Take[float32](scratch, m.Out.Cols)
		sumRows(dglobal, j.back.dglobal, j.back.hasParts, false, m.Threads, scratch)
		g.backward(grads.Q, grads.K, dglobal, scratch)
	})
	return err
}

// unfuse is fuse's backward pass. Each row of out holds dout times the gate on the way.
func (j *segmentJob) unfuse(t tile, s segment) {
	kinds, global, zero := &j.mix.local.x, repeated(j.mix.global[t.col:]), repeated(zeros[:])
	ordinary := fold{tile: t, kernel: t.kernels.PoolSum, out: s.gradient}
	all := fold{tile: t, kernel: t.kernels.PoolSum, out: t.rows(&j.back.dglobal, s.first)}
	ordinary.add(1, zero)
	j.eachRun(s, kinds, t.bandRows(), func(token, n int) {
		dout, dgate, gated := t.rows(&j.back.dout, token), t.rows(&j.back.dgate, token), t.rows(&j.out, token)
		if kinds.isPadding(token) {
			t.max(n, dgate, zero)
			return
		}
		maximum, sum := s.max, &ordinary
		if kinds.isSpecial(token) {
			maximum, sum = zero, &all
		}
		t.kernels.PoolFuse(t.args(n, dgate, global, maximum, dout, zero))
		t.kernels.PoolFuse(t.args(n, gated, dout, zero, t.rows(&j.mix.gate, token), zero))
		sum.add(n, gated)
	})
	ordinary.flush()
	all.add(1, s.gradient)
	all.flush()
	if t.col == 0 {
		j.back.hasParts[s.first] = true
	}
	j.route(&t, s)
}
