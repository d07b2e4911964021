// Package attention is the driver behind kernels.Attention and the caches of packages swa and paged.
//
// A call is cut into sequences (plan.go), and each sequence into tasks (task.go). A task runs an
// online softmax over blocks of keys, either with queries in the lanes (tiles.go) or, if there are
// few, with one query to a row (rows.go). Long key ranges are split, and merged again (merge.go).
//
// Every cut that affects rounding follows from one sequence's own shape: the choice between tiles
// and rows, the blocks of keys, and the splits. Threads and instruction sets only decide which
// queries travel together, and queries never affect each other. Over the pages of a cache
// (pages.go), not even the shape affects rounding.
//
// The backward pass (backward.go) shares the checks and the scoring of tiles, but cuts its own tasks.
package attention

import (
	"context"
	"fmt"
	"math"
	"unsafe"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/driver/dropout"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/tensor"
)

// Unlimited is a side of a window that hides nothing, as is anything above it. Lengths and offsets
// stay below half of it, so no sum of a position and a side overflows.
const Unlimited = math.MaxInt / 2

const maxPosition = Unlimited/2 - 1

// Problem is one call. The fields are those of kernels.AttentionOptions, which explains them.
// Fill them in, give the keys with [AddKeys], and call Run, Weights or Mass once.
type Problem struct {
	Out, Q tensor.View[float32]

	Scale       float32
	Left, Right int // how far a query sees to each side of its position; causal is a Right of 0
	Offset      int
	HasOffset   bool

	Mask                   tensor.View[bool]
	Bias                   tensor.View[float32]
	KeyLengths             []int
	QueryStarts, KeyStarts []int

	Softcap      float32
	ALiBi, Sinks []float32
	DistanceBias []float32

	Distances                 tensor.View[float32]
	ContentBias, PositionBias []float32

	Dropout dropout.Drop

	LogSumExp []float32
	Context   context.Context
	Threads   int

	layout    *PageLayout // with histories, it takes the place of pieces
	histories []*History

	pieces                  [MaxPieces]piece
	pieceCount              int
	storage                 micro.Storage
	keys, kvHeads, valueDim int
	groups, groupSize       int // see sequence
	masked, biased          bool
	relative                bool
	err                     error // the first from AddKeys
}

// MaxPieces is how often AddKeys may be called: for what a ring forgot, its two runs, and the new tokens.
const MaxPieces = 4

// A piece is consecutive keys with their values.
type piece struct {
	end     int // the index after its last key
	k, v    operand
	storage micro.Storage // the problem's, or float32 that is still to be rounded to it
}

// An operand is a view of any storage type.
type operand struct {
	data                                 unsafe.Pointer
	batchStride, headStride, tokenStride int
}

func operandOf[T tensor.Float](v *tensor.View[T]) operand {
	return operand{unsafe.Pointer(unsafe.SliceData(v.Data)), v.BatchStride, v.HeadStride, v.TokenStride}
}

// AddKeys appends keys and their values to p, whose other fields must be set. All pieces have one
// type and number of heads. For Weights and Mass, pass k as v.
func AddKeys[T tensor.Float](p *Problem, k, v *tensor.View[T]) {
	if p.err == nil {
		p.err = checkKeys(p, k, v)
	}
	if p.err != nil {
		return
	}
	p.storage, p.kvHeads, p.valueDim = micro.StorageOf[T](), k.Heads, v.Dim
	p.keys += k.Tokens
	p.pieces[p.pieceCount] = piece{p.keys, operandOf(k), operandOf(v), p.storage}
	p.pieceCount++
}

// AddKeysAs is AddKeys for the last piece, which counts as rounded to T. Tasks round each block as
// they come to it, so a long piece needs no memory.
func AddKeysAs[T tensor.Float](p *Problem, k, v *tensor.View[float32]) {
	AddKeys(p, k, v)
	p.storage = micro.StorageOf[T]()
}

func checkKeys[T tensor.Float](p *Problem, k, v *tensor.View[T]) error {
	q, kRegion, vRegion := &p.Q, check.View("k", *k), check.View("v", *v)
	if err := check.Write(check.View("out", p.Out), check.View("q", *q), kRegion, vRegion); err != nil {
		return err
	}
	if p.LogSumExp != nil {
		if err := check.Write(check.Slice("LogSumExp", p.LogSumExp), kRegion, vRegion); err != nil {
			return err
		}
	}
	switch {
	case k.Batch != q.Batch:
		return fmt.Errorf("k has %d batch rows, but q has %d", k.Batch, q.Batch)
	case k.Dim != q.Dim:
		return fmt.Errorf("k has head size %d, but q has %d", k.Dim, q.Dim)
	case k.Heads != q.Heads && (k.Heads == 0 || q.Heads%k.Heads != 0):
		return fmt.Errorf("k has %d heads, which does not divide q's %d", k.Heads, q.Heads)
	case v.Batch != k.Batch || v.Heads != k.Heads || v.Tokens != k.Tokens:
		return fmt.Errorf("v has [batch, head, token] %v, but k has %v", leading(v), leading(k))
	case k.Tokens > maxPosition-p.keys:
		return fmt.Errorf("k has %d tokens, but the limit is %d", k.Tokens, maxPosition-p.keys)
	}
	return nil
}

func leading[T tensor.Element](v *tensor.View[T]) [3]int { return [3]int{v.Batch, v.Heads, v.Tokens} }
