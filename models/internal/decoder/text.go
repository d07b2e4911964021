package decoder

import (
	"errors"
	"iter"

	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/internal/state"
	"github.com/heed/heed/softmax"
	"github.com/heed/heed/tensor"
)

// A Text is a stream that reads its tokens as they are added, as the papers' packages offer it.
type Text struct {
	*Stream
	pkg   string // that errors begin with
	cache *Cache
	saved []float32 // the stream's last state before the call in progress
}

// NewText returns an empty text.
func (c *Cache) NewText(pkg string) *Text { return &Text{Stream: c.NewStream(), pkg: pkg, cache: c} }

// Len returns the number of tokens so far.
func (t *Text) Len() int { return len(t.IDs) }

// Reset forgets the text.
func (t *Text) Reset() {
	t.Free()
	t.IDs = t.IDs[:0]
}

// Reserve makes room in any rings for a text of the given length.
func (t *Text) Reserve(tokens int) error {
	err := nn.CheckLength(tokens, t.cache.model.MaxTokens)
	for _, own := range t.States {
		if ring, ok := own.(*state.Ring); ok && err == nil {
			err = ring.Reserve(tokens)
		}
	}
	return err
}

// Begin starts a pass that is to add ids to the text, and checks that they can be.
func (t *Text) Begin(ids []int, opts nn.ForwardOptions) *nn.Pass {
	p := nn.Begin(opts)
	p.Check(nn.CheckIDs("token id", ids, t.cache.model.VocabSize()))
	p.Check(nn.CheckLength(t.Len()+len(ids), t.cache.model.MaxTokens))
	t.catchUp(p, 0)
	return p
}

// catchUp reads again what the states have had to forget. Hidden has seen that already.
func (t *Text) catchUp(p *nn.Pass, leave int) {
	hidden := p.Hidden
	p.Hidden = nil
	t.cache.read(p, []*Stream{t.Stream}, leave, nn.BandRows, nil)
	p.Hidden = hidden
}

// Read adds ids to the text chunk by chunk, and ends the pass. Unless visit is nil, it is shown the
// final states of each chunk, and the index in ids of its first token. If the pass fails, or a
// callback panics, Read takes back what it added.
func (t *Text) Read(p *nn.Pass, ids []int, visit func(first int, x nn.Matrix)) error {
	start, done := t.Len(), false
	if p.OK() {
		p.Check(t.Reserve(start + len(ids)))
	}
	t.IDs, t.saved = append(t.IDs, ids...), append(t.saved[:0], t.last...)
	defer func() {
		if !done {
			t.IDs, t.last = t.IDs[:start], append(t.last[:0], t.saved...)
			t.unread(min(t.read, start))
		}
	}()
	t.catchUp(p, len(ids))
	t.cache.read(p, []*Stream{t.Stream}, 0, nn.BandRows, func(first int, x nn.Matrix) {
		if visit != nil {
			visit(first-start, x)
		}
	})
	err := p.End()
	done = err == nil
	return nn.Named(t.pkg, err)
}

// Feed adds ids to the text.
func (t *Text) Feed(ids []int, opts nn.ForwardOptions) error {
	return t.Read(t.Begin(ids, opts), ids, nil)
}

// Logits adds ids to the text, and returns the logits of the token after each.
func (t *Text) Logits(ids []int, opts nn.ForwardOptions) (nn.Matrix, error) {
	p := t.Begin(ids, opts)
	head, logits := t.cache.head(p), p.Result(len(ids), t.cache.model.VocabSize())
	err := t.Read(p, ids, func(first int, x nn.Matrix) { head.Logits(p, logits.SliceRows(first, first+x.Rows), x) })
	if err != nil {
		return nn.Matrix{}, err
	}
	return logits, nil
}

// Score adds ids to the text, and returns the log-probability of each. A text's first token gets 0.
func (t *Text) Score(ids []int, opts nn.ForwardOptions) ([]float32, error) {
	p, scores := t.Begin(ids, opts), make([]float32, len(ids))
	head := t.cache.head(p)
	if p.OK() && t.Len() > 0 && len(ids) > 0 {
		head.Score(p, scores, t.lastState(), ids[:1])
	}
	err := t.Read(p, ids, scorer(p, head, scores, ids))
	if err != nil {
		return nil, err
	}
	return scores, nil
}

func (t *Text) lastState() nn.Matrix { return tensor.RowMajor(t.last, 1, len(t.last)) }

// Next returns the logits of the token after the text.
func (t *Text) Next(opts nn.ForwardOptions) ([]float32, error) {
	p := t.Begin(nil, opts)
	logits := p.Result(1, t.cache.model.VocabSize())
	t.next(p, logits)
	return nn.Finish(p, t.pkg, logits.Data)
}

var errEmpty = errors.New("the text is empty; feed it a token first")

func (t *Text) next(p *nn.Pass, logits nn.Matrix) {
	if t.Len() == 0 {
		p.Check(errEmpty)
	}
	if head := t.cache.head(p); head != nil {
		head.Logits(p, logits, t.lastState())
	}
}

// Generate adds the likeliest token that the rules allow and yields it, again and again, until an error.
func (t *Text) Generate(opts nn.ForwardOptions) iter.Seq2[int, error] {
	return func(yield func(int, error) bool) {
		for chosen, written := make([]int, 1), 0; ; written++ {
			p := t.Begin(chosen, opts)
			logits := p.Scratch(1, t.cache.model.VocabSize())
			rules := t.cache.rules
			p.Check(rules.Unsupported)
			if t.next(p, logits); p.OK() {
				var err error
				rules.Apply(logits.Data, t.IDs, written, t.cache.model.MaxTokens-(t.Len()-written))
				chosen[0], err = softmax.Sample(logits.Data, t.IDs, nil, softmax.Sampling{RepetitionPenalty: rules.RepetitionPenalty})
				p.Check(err)
			}
			if err := t.Read(p, chosen, nil); !yield(chosen[0], err) || err != nil {
				return
			}
		}
	}
}
