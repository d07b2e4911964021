// Package decoder runs a model on texts that grow, whose tokens see only those before them.
package decoder

import (
	"errors"

	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/internal/state"
)

// A Cache holds the states of any number of texts, and reads their tokens together.
type Cache struct {
	model  *nn.Model
	rules  *Rules
	empty  state.Stream // that new texts are forks of
	steady int          // see steadyLength

	// The tokens that are going through the layers, and whose they are.
	band    nn.Batch
	members []*Stream
}

// NewCache returns an empty cache, whose states are those of a new store.
func NewCache(model *nn.Model, rules *Rules, store *state.Store) (*Cache, error) {
	empty, err := model.NewStream(store)
	return &Cache{model: model, rules: rules, empty: empty, steady: steadyLength(model, rules), band: nn.Batch{Store: store}}, err
}

// Bytes returns the memory of the pages in use.
func (c *Cache) Bytes() int { return c.band.Store.Bytes() }

var errNoHead = errors.New("the checkpoint has no output layer (lm_head), so it gives hidden states but no logits")

// head returns the one for the next token, or nil if the pass has failed.
func (c *Cache) head(p *nn.Pass) nn.Head {
	head := c.model.Heads[nn.NextToken]
	if head == nil {
		p.Check(errNoHead)
	}
	if !p.OK() {
		return nil
	}
	return head
}

// read takes the streams' unread tokens but the last few through the layers, at most so many rows at a time.
// Unless visit is nil, it is shown the final states of each run of a stream's tokens, and the position of the first.
func (c *Cache) read(p *nn.Pass, streams []*Stream, leave, rows int, visit func(first int, x nn.Matrix)) {
	for _, s := range streams {
		c.matchLength(s)
	}
	for len(streams) > 0 && p.OK() {
		c.band.Reset()
		c.members = c.members[:0]
		for len(streams) > 0 && len(c.band.IDs) < rows {
			s := streams[0]
			end := s.read + min(len(s.IDs)-leave-s.read, rows-len(c.band.IDs))
			if end > s.read {
				c.band.Add(s.IDs[s.read:end], s.read, len(s.IDs))
				c.members, c.band.Streams = append(c.members, s), append(c.band.Streams, s.States)
			}
			if end == len(s.IDs)-leave {
				streams = streams[1:]
			}
		}
		if len(c.members) > 0 {
			c.readBand(p, visit)
		}
	}
}

func (c *Cache) isLong(s *Stream) bool {
	return c.rules.ShortLength > 0 && len(s.IDs) > c.rules.ShortLength
}

// matchLength forgets what was read with the positions of another length.
func (c *Cache) matchLength(s *Stream) {
	if long := c.isLong(s); long != s.long {
		s.long = long
		s.unread(0)
	}
}

func (c *Cache) readBand(p *nn.Pass, visit func(first int, x nn.Matrix)) {
	defer p.Release(p.Mark())
	x := c.model.Read(p, &c.band)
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
	c.read(p, streams, 0, nn.BandRows, nil)
	defer p.Release(p.Mark())
	x := p.Scratch(len(streams), c.model.Width())
	for i := 0; i < len(streams) && p.OK(); i++ {
		copy(x.Row(i), streams[i].last)
	}
	if head := c.head(p); head != nil {
		head.Logits(p, logits, x)
	}
}

// Score reads an unread text so many tokens at a time, and returns the log-probability of each. The first gets 0.
func (c *Cache) Score(p *nn.Pass, s *Stream, rows int) []float32 {
	scores := make([]float32, len(s.IDs))
	c.read(p, []*Stream{s}, 0, rows, scorer(p, c.head(p), scores, s.IDs))
	return scores
}

// scorer returns what scores the ids after some of them, given their states and the index of the first.
func scorer(p *nn.Pass, head nn.Head, scores []float32, ids []int) func(first int, x nn.Matrix) {
	return func(first int, x nn.Matrix) {
		head.Score(p, scores[first+1:], x, ids[first+1:min(first+1+x.Rows, len(ids))])
	}
}
