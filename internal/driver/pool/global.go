package pool

import (
	"github.com/heed/heed/internal/driver/attention"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

// A global is the attention of q's mean over k, which is both the keys and the values.
type global struct {
	q, k           tensor.Matrix[float32]
	heads, threads int
	mask           []bool

	out, query []float32
	logSumExp  []float32 // of each head, if wanted
}

// Global writes the attention of q's mean over k.
func Global(out []float32, q, k tensor.Matrix[float32], heads int, mask []bool, threads int) (err error) {
	g := global{q: q, k: k, heads: heads, threads: threads, mask: mask, out: out}
	parallel.Hold(func(scratch *parallel.Scratch) { err = g.attend(scratch) })
	return err
}

func (g *global) attend(scratch *parallel.Scratch) error {
	oneToken := func(row []float32) tensor.View[float32] { return tensor.RowMajor(row, 1, len(row)).SplitHeads(g.heads) }
	g.query = parallel.Take[float32](scratch, g.q.Cols)
	sumRows(g.query, g.q, g.mask, true, g.threads, scratch)
	p := attention.Problem{
		Out: oneToken(g.out), Q: oneToken(g.query), Left: attention.Unlimited, Right: attention.Unlimited, LogSumExp: g.logSumExp, Threads: g.threads,
	}
	if g.mask != nil {
		p.Mask = tensor.HeadMajor(g.mask, 1, 1, 1, len(g.mask))
	}
	keys := g.k.SplitHeads(g.heads)
	attention.AddKeys(&p, &keys, &keys)
	return p.Run()
}
