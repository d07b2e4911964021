package xl

import (
	"slices"

	"github.com/heed/heed/models/internal/nn"
)

// SegmentLength returns the checkpoint's tgt_len.
func (m *Model) SegmentLength() int { return m.trained.SegmentLength }

// Layers returns their number.
func (m *Model) Layers() int { return len(m.blocks) }

// Loss reads a segment after a memory, which is each layer's inputs for the same tokens, one after the
// other. It returns weight times the summed cross-entropy against the labels, and the next memory.
func (m *Model) Loss(p *nn.Pass, memory []float32, ids, labels []int, weight float64) (loss float64, next []float32) {
	defer p.Release(p.Mark())
	s, _ := m.NewStream(Lengths{}) // the checkpoint's lengths are valid
	s.recall(p, memory, len(ids))
	x, scores := p.Running(len(ids), m.width), make([]float32, len(ids))
	s.forward(p, x, ids)
	p.Dropout(x, nn.AtEmbeddings)
	m.vocabulary.score(p, scores, x, labels, float32(weight))
	for _, score := range scores {
		loss -= float64(score)
	}
	if s.remember(p, x); p.OK() {
		for _, inputs := range s.Memory() {
			next = append(next, inputs.Data[:inputs.Rows*m.width]...)
		}
	}
	return weight * loss, slices.Clip(next)
}

// recall makes the keys, values and distances again, since the weights have changed. The memory is
// only copied, so it gets no gradient, though the weights that read it do.
func (s *Stream) recall(p *nn.Pass, memory []float32, tokens int) {
	m, inner := s.model, s.model.heads*s.model.headSize
	s.end = len(memory) / len(m.blocks) / m.width
	for i, b := range m.blocks {
		own, held := &s.layers[i], p.Scratch(s.end, m.width)
		own.inputs, own.kv = p.Result(s.end+tokens, m.width), p.Scratch(s.end+tokens, 2*inner)
		copy(held.Data, memory[i*s.end*m.width:])
		copy(own.inputs.Data, held.Data)
		if m.preNorm {
			held = p.Normed(held, b.attentionNorm)
		}
		p.Copy(own.kv.SliceRows(0, s.end), p.Project(held, b.qkv).SliceCols(inner, 3*inner))
	}
	s.projectDistances(p, s.end+tokens, p.Scratch)
}
