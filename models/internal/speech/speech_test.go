package speech

import (
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/models/internal/decoder"
	"github.com/heed/heed/models/internal/nn"
)

func TestRepeatedSpeechIsNoLoop(t *testing.T) {
	const sentence, end, firstTime, positions = 0, 1, 3, 100
	l := Listener{Model: &Model{NoTimestamps: firstTime - 1}, Decoder: new(nn.Model), Rules: &decoder.Rules{End: []int{end}}}
	l.Decoder.MaxTokens = positions
	l.Text = func(ids []int) string { return strings.Repeat("Please hold the line. ", len(ids)) }
	segments := func(count, sentences int) (ids []int) {
		for i := range count {
			ids = slices.Concat(ids, []int{firstTime + i}, slices.Repeat([]int{sentence}, sentences), []int{firstTime + i + 1})
		}
		return ids
	}
	for _, c := range []struct {
		count, sentences int
		looped           bool
	}{{0, 0, false}, {7, 1, false}, {1, 7, true}, {positions / 3, 1, true}} {
		if l.looped(segments(c.count, c.sentences), 1) != c.looped {
			t.Errorf("%d segments of %d sentences: looped is %v", c.count, c.sentences, !c.looped)
		}
	}
}
