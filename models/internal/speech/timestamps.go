package speech

import (
	"math"
	"slices"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/nn"
)

// A Segment is the tokens between two timestamps, which count samples from the start of the window.
type Segment struct {
	Start, End int
	IDs        []int
}

func (m *Model) isTimestamp(id int) bool { return id > m.NoTimestamps }

// words returns the ids that are text. The special ones come after the end token.
func (l *Listener) words(ids []int) []int {
	return slices.DeleteFunc(slices.Clone(ids), func(id int) bool { return id >= l.Rules.End[0] })
}

func ban(scores []float32) {
	if len(scores) > 0 {
		scores[0] = float32(math.Inf(-1))
	}
	for filled := 1; filled < len(scores); filled *= 2 {
		copy(scores[filled:], scores[:filled])
	}
}

// pairTimestamps bans the tokens that would not keep all text between two timestamps, in order.
func (l *Listener) pairTimestamps(p *nn.Pass, scores []float32, written []int) {
	first, n := l.NoTimestamps+1, len(written)
	text, times := scores[:first], scores[first:]
	ban(text[l.NoTimestamps:])
	if n == 0 {
		ban(text)
		ban(times[min(l.LatestStart+1, len(times)):])
		return
	}
	latest := slices.Max(written) - first
	switch {
	case !l.isTimestamp(written[n-1]):
		ban(times[:max(latest+1, 0)])
	case n == 1 || l.isTimestamp(written[n-2]): // it has opened a segment
		ban(times)
		return
	default:
		ban(text[:l.Rules.End[0]])
		ban(times[:latest])
	}
	// Neighbouring times share their probability, so they compete with a word together.
	best, err := kernels.Argmax(text, p.Kernel())
	if p.Check(err); err == nil && logSumExp(p, times) > text[best] {
		ban(text)
	}
}

// split cuts the tokens of a window of so many samples into segments. If the model has opened one after
// the last that it closed, that is cut off by the window's end, and the next window is to hear it again.
func (l *Listener) split(ids []int, samples int) (segments []Segment, used int) {
	at := func(id int) int { return min((id-l.NoTimestamps-1)*Tick, samples) }
	opened := 0
	for i := 1; i < len(ids); i++ {
		if l.isTimestamp(ids[i]) && i > opened {
			segments, opened = append(segments, Segment{at(ids[opened]), at(ids[i]), l.words(ids[opened:i])}), i+1
		}
	}
	switch used = samples; {
	case opened >= len(ids):
	case segments != nil:
		used = max(segments[len(segments)-1].End, min(Tick, samples))
	default:
		segments = []Segment{{at(ids[0]), samples, l.words(ids)}}
	}
	// What begins after the recording has ended is made up.
	return slices.DeleteFunc(segments, func(s Segment) bool { return s.Start >= samples || len(s.IDs) == 0 }), used
}
