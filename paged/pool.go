package paged

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"sync"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/driver/attention"
	"github.com/heed/heed/internal/micro"
)

// Storage is the type that keys and values are rounded to. All arithmetic stays float32.
type Storage int

// The storages.
const (
	Float32  Storage = iota
	Float16          // refuses finite numbers that would round to infinity, from 65520 on
	BFloat16         // has float32's range
	Int8             // has a float32 scale for each 32 elements of a head
)

// String returns the name of s's constant.
func (s Storage) String() string {
	if s < 0 || int(s) >= len(storages) {
		return fmt.Sprintf("Storage(%d)", int(s))
	}
	return [len(storages)]string{"Float32", "Float16", "BFloat16", "Int8"}[s]
}

var storages = [...]micro.Storage{Float32: micro.Float32, Float16: micro.Float16, BFloat16: micro.BFloat16, Int8: micro.Int8}

// Config describes a [Pool].
type Config struct {
	// KVHeads is the number of heads of keys and values.
	KVHeads int
	// Dim is the size of a head of queries and keys, and ValueDim of values. Left at zero, ValueDim is Dim.
	// Each is at most 1024.
	Dim, ValueDim int
	Storage       Storage
	// MaxBytes is the most memory for pages. Left at zero, there is no limit.
	MaxBytes int
}

// ErrFull is wrapped by the error of a call that needs more pages than MaxBytes allows.
var ErrFull = errors.New("the pool is full")

// A Pool holds the pages of any number of sequences, such as one for each text and layer of a model.
// It allocates a page when it first needs one, and keeps those that come back for reuse.
type Pool struct {
	layout   attention.PageLayout
	maxPages int

	mutex     sync.Mutex // also guards the pages' Owners
	usedPages int
	freePages spares[*attention.Page]
	tables    spares[[]*attention.Page]    // of freed sequences
	lists     spares[[]*attention.History] // of finished calls
}

// spares holds things for reuse.
type spares[T any] []T

func (s *spares[T]) give(x T) { *s = append(*s, x) }

// take returns the zero value if there is none.
func (s *spares[T]) take() (x T) {
	if last := len(*s) - 1; last >= 0 {
		x, (*s)[last], *s = (*s)[last], x, (*s)[:last]
	}
	return x
}

// NewPool returns a pool without pages.
func NewPool(c Config) (*Pool, error) {
	c.ValueDim = cmp.Or(c.ValueDim, c.Dim)
	if err := c.check(); err != nil {
		return nil, check.Named("paged pool", err)
	}
	p := &Pool{layout: attention.NewPageLayout(storages[c.Storage], c.KVHeads, c.Dim, c.ValueDim)}
	if p.maxPages = cmp.Or(c.MaxBytes, math.MaxInt) / p.layout.Bytes(); p.maxPages == 0 {
		return nil, fmt.Errorf("paged pool: MaxBytes is %d, but one page takes %d", c.MaxBytes, p.layout.Bytes())
	}
	return p, nil
}

func (c *Config) check() error {
	const maxHeads = 1 << 10
	switch {
	case c.KVHeads < 1 || c.KVHeads > maxHeads:
		return fmt.Errorf("KVHeads is %d, but must lie from 1 to %d", c.KVHeads, maxHeads)
	case min(c.Dim, c.ValueDim) < 1 || max(c.Dim, c.ValueDim) > attention.MaxPagedDim:
		return fmt.Errorf("head sizes Dim and ValueDim are %d and %d, but must lie from 1 to %d", c.Dim, c.ValueDim, attention.MaxPagedDim)
	case c.Storage < 0 || int(c.Storage) >= len(storages):
		return fmt.Errorf("option Storage is %d, but must be Float32, Float16, BFloat16 or Int8", c.Storage)
	case c.MaxBytes < 0:
		return fmt.Errorf("MaxBytes is %d, but must be 0 (for no limit) or more", c.MaxBytes)
	}
	return nil
}

// PageSize returns the tokens in a page, and the memory that it takes.
func (p *Pool) PageSize() (tokens, bytes int) { return micro.PageTokens, p.layout.Bytes() }

// Bytes returns the memory of the pages that sequences hold. A shared page counts once.
func (p *Pool) Bytes() int {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return p.usedPages * p.layout.Bytes()
}

// takePage needs the mutex, and room for one more page.
func (p *Pool) takePage() *attention.Page {
	page := p.freePages.take()
	if page == nil {
		page = attention.NewPage(&p.layout)
	}
	page.Owners = 1
	p.usedPages++
	return page
}

// release gives up one share of each page. It needs the mutex.
func (p *Pool) release(pages ...*attention.Page) {
	for _, page := range pages {
		if page.Owners--; page.Owners == 0 {
			p.freePages.give(page)
			p.usedPages--
		}
	}
}
