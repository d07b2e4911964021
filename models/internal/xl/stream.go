package xl

import (
	"cmp"
	"fmt"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/family"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/rope"
	"github.com/heed/heed/tensor"
)

// Lengths are those of a segment and of the memory. At zero, they are the checkpoint's.
type Lengths struct{ SegmentLength, MemoryLength int }

// A Stream is one text of any length, of which it holds only the memory. It serves one goroutine at a time.
type Stream struct {
	model  *Model
	cfg    Lengths
	window kernels.Window

	layers     []layerMemory
	start, end int       // the rows of each layer that are its memory
	last       []float32 // the final state of the last token
	length     int64
}

// A layerMemory keeps, beside the paper's memory, all that would be computed from it again and again.
type layerMemory struct {
	inputs, kv nn.Matrix // a row for each token, with room for more
	distances  nn.Matrix // projected, with the farthest first
}

// NewStream returns an empty text.
func (m *Model) NewStream(cfg Lengths) (*Stream, error) {
	if min(cfg.SegmentLength, cfg.MemoryLength) < 0 || max(cfg.SegmentLength, cfg.MemoryLength) > family.MaxSize {
		return nil, fmt.Errorf("transformerxl: the segment length is %d and the memory length %d, but each must be from 0 (for the checkpoint's) to %d",
			cfg.SegmentLength, cfg.MemoryLength, family.MaxSize)
	}
	cfg = Lengths{cmp.Or(cfg.SegmentLength, m.trained.SegmentLength), cmp.Or(cfg.MemoryLength, m.trained.MemoryLength)}
	s := &Stream{model: m, cfg: cfg, layers: make([]layerMemory, len(m.blocks))}
	if m.sameLength {
		s.window = kernels.Last(cfg.MemoryLength)
	}
	return s, nil
}

// Config returns the lengths in use.
func (s *Stream) Config() Lengths { return s.cfg }

// Len returns the number of tokens read so far.
func (s *Stream) Len() int64 { return s.length }

// Reset forgets the text, and keeps the buffers for the next.
func (s *Stream) Reset() { s.start, s.end, s.length = 0, 0, 0 }

// Memory returns each layer's inputs for the tokens that the next segment will attend to.
func (s *Stream) Memory() []tensor.Matrix[float32] {
	memory := make([]nn.Matrix, len(s.layers))
	for i := range memory {
		memory[i] = s.layers[i].inputs.SliceRows(s.start, s.end)
	}
	return memory
}

// Segment reads ids as one segment, and returns their final states.
func (s *Stream) Segment(ids []int, opts nn.Options) (tensor.Matrix[float32], error) {
	p := s.begin(ids, opts)
	x := p.Result(len(ids), s.model.width)
	if len(ids) > 0 && p.OK() {
		s.makeRoom(p, len(ids))
		s.forward(p, x, ids)
		s.remember(p, x)
	}
	return nn.Finish(p, "transformerxl", x)
}

// Score reads ids in segments, and returns the log-probability of each.
func (s *Stream) Score(ids []int, opts nn.Options) ([]float32, error) {
	p, scores, width := s.begin(ids, opts), make([]float32, len(ids)), s.model.width
	for first := 0; first < len(ids) && p.OK(); first += s.cfg.SegmentLength {
		mark, end := p.Mark(), min(first+s.cfg.SegmentLength, len(ids))
		// Row i predicts the segment's token i, so row 0 comes from the segment before.
		states, given := p.Scratch(1+end-first, width), 0
		x := states.SliceRows(1, states.Rows)
		if copy(states.Row(0), s.last); s.length == 0 {
			given = 1
		}
		s.makeRoom(p, end-first)
		s.forward(p, x, ids[first:end])
		s.model.vocabulary.score(p, scores[first+given:end], states.SliceRows(given, end-first), ids[first+given:end], 0)
		p.RequireFinite(tensor.RowMajor(scores[first:end], 1, end-first), "the output layer")
		s.remember(p, x)
		p.Release(mark)
	}
	return nn.Finish(p, "transformerxl", scores)
}

func (s *Stream) begin(ids []int, opts nn.Options) *nn.Pass {
	p := nn.Begin(opts)
	p.Check(nn.CheckIDs("token id", ids, s.model.VocabSize()))
	return p
}

// remember moves the memory on over the segment whose final states are x, unless the pass has failed.
func (s *Stream) remember(p *nn.Pass, x nn.Matrix) {
	if p.OK() {
		s.end, s.length = s.end+x.Rows, s.length+int64(x.Rows)
		s.start = max(s.start, s.end-s.cfg.MemoryLength)
		s.last = append(s.last[:0], x.Row(x.Rows-1)...)
	}
}

// makeRoom prepares for a segment. The buffers hold twice what is needed, so the memory is moved
// back to their start only now and then.
func (s *Stream) makeRoom(p *nn.Pass, tokens int) {
	defer p.Release(p.Mark())
	m, held := s.model, s.end-s.start
	if keys := held + tokens; keys > s.layers[0].distances.Rows && p.OK() {
		s.projectDistances(p, min(max(keys, 2*held), s.cfg.MemoryLength+tokens), p.Result)
	}
	if s.end+tokens <= s.layers[0].inputs.Rows {
		return
	}
	moved := s.layers
	if rows := 2*held + tokens; rows > s.layers[0].inputs.Rows {
		moved = make([]layerMemory, len(s.layers))
		for i := range moved {
			moved[i] = layerMemory{p.Result(rows, m.width), p.Result(rows, 2*m.heads*m.headSize), s.layers[i].distances}
		}
	}
	if p.OK() {
		for i, from := range s.layers {
			copy(moved[i].inputs.Data, from.inputs.Data[s.start*from.inputs.Stride:s.end*from.inputs.Stride])
			copy(moved[i].kv.Data, from.kv.Data[s.start*from.kv.Stride:s.end*from.kv.Stride])
		}
		s.layers, s.start, s.end = moved, 0, held
	}
}

// projectDistances gives each layer its own view of the distances below count.
func (s *Stream) projectDistances(p *nn.Pass, count int, allocate func(rows, cols int) nn.Matrix) {
	m, distances := s.model, make([]int, count)
	for row := range distances {
		distances[row] = min(count-1-row, m.farthest)
	}
	sinusoids, projected := p.Scratch(count, m.width), make([]nn.Matrix, len(m.blocks))
	p.Check(m.sinusoids.Sinusoid(sinusoids, rope.Options{Positions: distances, Threads: p.Threads}))
	p.Dropout(sinusoids, nn.AtEmbeddings)
	for i, b := range m.blocks {
		projected[i] = allocate(count, b.distances.Outputs())
		p.Linear(projected[i], sinusoids, b.distances)
	}
	if p.OK() {
		for i := range s.layers {
			s.layers[i].distances = projected[i]
		}
	}
}
