package decoder

import (
	"fmt"

	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/paged"
)

// A Cache holds the keys and values of any number of texts, and reads their tokens together.
type Cache struct {
	decoder *Decoder
	pool    *paged.Pool

	// The tokens that are going through the layers, and whose they are.
	band      nn.Tokens
	members   []*Stream
	sequences []*paged.Sequence
}

// NewCache returns an empty cache, whose pages all blocks share.
func (d *Decoder) NewCache(storage paged.Storage, maxBytes int) (*Cache, error) {
	a := &d.Blocks[0].Attention
	pool, err := paged.NewPool(paged.Config{KVHeads: a.KVHeads, Dim: a.HeadSize, Storage: storage, MaxBytes: maxBytes})
	return &Cache{decoder: d, pool: pool}, err
}

// Bytes returns the memory of the pages in use.
func (c *Cache) Bytes() int { return c.pool.Bytes() }

// Read takes the streams' unread tokens through the layers, at most so many rows at a time. Unless visit
// is nil, it is shown the final states of each run of a stream's tokens, and the position of the first.
func (c *Cache) Read(p *nn.Pass, streams []*Stream, rows int, visit func(first int, x nn.Matrix)) {
	for len(streams) > 0 && p.OK() {
		c.band.Reset()
		c.members = c.members[:0]
		for len(streams) > 0 && len(c.band.IDs) < rows {
			s := streams[0]
			end := s.read + min(len(s.IDs)-s.read, rows-len(c.band.IDs))
			if end > s.read {
				c.band.Add(s.IDs[s.read:end], s.read, len(s.IDs))
				c.members = append(c.members, s)
			}
			if end == len(s.IDs) {
				streams = streams[1:]
			}
		}
		if len(c.members) > 0 {
			c.readBand(p, visit)
		}
	}
}

func (c *Cache) readBand(p *nn.Pass, visit func(first int, x nn.Matrix)) {
	defer p.Release(p.Mark())
	x := c.decoder.Forward(p, &c.band, c)
	done := p.OK()
	for i, s := range c.members {
		if !done {
			s.unread(s.read)
			continue
		}
		own := c.band.Rows(x, i)
		if visit != nil {
			visit(s.read, own)
		}
		s.read, s.last = s.read+own.Rows, append(s.last[:0], own.Row(own.Rows-1)...)
	}
}

// Next reads the streams, none of which is empty, and writes the logits of the token after each.
func (c *Cache) Next(p *nn.Pass, logits nn.Matrix, streams []*Stream) {
	c.Read(p, streams, nn.BandRows, nil)
	defer p.Release(p.Mark())
	x := p.Scratch(len(streams), c.decoder.Width())
	for i := 0; i < len(streams) && p.OK(); i++ {
		copy(x.Row(i), streams[i].last)
	}
	c.decoder.Logits(p, logits, x)
}

// Mix adds a block's keys and values to the pages, and attends.
func (c *Cache) Mix(p *nn.Pass, block int, projections nn.Matrix) nn.Matrix {
	a := &c.decoder.Blocks[block].Attention
	q, k, v := a.Split(projections)
	out := p.Scratch(q.Rows, q.Cols)
	if !p.OK() {
		return out
	}
	c.sequences = c.sequences[:0]
	for _, s := range c.members {
		c.sequences = append(c.sequences, s.sequences[block])
	}
	opts := paged.Options{Scale: a.Scale, Context: p.Context, Threads: p.Threads}
	if err := c.pool.Attend(out.SplitHeads(a.Heads), q.SplitHeads(a.Heads), k.SplitHeads(a.KVHeads), v.SplitHeads(a.KVHeads), c.sequences, c.band.Bounds, opts); err != nil {
		p.Check(fmt.Errorf("layer %d: %w", block, err))
	}
	return out
}

// Cross lets each translation attend to its source.
func (c *Cache) Cross(p *nn.Pass, block int, q nn.Matrix) nn.Matrix {
	out := p.Scratch(q.Rows, q.Cols)
	for i := 0; i < len(c.members) && p.OK(); i++ {
		c.members[i].Source.attend(p, block, c.decoder.Blocks[block].Attention.Heads, c.band.Rows(out, i), c.band.Rows(q, i))
	}
	return out
}
