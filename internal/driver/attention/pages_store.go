package attention

import (
	"fmt"
	"math"
	"sort"
	"unsafe"

	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

// checkFloat16 refuses finite numbers that would round to infinity. It needs room for one float.
func checkFloat16(name string, x *tensor.View[float32], top *float32) error {
	const overflow = 65520
	largest, heads := isa.Active().LargestMagnitude[micro.Float32], 1
	if x.HeadStride == x.Dim {
		heads = x.Heads
	}
	for token := range x.Tokens {
		for head := 0; head < x.Heads; head += heads {
			row := x.Data[head*x.HeadStride+token*x.TokenStride:][:heads*x.Dim]
			largest(micro.CopyArgs{Out: unsafe.Pointer(top), X: unsafe.Pointer(&row[0]), Rows: 1, Cols: len(row)})
			for i := 0; !(*top < overflow) && i < len(row); i++ {
				if finite(row[i]) && math.Abs(float64(row[i])) >= overflow {
					return fmt.Errorf("%s holds %g at token %d of head %d, but float16 ends at 65504; use another storage",
						name, row[i], token, head+i/x.Dim)
				}
			}
		}
	}
	return nil
}

// Copy gives a page the first tokens of another, and maybe a few more.
func (l *PageLayout) Copy(to, from *Page, tokens int) {
	const word = 4 // rows of keys move as float32, whatever they hold
	size, move := l.storage.Size(), isa.Active().Widen[micro.Float32]
	keyRow, valueRow := micro.PageTokens*size, padded(l.valueDim)*size
	for head := range l.heads {
		move(micro.CopyArgs{
			Out: l.keys(to, head), X: l.keys(from, head), OutStride: keyRow / word, XStride: keyRow / word,
			Rows: l.dim, Cols: padded(tokens) * size / word,
		})
		keys := head * l.headBytes()
		values := keys + l.keyBytes
		for _, part := range [...][2]int{
			{keys + l.dim*keyRow, values + tokens*valueRow},             // any scales of keys, and the values
			{values + micro.PageTokens*valueRow, values + l.valueBytes}, // any scales of values
		} {
			copy(to.Data[part[0]:part[1]], from.Data[part[0]:])
		}
	}
}

// A storeJob writes new keys and values to their pages.
type storeJob struct {
	*PageLayout
	table     *micro.Table
	k, v      tensor.View[float32]
	bounds    []int
	histories []*History
	rows      int // of each task
}

var storeLoop = parallel.NewLoop((*storeJob).do)

func (w *wave) store(k, v *tensor.View[float32]) {
	const nanosPerElement, nanosPerColumnElement = 0.15, 1 // a lone key touches a cache line with each element
	l := w.layout
	j := storeJob{PageLayout: l, table: w.table, k: *k, v: *v, bounds: w.QueryStarts, histories: w.histories, rows: micro.PageTokens}
	if k.Tokens < 2*len(w.histories) {
		j.rows = 1
	}
	nanoseconds := float64(l.heads*l.dim) * (2*nanosPerElement*float64(k.Tokens) + nanosPerColumnElement*float64(len(w.histories)))
	storeLoop.Run(&j, parallel.Pieces(k.Tokens, j.rows), parallel.Threads(w.Threads, nanoseconds))
}

// do stores each run of tokens that starts among the task's rows and fills a page, or ends its sequence.
func (j *storeJob) do(task int, scratch *parallel.Scratch) {
	first, end := task*j.rows, min((task+1)*j.rows, j.k.Tokens)
	room := parallel.Take[float32](scratch, micro.PageTokens*(max(j.dim, j.valueDim)+micro.BlockSize))
	var slabs []roundedSlab
	if j.storage == micro.Int8 {
		slabs = parallel.Take[roundedSlab](scratch, micro.PageTokens*parallel.Pieces(max(j.dim, padded(j.valueDim)), micro.SlabSize))
	}
	for row := first; row < end; {
		i := sort.SearchInts(j.bounds, row+1) - 1
		position := j.histories[i].Tokens + row - j.bounds[i]
		r := run{slot: position % micro.PageTokens, room: room, slabs: slabs}
		r.tokens = min(micro.PageTokens-r.slot, j.bounds[i+1]-row)
		if r.slot == 0 || row == j.bounds[i] {
			page := j.histories[i].pageAt(position)
			for head := range j.heads {
				j.storeKeys(j.keys(page, head), rowsOf(&j.k, head, row), &r)
				j.storeValues(j.values(page, head), rowsOf(&j.v, head, row), &r)
			}
		}
		row += r.tokens
	}
}

// A run is consecutive tokens of one page, with the memory to convert them in.
type run struct {
	slot, tokens int
	room         []float32
	slabs        []roundedSlab
}

func rowsOf(x *tensor.View[float32], head, token int) matrix {
	return matrix{unsafe.Pointer(&x.Data[head*x.HeadStride+token*x.TokenStride]), micro.Float32, x.Dim, x.TokenStride}
}

func (m matrix) copyArgs(out unsafe.Pointer, stride, rows int) micro.CopyArgs {
	return micro.CopyArgs{Out: out, OutStride: stride, X: m.data, XStride: m.stride, Rows: rows, Cols: m.dim}
}

func (j *storeJob) storeKeys(page unsafe.Pointer, k matrix, r *run) {
	out := j.storage.Skip(page, r.slot)
	switch j.storage {
	case micro.Int8:
		j.eachBlock(k, r, unsafe.Add(page, k.dim*micro.PageTokens), func(token, first int, codes []int8) {
			setColumn(unsafe.Add(out, first*micro.PageTokens+token), codes)
		})
		return
	case micro.Float16, micro.BFloat16:
		room := unsafe.Pointer(&r.room[0])
		j.table.Narrow[j.storage](k.copyArgs(room, k.dim, r.tokens))
		k = matrix{room, j.storage, k.dim, k.dim}
	}
	switch {
	case r.tokens > 1:
		j.table.Transpose[j.storage](k.copyArgs(out, micro.PageTokens, r.tokens))
	case j.storage == micro.Float32:
		setColumn(out, unsafe.Slice((*float32)(k.data), k.dim))
	default:
		setColumn(out, unsafe.Slice((*uint16)(k.data), k.dim))
	}
}

// setColumn writes elements of one key. Each goes to another cache line, so vectors would not help.
func setColumn[T any](top unsafe.Pointer, elements []T) {
	for i, x := range elements {
		*(*T)(unsafe.Add(top, uintptr(i)*micro.PageTokens*unsafe.Sizeof(x))) = x
	}
}

func (j *storeJob) storeValues(page, v matrix, r *run) {
	out := j.storage.Skip(page.data, r.slot*page.stride)
	if j.storage != micro.Int8 {
		j.table.Narrow[j.storage](v.copyArgs(out, page.stride, r.tokens))
		return
	}
	j.eachBlock(v, r, unsafe.Add(page.data, page.stride*micro.PageTokens), func(token, first int, codes []int8) {
		copy(unsafe.Slice((*int8)(unsafe.Add(out, token*page.stride+first)), len(codes)), codes)
	})
}

// A roundedSlab is what RoundBlocks makes of a slab of one row.
type roundedSlab [micro.SlabBlocks]struct {
	micro.Rounded
	codes [micro.BlockSize]int8
}

// eachBlock rounds x to 8 bits. It stores the scales, and leaves each block's codes to place.
func (j *storeJob) eachBlock(x matrix, r *run, scales unsafe.Pointer, place func(token, first int, codes []int8)) {
	blocks := parallel.Pieces(x.dim, micro.BlockSize)
	args := micro.RoundArgs{Out: unsafe.Pointer(&r.slabs[0]), X: x.row(0), XStride: x.stride, Rows: r.tokens, Spans: blocks}
	args.SlabStep = r.tokens * int(unsafe.Sizeof(r.slabs[0]))
	if size := blocks * micro.BlockSize; size != x.dim {
		clear(r.room[:r.tokens*size])
		j.table.Widen[micro.Float32](x.copyArgs(unsafe.Pointer(&r.room[0]), size, r.tokens))
		args.X, args.XStride = &r.room[0], size
	}
	j.table.RoundBlocks[micro.Q4_0](args) // for such weights, codes are whole on every table
	for block := range blocks {
		first := block * micro.BlockSize
		for token := range r.tokens {
			rounded := &r.slabs[block/micro.SlabBlocks*r.tokens+token][block%micro.SlabBlocks]
			*(*float32)(micro.Float32.Skip(scales, block*micro.PageTokens+r.slot+token)) = rounded.Scale
			place(token, first, rounded.codes[:min(x.dim-first, micro.BlockSize)])
		}
	}
}
