package attention

import (
	"cmp"
	"fmt"
	"unsafe"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/memory"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

// MaxTokens is the longest History.
const MaxTokens = maxPosition

// MaxPagedDim is the largest head of which a microkernel takes a whole page in good time.
const MaxPagedDim = 1 << 16 / micro.PageTokens

// A Page holds the keys and values of micro.PageTokens tokens.
type Page struct {
	Data   []byte // starts as zeros, which the padding of values remains
	Owners int
}

// NewPage returns an empty page.
func NewPage(l *PageLayout) *Page {
	data := make([]byte, l.Bytes()) // whole cache lines, and so aligned
	memory.WillStream(data)
	return &Page{Data: data}
}

// A History is the pages of one sequence.
type History struct {
	Pages   []*Page
	Dropped int // how many pages came before them
	Tokens  int
	Window  int // the keys that a query sees; 0 is all
}

// A PageLayout places each head's keys, and then its values, as micro.Pages describes.
// Values are padded to a multiple of micro.RowUnit.
type PageLayout struct {
	storage              micro.Storage
	heads, dim, valueDim int
	keyBytes, valueBytes int // of one head
}

// NewPageLayout returns the layout for the given sizes, which are at least 1.
func NewPageLayout(storage micro.Storage, heads, dim, valueDim int) PageLayout {
	bytes := func(dim int) int {
		if storage == micro.Int8 {
			return micro.PageTokens * (dim + 4*parallel.Pieces(dim, micro.BlockSize))
		}
		return micro.PageTokens * dim * storage.Size()
	}
	return PageLayout{storage, heads, dim, valueDim, bytes(dim), bytes(padded(valueDim))}
}

// Bytes returns the size of a page.
func (l *PageLayout) Bytes() int { return l.heads * l.headBytes() }

func (l *PageLayout) headBytes() int { return l.keyBytes + l.valueBytes }

func (l *PageLayout) keys(page *Page, head int) unsafe.Pointer {
	return unsafe.Pointer(&page.Data[head*l.headBytes()])
}

func (l *PageLayout) values(page *Page, head int) matrix {
	size := padded(l.valueDim)
	return matrix{unsafe.Add(l.keys(page, head), l.keyBytes), l.storage, size, size}
}

func (h *History) pageAt(token int) *Page { return h.Pages[token/micro.PageTokens-h.Dropped] }

func (t *task) pageAt(key int) *Page { return t.histories[t.seq.index].pageAt(key) }

// CheckPaged checks p and the new keys and values, which bounds cuts into sequences as it does the queries.
func (p *Problem) CheckPaged(l *PageLayout, k, v *tensor.View[float32], bounds []int) error {
	if err := checkKeys(p, k, v); err != nil {
		return err
	}
	switch {
	case p.Q.Batch != 1:
		return fmt.Errorf("q has %d batch rows, but must have one, in which the sequences follow each other", p.Q.Batch)
	case k.Heads != l.heads || k.Dim != l.dim:
		return fmt.Errorf("k has %d heads of size %d, but the pool has %d of size %d", k.Heads, k.Dim, l.heads, l.dim)
	case v.Dim != l.valueDim:
		return fmt.Errorf("v has head size %d, but the pool has %d", v.Dim, l.valueDim)
	case k.Tokens != p.Q.Tokens:
		return fmt.Errorf("k has %d tokens, but q has %d", k.Tokens, p.Q.Tokens)
	}
	if err := check.Boundaries("bounds", bounds, "q", k.Tokens); err != nil {
		return err
	}
	p.layout, p.storage, p.kvHeads, p.valueDim, p.Left, p.Right = l, l.storage, l.heads, l.valueDim, Unlimited, 0
	if err := p.prepare(p.Q.Tokens, p.valueDim, "q's shape with v's head size"); err != nil {
		return err
	}
	p.QueryStarts, p.KeyStarts = bounds, bounds
	err := p.contextErr()
	if err == nil && l.storage == micro.Float16 {
		parallel.Hold(func(scratch *parallel.Scratch) {
			top := &parallel.Take[float32](scratch, 1)[0]
			err = cmp.Or(checkFloat16("k", k, top), checkFloat16("v", v, top))
		})
	}
	return err
}

// RunPaged follows CheckPaged. It writes k and v after each history's Tokens, where there must be
// pages that nothing else reads, and attends. The caller then counts the new tokens in.
func (p *Problem) RunPaged(k, v *tensor.View[float32], histories []*History) error {
	p.histories = histories
	w := wave{Problem: *p, table: isa.Active()}
	w.store(k, v)
	if !p.nothingToWrite() {
		parallel.Hold(w.runAll)
	}
	return p.contextErr()
}
