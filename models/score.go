package models

import (
	"cmp"
	"fmt"

	"github.com/heed/heed/models/internal/decoder"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/tokenizer"
	"github.com/heed/heed/models/transformerxl"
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
	switch {
	case !p.OK():
	case m.xl != nil:
		ids, scores, err = m.scoreWithMemory(input, opts.Options)
		p.Check(err)
	default:
		ids, scores = m.score(p, input, opts)
	}
	if err := p.End(); err != nil {
		return nil, nil, nn.Named("models", err)
	}
	return ids, scores, nil
}

func (m *Model) score(p *nn.Pass, input Input, opts ScoreOptions) ([]int, []float32) {
	ids, err := m.moreTokens(input, 0, opts.Options)
	p.Check(err)
	cache, scores := m.newCache(p, opts.Cache), make([]float32, len(ids))
	if p.OK() {
		text := cache.pages.NewStream()
		text.IDs = ids
		cache.pages.Read(p, []*decoder.Stream{text}, min(cmp.Or(opts.Chunk, nn.BandRows), nn.BandRows), func(first int, x nn.Matrix) {
			m.decoder.Score(p, scores[first+1:], x, ids[first+1:min(first+1+x.Rows, len(ids))])
		})
	}
	return ids, scores
}

func (m *Model) scoreWithMemory(input Input, opts Options) ([]int, []float32, error) {
	tokens, err := m.tokenize(input, tokenizer.Options{Literal: opts.Literal})
	if err != nil {
		return nil, nil, err
	}
	opts.report(0, tokens)
	stream, err := m.xl.NewStream(transformerxl.StreamConfig{})
	if err != nil {
		return nil, nil, err
	}
	scores, err := stream.Score(tokens.IDs, transformerxl.Options{Context: opts.Context, Threads: opts.Threads})
	return tokens.IDs, scores, err
}
