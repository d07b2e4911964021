package attention

import (
	"unsafe"

	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
)

// A block is consecutive keys that lie in one piece, or else start a page.
type block struct {
	keyRange
	piece *piece
	token int // of the first key, within the piece
}

// blockAt returns the block that starts at a key. It ends at the next multiple of the block size,
// so the cuts do not depend on where a task starts. It is empty at the end of the task's keys.
func (t *task) blockAt(first int) block {
	if first >= t.keys.end {
		return block{}
	}
	if t.layout != nil {
		return block{keyRange: keyRange{first, min(first+micro.PageTokens, t.keys.end)}}
	}
	s, start, i := &t.seq, 0, 0
	for ; t.pieces[i].end <= s.firstKey+first; i++ {
		start = t.pieces[i].end
	}
	end := min(first&^(t.block-1)+t.block, t.keys.end, t.pieces[i].end-s.firstKey)
	return block{keyRange{first, end}, &t.pieces[i], s.firstKey + first - start}
}

// A matrix is the keys or the values of a block, for one group. Four fields stay in registers, so
// its rows are counted by the block.
type matrix struct {
	data        unsafe.Pointer
	storage     micro.Storage
	dim, stride int
}

func (t *task) keysOf(b *block, group int) matrix { return t.matrixOf(&b.piece.k, b, group, t.Q.Dim) }

func (t *task) valuesOf(b *block, group int) matrix {
	if t.layout != nil {
		return t.layout.values(t.pageAt(b.first), group)
	}
	return t.matrixOf(&b.piece.v, b, group, t.valueDim)
}

func (t *task) matrixOf(x *operand, b *block, group, dim int) matrix {
	if dim == 0 {
		return matrix{}
	}
	if t.groups != t.kvHeads {
		group /= t.groups / t.kvHeads
	}
	start := t.seq.batch*x.batchStride + group*x.headStride + b.token*x.tokenStride
	return matrix{b.piece.storage.Skip(x.data, start), b.piece.storage, dim, x.tokenStride}
}

// rounded returns rows of keys or values in the problem's type. A copy lasts until the next call.
func (t *task) rounded(m matrix, rows int) matrix {
	if m.storage == t.storage || m.dim == 0 {
		return m
	}
	if t.narrowed == nil {
		t.narrowed = parallel.Take[uint16](t.scratch, t.block*max(t.Q.Dim, t.valueDim))
	}
	data := unsafe.Pointer(&t.narrowed[0])
	t.table.Narrow[t.storage](micro.CopyArgs{Out: data, X: m.data, OutStride: m.dim, XStride: m.stride, Rows: rows, Cols: m.dim})
	return matrix{data, t.storage, m.dim, m.dim}
}

// distancesOf returns a head's Distances from a row on.
func (t *task) distancesOf(head, row int) matrix {
	r := &t.Distances
	return matrix{unsafe.Pointer(&r.Data[head*r.HeadStride+row*r.TokenStride]), micro.Float32, r.Dim, r.TokenStride}
}

// row returns a row of a float32 matrix.
func (m matrix) row(i int) *float32 { return (*float32)(micro.Float32.Skip(m.data, i*m.stride)) }

// staged copies rows of m to room as float32, padded with zeros to the given size.
func (t *task) staged(m matrix, rows int, room []float32, size int) matrix {
	if size > m.dim {
		clear(room[:rows*size])
	}
	data := unsafe.Pointer(unsafe.SliceData(room))
	args := micro.CopyArgs{Out: data, X: m.data, OutStride: size, XStride: m.stride, Rows: rows, Cols: m.dim}
	if m.storage == micro.Int8 {
		t.table.WidenValueCodes(args)
	} else if m.dim > 0 {
		t.table.Widen[m.storage](args)
	}
	return matrix{data, micro.Float32, size, size}
}

// aim points a lookahead at rows of m, to be fetched in the given number of steps.
func (m matrix) aim(ahead *micro.Lookahead, rows, steps int) {
	size := m.storage.Size()
	ahead.Aim(m.data, rows, m.dim*size, m.stride*size, max(steps, 1))
}
