package models

import (
	"cmp"
	"fmt"

	"github.com/heed/heed/models/internal/nn"
)

// ScoreOptions adjusts [Model.Score]. The zero value is the usual case.
// Transformer-XL has no use for Chunk and Cache; [Model.TransformerXL] leads to its own settings.
type ScoreOptions struct {
	// Chunk is the most tokens to read at once. It changes the speed and the memory, but not one bit.
	Chunk int
	Cache CacheOptions
	Options
}

// Score returns the tokens of an input, and the natural logarithm of each one's probability after
// those before it. The first gets 0.
func (m *Model) Score(input Input, opts ScoreOptions) (ids []int, scores []float32, err error) {
	p := m.begin(Scoring, opts.Options)
	if opts.Chunk < 0 {
		p.Check(fmt.Errorf("option Chunk is %d, but must be 0 (for the usual size) or more", opts.Chunk))
	}
	if p.OK() {
		ids, err = m.moreTokens(input, 0, opts.Options)
		p.Check(err)
	}
	if cache := m.newCache(p, opts.Cache); p.OK() {
		scores = cache.pages.Score(p, ids, cmp.Or(m.net.SegmentLength, min(cmp.Or(opts.Chunk, nn.BandRows), nn.BandRows)))
	}
	if err := p.End(); err != nil {
		return nil, nil, nn.Named("models", err)
	}
	return ids, scores, nil
}
