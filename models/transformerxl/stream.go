package transformerxl

import (
	"cmp"
	"fmt"

	"github.com/heed/heed/models/internal/family"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/internal/state"
	"github.com/heed/heed/tensor"
)

// StreamConfig describes how a text is read. The zero value is as the checkpoint says.
type StreamConfig struct {
	// SegmentLength is how many tokens [Stream.Score] takes at a time. Left at zero, it is tgt_len.
	SegmentLength int
	// MemoryLength is how many earlier tokens a segment attends to. Left at zero, it is mem_len.
	// The paper evaluates with a longer memory than it trains with.
	MemoryLength int
}

// A Stream is one text of any length, of which it holds only the memory. It serves one goroutine at a time.
type Stream struct {
	net     *family.Model
	cfg     StreamConfig
	states  state.Stream
	length  int
	last    []float32 // the final state of the last token
	segment nn.Batch
}

// NewStream returns an empty text.
func (m *Model) NewStream(cfg StreamConfig) (*Stream, error) {
	if min(cfg.SegmentLength, cfg.MemoryLength) < 0 || max(cfg.SegmentLength, cfg.MemoryLength) > family.MaxSize {
		return nil, fmt.Errorf("transformerxl: the segment length is %d and the memory length %d, but each must be from 0 (for the checkpoint's) to %d",
			cfg.SegmentLength, cfg.MemoryLength, family.MaxSize)
	}
	states, err := m.net().NewStream(&state.Store{MemoryLength: cfg.MemoryLength})
	if err != nil {
		return nil, nn.Named("transformerxl", err)
	}
	cfg = StreamConfig{cmp.Or(cfg.SegmentLength, m.net().SegmentLength), states[0].(*state.Memory).Length}
	return &Stream{net: m.net(), cfg: cfg, states: states}, nil
}

// Config returns the lengths in use.
func (s *Stream) Config() StreamConfig { return s.cfg }

// Len returns the number of tokens read so far.
func (s *Stream) Len() int64 { return int64(s.length) }

// Reset forgets the text, and keeps the buffers for the next.
func (s *Stream) Reset() { s.length = s.states.Truncate(0) }

// Memory returns, for each layer, its inputs for the tokens that the next segment will attend to.
// They must not be changed, and last until the stream reads again.
func (s *Stream) Memory() []tensor.Matrix[float32] {
	memory := make([]nn.Matrix, len(s.states))
	for i, own := range s.states {
		memory[i] = own.(*state.Memory).Remembered()
	}
	return memory
}

// Segment reads ids as one segment, whatever their number, and returns their final states, from
// which [Model.LogProbs] predicts. A call that fails or is cancelled leaves the stream as it was.
func (s *Stream) Segment(ids []int, opts Options) (tensor.Matrix[float32], error) {
	p := s.begin(ids, opts)
	out := p.Result(len(ids), s.net.Width())
	if len(ids) > 0 {
		s.read(p, ids, func(x nn.Matrix) { p.Copy(out, x) })
	}
	return nn.Finish(p, "transformerxl", out)
}

// Score reads ids in segments of SegmentLength, and returns the natural logarithm of each token's
// probability. The first token of a text is taken as given, and gets 0. To score a text in parts as
// if in one call, make each part but the last a multiple of SegmentLength.
//
// A call that is cancelled has read some whole segments, as [Stream.Len] tells.
func (s *Stream) Score(ids []int, opts Options) ([]float32, error) {
	p, scores := s.begin(ids, opts), make([]float32, len(ids))
	for first := 0; first < len(ids) && p.OK(); first += s.cfg.SegmentLength {
		end := min(first+s.cfg.SegmentLength, len(ids))
		s.read(p, ids[first:end], func(x nn.Matrix) {
			// Row i predicts the segment's token i, so row 0 comes from the segment before.
			states, given := p.Scratch(x.Rows, x.Cols), 0
			if copy(states.Row(0), s.last); s.length == 0 {
				given = 1
			}
			p.Copy(states.SliceRows(1, x.Rows), x.SliceRows(0, x.Rows-1))
			s.net.Heads[nn.NextToken].Score(p, scores[first+given:end], states.SliceRows(given, x.Rows), ids[first+given:end])
		})
	}
	return nn.Finish(p, "transformerxl", scores)
}

func (s *Stream) begin(ids []int, opts Options) *nn.Pass {
	p := nn.Begin(opts)
	p.Check(nn.CheckIDs("token id", ids, s.net.VocabSize()))
	return p
}

// read shows use the final states of a segment. If the pass fails or panics, the memory stays as it was.
func (s *Stream) read(p *nn.Pass, ids []int, use func(x nn.Matrix)) {
	defer p.Release(p.Mark())
	defer func() { s.states.Truncate(s.length) }()
	s.segment.Reset()
	s.segment.Add(ids, 0, len(ids))
	s.segment.Streams = append(s.segment.Streams, s.states)
	x := s.net.Read(p, &s.segment)
	if p.OK() {
		use(x)
	}
	if p.OK() {
		s.length, s.last = s.length+x.Rows, append(s.last[:0], x.Row(x.Rows-1)...)
	}
}
