// Package recurrence drives the layers whose state has a fixed size. Each token takes the same steps
// wherever a call starts or ends, so any cut of a text gives the same bits.
package recurrence

import (
	"unsafe"

	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

// Sequences lie one after another in the rows of a call.
type Sequences struct {
	States [][]float32
	Bounds []int // may be nil, for one
}

func (s Sequences) rows(index, all int) (first, end int) {
	if s.Bounds == nil {
		return 0, all
	}
	return s.Bounds[index], s.Bounds[index+1]
}

// Delta is the checked arguments of the gated delta rule.
type Delta struct {
	Sequences
	Out, Q, K, V   tensor.View[float32]
	LogDecay, Beta tensor.Matrix[float32]
	Scale          float32
}

// stripCols is how many columns of one head's state make a task.
const stripCols = 64

// Run computes the rule. The option is the caller's Threads.
func (d *Delta) Run(option int) {
	const nanosPerElement = 0.05
	work := nanosPerElement * float64(d.V.Tokens+len(d.States)) * float64(d.V.Heads) * float64(d.K.Dim*d.V.Dim)
	deltaLoop.Run(d, len(d.States)*d.V.Heads*parallel.Pieces(d.V.Dim, stripCols), parallel.Threads(option, work))
}

var deltaLoop = parallel.NewLoop(func(d *Delta, task int, scratch *parallel.Scratch) {
	const (
		callWork   = 1 << 15 // elements of the state times tokens, for each lane
		fewTokens  = 4       // do not repay a copy of the state
		mostTokens = 64
	)
	table, strips, dim := isa.Active(), parallel.Pieces(d.V.Dim, stripCols), d.K.Dim
	sequence, head, col := task/strips/d.V.Heads, task/strips%d.V.Heads, task%strips*stripCols
	first, end := d.rows(sequence, d.V.Tokens)
	args := micro.DeltaArgs{
		State: &d.States[sequence][head*dim*d.V.Dim+col], StateStride: d.V.Dim, Dim: dim, Cols: min(stripCols, d.V.Dim-col), Scale: d.Scale,
		OutStride: d.Out.TokenStride, QStride: d.Q.TokenStride, KStride: d.K.TokenStride, VStride: d.V.TokenStride, BetaStride: d.Beta.Stride,
	}
	if end-first > fewTokens { // without gaps, the strip fits the first-level cache
		home, own := unsafe.Pointer(args.State), unsafe.Pointer(&parallel.Take[float32](scratch, dim*stripCols)[0])
		table.Widen[micro.Float32](micro.CopyArgs{Out: own, OutStride: stripCols, X: home, XStride: d.V.Dim, Rows: dim, Cols: args.Cols})
		defer table.Widen[micro.Float32](micro.CopyArgs{Out: home, OutStride: d.V.Dim, X: own, XStride: stripCols, Rows: dim, Cols: args.Cols})
		args.State, args.StateStride = (*float32)(own), stripCols
	}
	decays, keyHead := parallel.Take[float32](scratch, mostTokens), head/(d.V.Heads/d.K.Heads)
	for token := first; token < end; token += args.Tokens {
		args.Tokens = min(max(callWork*table.Lanes/(dim*stripCols), 1), mostTokens, end-token)
		for i := range args.Tokens {
			decays[i] = d.LogDecay.Row(token + i)[head]
		}
		table.Activate[micro.Exp](micro.ElementArgs{Out: &decays[0], X: &decays[0], Rows: 1, Cols: args.Tokens})
		args.Q, args.K, args.Decay, args.Beta = &d.Q.Row(0, keyHead, token)[0], &d.K.Row(0, keyHead, token)[0], &decays[0], &d.Beta.Row(token)[head]
		args.Out, args.V = &d.Out.Row(0, head, token)[col], &d.V.Row(0, head, token)[col]
		table.DeltaRule(args)
	}
})
