package models

import (
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/heed/heed/models/internal/decoder"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/internal/state"
	"github.com/heed/heed/paged"
	"github.com/heed/heed/tensor"
)

// CacheOptions says how a decoder keeps its keys and values. The zero value is float32, without a limit.
type CacheOptions struct {
	Storage paged.Storage
	// MaxBytes limits [Cache.Bytes]. A call that needs more fails with an error that matches [paged.ErrFull].
	// So does a text to translate whose keys and values alone are more.
	MaxBytes int
}

// A Cache holds the keys and values of many texts, and advances any of them together, which reads the
// weights once for all. Each text gets the bits that it would get alone.
//
// A Cache and its streams serve one goroutine at a time. A call that fails leaves every text as it was.
type Cache struct {
	model    *Model
	pages    *decoder.Cache
	texts    []*decoder.Stream // of the call in progress
	calls    int
	maxBytes int
	row      []float32
	random   rand.ChaCha8
}

// NewCache returns an empty cache for a model that generates.
func (m *Model) NewCache(opts CacheOptions) (*Cache, error) {
	p := m.begin(Generation, Options{})
	return finish(p, m.newCache(p, opts))
}

func (m *Model) newCache(p *nn.Pass, opts CacheOptions) *Cache {
	if !p.OK() {
		return nil
	}
	pages, err := m.net.NewCache(state.Store{Storage: opts.Storage, MaxBytes: opts.MaxBytes})
	p.Check(err)
	return &Cache{model: m, pages: pages, maxBytes: opts.MaxBytes}
}

// Bytes returns the memory of the keys and values, and of any recurrent states with their snapshots.
func (c *Cache) Bytes() int { return c.pages.Bytes() }

// Step adds a token to each of the streams, after reading whatever they have that is new, and returns
// the tokens in the same order. A stream that is not listed waits, and keeps its memory.
func (c *Cache) Step(streams []*Stream, opts Options) ([]Token, error) {
	p := c.begin(streams, 1, opts)
	if !p.OK() {
		return finish[[]Token](p, nil)
	}
	logits, tokens := p.Scratch(len(streams), c.model.net.VocabSize()), make([]Token, len(streams))
	c.pages.Next(p, logits, c.texts)
	for i := 0; i < len(streams) && p.OK(); i++ {
		var err error
		if tokens[i], err = streams[i].choose(logits.Row(i), opts.Threads); err != nil {
			p.Check(&InputError{i, err})
		}
	}
	if p.OK() {
		for i, s := range streams {
			tokens[i] = s.accept(tokens[i])
		}
	}
	return finish(p, tokens)
}

// Read is like [Cache.Step], but chooses nothing: it returns the logits of each stream's next token,
// before any bans. It is for a prompt that forks will share, and for samplers of one's own.
func (c *Cache) Read(streams []*Stream, opts Options) (tensor.Matrix[float32], error) {
	p := c.begin(streams, 0, opts)
	var logits nn.Matrix
	if p.OK() {
		logits = p.Result(len(streams), c.model.net.VocabSize())
		c.pages.Next(p, logits, c.texts)
	}
	return finish(p, logits)
}

var errNoCache = errors.New("there is no cache; make one with NewCache")

// begin starts a pass over streams that need room for more tokens.
func (c *Cache) begin(streams []*Stream, more int, opts Options) *nn.Pass {
	if c == nil || c.model == nil {
		p := nn.Begin(nn.ForwardOptions{})
		p.Check(errNoCache)
		return p
	}
	p := c.model.begin(Generation, opts)
	c.texts, c.calls = c.texts[:0], c.calls+1
	for i, s := range streams {
		err := s.usable()
		switch {
		case err != nil:
		case s.cache != c:
			err = errors.New("the stream belongs to another cache")
		case s.lastCall == c.calls:
			err = errors.New("the stream is listed twice")
		case s.Len()+more > c.model.MaxTokens():
			err = fmt.Errorf("the text fills the model's %d positions: %w", s.Len(), ErrTooLong)
		}
		if err != nil {
			p.Check(&InputError{i, err})
			break
		}
		s.lastCall, c.texts = c.calls, append(c.texts, s.text)
	}
	return p
}
