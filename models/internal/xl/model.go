// Package xl is Transformer-XL. Package transformerxl is its public face, and documents each method.
package xl

import (
	"fmt"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/rope"
	"github.com/heed/heed/tensor"
)

// A Model is made by [Read].
type Model struct {
	vocabulary vocabulary
	blocks     []block
	sinusoids  *rope.Table

	contentBias, positionBias []float32 // the paper's u and v
	width, heads, headSize    int
	preNorm                   bool
	sameLength                bool // each query sees as many keys as the memory is long
	farthest                  int  // distances beyond it count as this one
	trained                   Lengths
}

type block struct {
	qkv, distances, output         nn.Linear
	feedForward                    nn.FeedForward
	attentionNorm, feedForwardNorm nn.Norm
}

// Width returns the size of a token's hidden state.
func (m *Model) Width() int { return m.width }

// VocabSize returns the number of token ids.
func (m *Model) VocabSize() int { return m.vocabulary.size() }

// LogProbs predicts from final states.
func (m *Model) LogProbs(states tensor.Matrix[float32], opts nn.Options) (tensor.Matrix[float32], error) {
	p := nn.Begin(opts)
	if p.Check(states.Err()); states.Cols != m.width {
		p.Check(fmt.Errorf("states has %d columns, but the model's width is %d", states.Cols, m.width))
	}
	out := p.Result(states.Rows, m.VocabSize())
	m.vocabulary.logProbs(p, out, states)
	p.RequireFinite(out, "the output layer")
	return nn.Finish(p, "transformerxl", out)
}

// forward writes the final states of one segment to x, and its rows just past the end of the memory,
// where there must be room.
func (s *Stream) forward(p *nn.Pass, x nn.Matrix, ids []int) {
	defer p.Release(p.Mark())
	m, inner := s.model, s.model.heads*s.model.headSize
	// sublayer puts the norm before or after a step that adds to x.
	sublayer := func(norm nn.Norm, step func(input nn.Matrix)) {
		defer p.Release(p.Mark())
		if m.preNorm {
			step(p.Normed(x, norm))
		} else {
			step(x)
			p.Norm(x, norm)
		}
	}

	m.vocabulary.embed(p, x, ids)
	p.Dropout(x, nn.AtEmbeddings)
	p.Show(0, x)
	for i, b := range m.blocks {
		memory, end := &s.layers[i], s.end+len(ids)
		p.Copy(memory.inputs.SliceRows(s.end, end), x)
		sublayer(b.attentionNorm, func(input nn.Matrix) {
			qkv, attended := p.Project(input, b.qkv), p.Scratch(len(ids), inner)
			p.Copy(memory.kv.SliceRows(s.end, end), qkv.SliceCols(inner, 3*inner))
			kv := memory.kv.SliceRows(s.start, end)
			q, k, v := nn.Columns(qkv, 0, inner), nn.Columns(kv, 0, inner), nn.Columns(kv, 1, inner)
			p.Attention(attended, q, k, v, m.heads, m.heads, kernels.AttentionOptions{
				Causal: true, Window: s.window,
				Relative: kernels.Relative{Distances: memory.distances.SplitHeads(m.heads), ContentBias: m.contentBias, PositionBias: m.positionBias},
			})
			p.AddResult(x, attended, b.output, nn.Norm{}, nn.AtAttention)
		})
		sublayer(b.feedForwardNorm, func(input nn.Matrix) { p.AddFeedForward(x, input, &b.feedForward) })
		p.RequireFiniteLayer(x, i)
		p.Show(i+1, x)
	}
}
