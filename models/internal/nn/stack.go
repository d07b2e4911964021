package nn

import (
	"cmp"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/rope"
)

// A Stack describes the layers of an encoder or a decoder. What a family lacks is left at zero.
type Stack struct {
	Words            *kernels.Weights
	WordScale        float32
	Types, Positions *kernels.Weights
	Sinusoids        *rope.Table
	EmbeddingNorm    Norm
	Blocks           []Block
	FinalNorm        Norm
	MaxTokens        int
}

// A Block is one layer.
type Block struct {
	Attention   Attention
	Cross       *CrossAttention
	FeedForward FeedForward
	Parallel    bool // the feed-forward layer reads what the attention reads
}

// Attention is a layer's mixing of tokens.
type Attention struct {
	Heads, KVHeads, HeadSize int
	Projections, Output      Linear // the projections are q, k and v side by side, or PoNet's five
	QueryNorm, KeyNorm       Norm
	Rope                     *rope.Table
	Window                   int     // how many keys a query sees on a side, counting its own
	Scale                    float32 // of the scores; 0 means 1/√HeadSize
	Norms
}

// CrossAttention is attention to the output of an encoder.
type CrossAttention struct {
	Query, KeyValue, Output Linear
	Norms
}

// Split returns the queries, keys and values among the projections.
func (a *Attention) Split(projections Matrix) (q, k, v Matrix) {
	qEnd, kEnd := a.Heads*a.HeadSize, (a.Heads+a.KVHeads)*a.HeadSize
	return projections.SliceCols(0, qEnd), projections.SliceCols(qEnd, kEnd), projections.SliceCols(kEnd, projections.Cols)
}

// Width returns the size of a token's hidden state.
func (s *Stack) Width() int { return s.Words.Cols() }

// VocabSize returns the number of token ids that the stack reads.
func (s *Stack) VocabSize() int { return s.Words.Rows() }

// Tokens are those of one or more texts, end to end, that go through the layers together.
type Tokens struct {
	IDs, Positions []int
	Types          []int // only if the stack has them
	Bounds         []int // text i has the rows from Bounds[i] up to Bounds[i+1]
	Lengths        []int // of each whole text, by which some RoPE scalings choose their frequencies
	// Wanted, if not nil, lists the only rows whose last states an encoder returns. The last layer
	// leaves out the others once it has mixed them.
	Wanted []int
}

// Reset empties t, and keeps its memory.
func (t *Tokens) Reset() {
	*t = Tokens{t.IDs[:0], t.Positions[:0], t.Types[:0], append(t.Bounds[:0], 0), t.Lengths[:0], nil}
}

// Add appends tokens of a text of the given length, from position start on.
func (t *Tokens) Add(ids []int, start, length int) {
	for i := range ids {
		t.Positions = append(t.Positions, start+i)
	}
	t.IDs, t.Lengths = append(t.IDs, ids...), append(t.Lengths, length)
	t.Bounds = append(t.Bounds, len(t.IDs))
}

// Rows returns the rows of x that belong to text i.
func (t *Tokens) Rows(x Matrix, i int) Matrix { return x.SliceRows(t.Bounds[i], t.Bounds[i+1]) }

// A Mixer lets tokens see each other. It is what sets encoders, decoders and PoNet apart.
type Mixer interface {
	// Mix returns the attention of a block, or what takes its place, given its projections.
	Mix(p *Pass, block int, projections Matrix) Matrix
}

// A CrossMixer also lets them see an encoder's output.
type CrossMixer interface {
	Mixer
	Cross(p *Pass, block int, queries Matrix) Matrix
}

// Forward returns the last hidden states of the tokens, in a Scratch buffer.
func (s *Stack) Forward(p *Pass, t *Tokens, mixer Mixer) Matrix {
	x := s.embed(p, t)
	for i := 0; i < len(s.Blocks) && p.OK(); i++ {
		p.Show(i, x)
		all, narrows := x, t.Wanted != nil && i == len(s.Blocks)-1
		if narrows {
			x = p.Running(len(t.Wanted), all.Cols)
			p.Copy(x, p.Gather(all, t.Wanted))
		}
		b, mark := &s.Blocks[i], p.Mark()

		a := &b.Attention
		input := p.Normed(all, a.Before)
		inner := p.Mark()
		mixed := mixer.Mix(p, i, a.project(p, input, t))
		if narrows {
			mixed = p.Gather(mixed, t.Wanted)
		}
		p.AddResult(x, mixed, a.Output, a.Result, AtAttention)
		p.Norm(x, a.After)
		p.Release(inner)

		if c := b.Cross; c != nil {
			p.AddResult(x, mixer.(CrossMixer).Cross(p, i, p.Project(p.Normed(x, c.Before), c.Query)), c.Output, c.Result, AtAttention)
			p.Norm(x, c.After)
		}

		if !b.Parallel {
			p.Release(mark)
			input = p.Normed(x, b.FeedForward.Before)
		}
		p.AddFeedForward(x, input, &b.FeedForward)
		p.Norm(x, b.FeedForward.After)
		p.RequireFiniteLayer(x, i)
		p.Release(mark)
	}
	if s.FinalNorm.Present() {
		p.Norm(x, s.FinalNorm)
		p.RequireFinite(x, "the final norm")
	}
	p.Show(len(s.Blocks), x)
	return x
}

func (s *Stack) embed(p *Pass, t *Tokens) Matrix {
	x := p.Running(len(t.IDs), s.Width())
	defer p.Release(p.Mark())
	p.Embed(x, s.Words, t.IDs)
	p.Scale(x, cmp.Or(s.WordScale, 1))
	if s.Types != nil {
		p.AddEmbedding(x, s.Types, t.Types)
	}
	if s.Positions != nil {
		p.AddEmbedding(x, s.Positions, t.Positions)
	}
	if s.Sinusoids != nil {
		if positions := p.Scratch(x.Rows, x.Cols); p.OK() {
			p.Check(s.Sinusoids.Sinusoid(positions, rope.Options{Positions: t.Positions, Threads: p.Threads}))
			p.Add(x, positions)
		}
	}
	p.Norm(x, s.EmbeddingNorm)
	p.Dropout(x, AtEmbeddings)
	p.RequireFinite(x, "the embeddings")
	return x
}

// project returns the projections of x, with their norms and rotary positions.
func (a *Attention) project(p *Pass, x Matrix, t *Tokens) Matrix {
	projections := p.Project(x, a.Projections)
	q, k, _ := a.Split(projections)
	p.Norm(q, a.QueryNorm)
	p.Norm(k, a.KeyNorm)
	for i := 0; a.Rope != nil && i < len(t.Lengths) && p.OK(); i++ {
		qk := t.Rows(projections, i).SliceCols(0, q.Cols+k.Cols)
		p.rotate(qk, a.Heads+a.KVHeads, a.Rope, rope.Options{Start: t.Positions[t.Bounds[i]], Length: t.Lengths[i]})
	}
	return projections
}
