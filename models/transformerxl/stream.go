package transformerxl

import (
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/internal/xl"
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
type Stream struct{ stream xl.Stream }

// NewStream returns an empty text.
func (m *Model) NewStream(cfg StreamConfig) (*Stream, error) {
	stream, err := m.model.NewStream(xl.Lengths(cfg))
	if err != nil {
		return nil, err
	}
	return &Stream{*stream}, nil
}

// Config returns the lengths in use.
func (s *Stream) Config() StreamConfig { return StreamConfig(s.stream.Config()) }

// Len returns the number of tokens read so far.
func (s *Stream) Len() int64 { return s.stream.Len() }

// Reset forgets the text, and keeps the buffers for the next.
func (s *Stream) Reset() { s.stream.Reset() }

// Memory returns, for each layer, its inputs for the tokens that the next segment will attend to.
// They must not be changed, and last until the stream reads again.
func (s *Stream) Memory() []tensor.Matrix[float32] { return s.stream.Memory() }

// Segment reads ids as one segment, whatever their number, and returns their final states, from
// which [Model.LogProbs] predicts. A call that fails or is cancelled leaves the stream as it was.
func (s *Stream) Segment(ids []int, opts Options) (tensor.Matrix[float32], error) {
	return s.stream.Segment(ids, nn.Options(opts))
}

// Score reads ids in segments of SegmentLength, and returns the natural logarithm of each token's
// probability. The first token of a text is taken as given, and gets 0. To score a text in parts as
// if in one call, make each part but the last a multiple of SegmentLength.
//
// A call that is cancelled has read some whole segments, as [Stream.Len] tells.
func (s *Stream) Score(ids []int, opts Options) ([]float32, error) {
	return s.stream.Score(ids, nn.Options(opts))
}
