package decoder

import (
	"errors"
	"fmt"
	"iter"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/softmax"
	"github.com/heed/heed/swa"
	"github.com/heed/heed/tensor"
)

// An ownCache is a [swa.Cache] of any storage type.
type ownCache interface {
	Attend(out, q, k, v tensor.View[float32], opts swa.AttendOptions) error
	Weights(out, q, k tensor.View[float32], queries []int, opts swa.AttendOptions) error
	Mass(out, q, k tensor.View[float32], queries []int, spans []kernels.Span, opts swa.AttendOptions) error
	Len() int
	Bytes() int64
	Reserve(tokens int) error
	Drop(n int) error
	Reset()
}

// A Text is one text on caches of its own, whose attention can be inspected.
type Text struct {
	Package string // that errors begin with
	Caches  []ownCache
	Source  Source // of a translation
	// Probe, if not nil, is shown each block's queries and keys before they reach its cache.
	Probe func(block int, q, k tensor.View[float32], opts swa.AttendOptions)

	decoder *Decoder
	float16 bool
	ids     []int
	chunk   nn.Tokens
	last    []float32 // the final state of the last token
	lost    bool
}

var errLost = errors.New("a ring cache could not take back a call that stopped part of the way; Reset the state and start again")

// NewText returns an empty text whose keys and values are stored as T.
func NewText[T tensor.Float](pkg string, d *Decoder) (*Text, error) {
	t := &Text{Package: pkg, decoder: d}
	_, t.float16 = any(T(0)).(tensor.Float16)
	for _, b := range d.Blocks {
		// The spare token is for taking back a cancelled step of generation.
		cache, err := swa.NewCache[T](swa.CacheConfig{KVHeads: b.Attention.KVHeads, Dim: b.Attention.HeadSize, Window: b.Attention.Window, Spare: 1})
		if err != nil {
			return nil, t.Named(err)
		}
		t.Caches = append(t.Caches, cache)
	}
	return t, nil
}

// Mix adds a block's keys and values to its cache, and attends.
func (t *Text) Mix(p *nn.Pass, block int, projections nn.Matrix) nn.Matrix {
	a := &t.decoder.Blocks[block].Attention
	q, k, v := a.Split(projections)
	out, opts := p.Scratch(q.Rows, q.Cols), swa.AttendOptions{Scale: a.Scale, Context: p.Context, Threads: p.Threads}
	if t.float16 {
		checkFloat16(p, block, k, v)
	}
	if t.Probe != nil && p.OK() {
		t.Probe(block, q.SplitHeads(a.Heads), k.SplitHeads(a.KVHeads), opts)
	}
	if p.OK() {
		p.Check(t.Caches[block].Attend(out.SplitHeads(a.Heads), q.SplitHeads(a.Heads), k.SplitHeads(a.KVHeads), v.SplitHeads(a.KVHeads), opts))
	}
	return out
}

// Cross attends to the source.
func (t *Text) Cross(p *nn.Pass, block int, q nn.Matrix) nn.Matrix {
	out := p.Scratch(q.Rows, q.Cols)
	t.Source.attend(p, block, t.decoder.Blocks[block].Attention.Heads, out, q)
	return out
}

// Len returns the number of tokens so far.
func (t *Text) Len() int { return len(t.ids) }

// Reset forgets the text.
func (t *Text) Reset() {
	for _, cache := range t.Caches {
		cache.Reset()
	}
	t.ids, t.lost = t.ids[:0], false
}

// Named puts the package's name before err, unless that is nil.
func (t *Text) Named(err error) error { return nn.Named(t.Package, err) }

// Reserve makes room in the caches for a text of the given length.
func (t *Text) Reserve(tokens int) error {
	err := nn.CheckLength(tokens, t.decoder.MaxTokens)
	for i := 0; i < len(t.Caches) && err == nil; i++ {
		err = t.Caches[i].Reserve(tokens)
	}
	return err
}

// Begin starts a pass that is to add ids to the text, and checks that they can be.
func (t *Text) Begin(ids []int, opts nn.Options) *nn.Pass {
	p := nn.Begin(opts)
	if t.lost {
		p.Check(errLost)
	}
	p.Check(nn.CheckIDs("token id", ids, t.decoder.VocabSize()))
	p.Check(nn.CheckLength(t.Len()+len(ids), t.decoder.MaxTokens))
	return p
}

