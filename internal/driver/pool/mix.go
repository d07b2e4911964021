package pool

import (
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

var leftOut = filled(-10_000)

// A mixer holds what is fused with a segment's maximum.
type mixer struct {
	global []float32
	gate   tensor.Matrix[float32]
	local  windows
}

// Projections is pool.Projections.
type Projections struct{ Q, K, Gate, Segment, Local tensor.Matrix[float32] }

// A Mix is the arguments of PoNet's token mixing, which package pool explains.
type Mix struct {
	Projections
	Out                    tensor.Matrix[float32]
	Heads, Window, Threads int
	Segments               []int
	Mask, Special          []bool
}

// Run writes Out.
func (m *Mix) Run() (err error) {
	parallel.Hold(func(scratch *parallel.Scratch) {
		global := parallel.Take[float32](scratch, m.Out.Cols)
		if err = Global(global, m.Q, m.K, m.Heads, m.Mask, m.Threads); err == nil {
			m.runWith(global)
		}
	})
	return err
}

func (m *Mix) runWith(global []float32) {
	local := newWindows(sequence{m.Local, m.Mask, m.Special, leftOut}, m.Window)
	if !local.narrow() {
		local.writeAll(m.Out, m.Threads)
	}
	j := segmentJob{
		out: m.Out, x: sequence{Matrix: m.Segment, mask: m.Mask, filler: leftOut}, ids: m.Segments,
		write: (*segmentJob).fuse, mix: mixer{global, m.Gate, local},
	}
	j.run(m.Threads)
}

// fuse finishes the tokens of a segment. Each row of out holds its local maximum on the way.
func (j *segmentJob) fuse(t tile, s segment) {
	local, global, zero := &j.mix.local, repeated(j.mix.global[t.col:]), repeated(zeros[:])
	j.eachRun(s, &local.x, t.bandRows(), func(token, n int) {
		out, gate := t.rows(&j.out, token), t.rows(&j.mix.gate, token)
		switch {
		case local.x.isPadding(token):
			t.max(n, out, zero)
		case local.x.isSpecial(token):
			t.kernels.PoolFuse(t.args(n, out, global, zero, gate, zero))
		default:
			if local.narrow() {
				local.writeNarrow(&t, &j.out, token, token+n, false)
			}
			t.kernels.PoolFuse(t.args(n, out, global, s.max, gate, out))
		}
	})
}
