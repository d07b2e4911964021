package models

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/heed/heed/models/internal/decoder"
	"github.com/heed/heed/models/internal/nn"
)

// ScoreOptions adjusts [Model.Score]. The zero value is the usual case.
// Transformer-XL has no use for Chunk and Cache; [Model.TransformerXL] leads to its own settings.
type ScoreOptions struct {
	// Chunk is the most tokens to read at once. It changes the speed and the memory, but not one bit.
	Chunk int
	// Source is what a model that translates is given, and is for no other. The input is then its translation.
	Source *Input
	Cache  CacheOptions
	Options
}

// Score returns the tokens of an input, and the natural logarithm of each one's probability after
// those before it. The first gets 0; of a translation, that is the decoder's start token.
func (m *Model) Score(input Input, opts ScoreOptions) (ids []int, scores []float32, err error) {
	p := m.begin(Scoring, opts.Options)
	if opts.Chunk < 0 {
		p.Check(fmt.Errorf("option Chunk is %d, but must be 0 (for the usual size) or more", opts.Chunk))
	}
	if cache := m.newCache(p, opts.Cache); p.OK() {
		text := cache.textToScore(p, input, opts)
		ids, scores = text.IDs, cache.pages.Score(p, text, cmp.Or(m.net.SegmentLength, min(cmp.Or(opts.Chunk, nn.BandRows), nn.BandRows)))
	}
	if err := p.End(); err != nil {
		return nil, nil, nn.Named("models", err)
	}
	return ids, scores, nil
}

func (c *Cache) textToScore(p *nn.Pass, input Input, opts ScoreOptions) *decoder.Stream {
	ids, err := c.model.moreTokens(input, 0, opts.Options)
	if c.model.Translates() != (opts.Source != nil) {
		err = errors.New("a model that translates scores a text after its source (option Source, or -source), and other models take none")
	}
	text := c.pages.NewStream()
	if p.Check(err); p.OK() && opts.Source != nil {
		opts.OnRead = nil
		text = c.start(p, *opts.Source, opts.Options)
		p.Check(nn.CheckLength(1+len(ids), c.model.MaxTokens()))
	}
	text.IDs = append(text.IDs, ids...)
	return text
}