// Read adds ids to the text chunk by chunk, and ends the pass. Unless visit is nil, it is shown the
// final states of each chunk, and the index in ids of its first token. If the pass fails, or a
// callback panics, Read takes back what it added.
func (t *Text) Read(p *nn.Pass, ids []int, visit func(first int, x nn.Matrix)) (err error) {
	defer func() { err = t.Named(t.takeBack(err)) }()
	start, mark := t.Len(), p.Mark()
	if p.OK() {
		p.Check(t.Reserve(start + len(ids)))
	}
	for first := 0; first < len(ids) && p.OK(); first += nn.BandRows {
		end := min(first+nn.BandRows, len(ids))
		t.chunk.Reset()
		t.chunk.Add(ids[first:end], start+first, start+len(ids))
		x := t.decoder.Forward(p, &t.chunk, t)
		if visit != nil && p.OK() {
			visit(first, x)
		}
		if end == len(ids) && p.OK() {
			t.ids, t.last = append(t.ids, ids...), append(t.last[:0], x.Row(x.Rows-1)...)
		}
		p.Release(mark)
	}
	return p.End()
}

// takeBack drops from the caches whatever is not part of the text, and adds to err if it cannot.
func (t *Text) takeBack(err error) error {
	for i := 0; i < len(t.Caches) && !t.lost; i++ {
		if extra := t.Caches[i].Len() - t.Len(); extra > 0 && t.Caches[i].Drop(extra) != nil {
			t.lost, err = true, fmt.Errorf("%w, and %w", err, errLost)
		}
	}
	return err
}

// Feed adds ids to the text.
func (t *Text) Feed(ids []int, opts nn.Options) error { return t.Read(t.Begin(ids, opts), ids, nil) }

// Logits adds ids to the text, and returns the logits of the token after each.
func (t *Text) Logits(ids []int, opts nn.Options) (nn.Matrix, error) {
	p := t.Begin(ids, opts)
	t.decoder.requireHead(p)
	logits := p.Result(len(ids), t.decoder.VocabSize())
	err := t.Read(p, ids, func(first int, x nn.Matrix) { t.decoder.Logits(p, logits.SliceRows(first, first+x.Rows), x) })
	if err != nil {
		return nn.Matrix{}, err
	}
	return logits, nil
}

// Score adds ids to the text, and returns the log-probability of each. A text's first token gets 0.
func (t *Text) Score(ids []int, opts nn.Options) ([]float32, error) {
	p, scores := t.Begin(ids, opts), make([]float32, len(ids))
	if t.decoder.requireHead(p) && t.Len() > 0 && len(ids) > 0 {
		t.decoder.Score(p, scores, t.lastState(), ids[:1])
	}
	err := t.Read(p, ids, func(first int, x nn.Matrix) {
		t.decoder.Score(p, scores[first+1:], x, ids[first+1:min(first+1+x.Rows, len(ids))])
	})
	if err != nil {
		return nil, err
	}
	return scores, nil
}

func (t *Text) lastState() nn.Matrix { return tensor.RowMajor(t.last, 1, len(t.last)) }

// Next returns the logits of the token after the text.
func (t *Text) Next(opts nn.Options) ([]float32, error) {
	p := t.Begin(nil, opts)
	logits := p.Result(1, t.decoder.VocabSize())
	t.next(p, logits)
	return nn.Finish(p, t.Package, logits.Data)
}

var errEmpty = errors.New("the text is empty; feed it a token first")

func (t *Text) next(p *nn.Pass, logits nn.Matrix) {
	if t.Len() == 0 {
		p.Check(errEmpty)
	}
	t.decoder.Logits(p, logits, t.lastState())
}

// Generate adds the likeliest token that the rules allow and yields it, again and again, until an error.
func (t *Text) Generate(opts nn.Options) iter.Seq2[int, error] {
	return func(yield func(int, error) bool) {
		for chosen, written := make([]int, 1), 0; ; written++ {
			p := t.Begin(chosen, opts)
			logits := p.Scratch(1, t.decoder.VocabSize())
			rules := &t.decoder.Rules
			p.Check(rules.Unsupported)
			if t.next(p, logits); p.OK() {
				var err error
				rules.Apply(logits.Data, t.ids, written, t.decoder.MaxTokens-(t.Len()-written))
				chosen[0], err = softmax.Sample(logits.Data, t.ids, nil, softmax.Sampling{RepetitionPenalty: rules.RepetitionPenalty})
				p.Check(err)
			}
			if err := t.Read(p, chosen, nil); !yield(chosen[0], err) || err != nil {
				return
			}
		}
	}
}
