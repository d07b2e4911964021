package decoder

import (
	"cmp"
	"math"
	"slices"

	"github.com/heed/heed/softmax"
)

// Rules are what a model's generation settings say about which token may come next.
type Rules struct {
	// ShortLength, if not 0, is the length past which a text has other positions, and is read again.
	ShortLength int

	End         []int    // tokens that end a text
	Stop        []string // strings that do
	Start       int      // the token that a translation begins with
	Biases      []Bias
	BannedFirst []int // tokens that must not be the first that the model chooses
	ForcedFirst []int // if any, the only tokens that may follow a text of one
	ForcedLast  []int // if any, the only tokens that a reply of the greatest length may end in
	NoRepeat    int   // if not 0, no run of so many tokens may occur twice

	RepetitionPenalty float32
	Sampling          softmax.Sampling // that the model recommends

	MinLength, MinNew int // of a text, and of its new part, before it may end
	MaxLength, MaxNew int // or 0

	Beams         int // or 0
	LengthPenalty float64
	Renormalize   bool // a beam's probabilities add up to one again after the rules
	Stopping      Stopping

	Unsupported error // keeps the model from generating, but from nothing else
}

// A Bias is added to the score of a token that would complete its run.
type Bias struct {
	Run []int
	By  float32
}

// Ban returns the bias that keeps a run from being completed.
func Ban(run ...int) Bias { return Bias{run, banned} }

// Stopping says when a beam search ends, once it has finished as many texts as it has beams.
type Stopping int

// The values of early_stopping.
const (
	StopLikely Stopping = iota // when no beam would do better if it ended now
	StopEarly                  // at once
	StopNever                  // when no beam can do better
)

var banned = float32(math.Inf(-1))

// Limit returns the most tokens that may follow a prompt, in a model of so many positions. The caller's
// limit, unless it is 0, takes the place of the rules'.
func (r *Rules) Limit(maxNew, prompt, positions int) int {
	return min(cmp.Or(maxNew, r.MaxNew, max(r.MaxLength-prompt, 0), positions), positions-prompt)
}

// Apply changes the scores of the token after a text, of which the model has written the last few of up to
// limit tokens. It leaves the repetition penalty to the caller.
func (r *Rules) Apply(scores []float32, text []int, written, limit int) {
	ban := func(ids ...int) {
		for _, id := range ids {
			if 0 <= id && id < len(scores) {
				scores[id] = banned
			}
		}
	}
	for _, bias := range r.Biases {
		last := len(bias.Run) - 1
		if id := bias.Run[last]; 0 <= id && id < len(scores) && last <= len(text) && slices.Equal(bias.Run[:last], text[len(text)-last:]) {
			scores[id] += bias.By
		}
	}
	for start, n := 0, r.NoRepeat-1; n >= 0 && start+n < len(text); start++ {
		if slices.Equal(text[start:start+n], text[len(text)-n:]) {
			ban(text[start+n])
		}
	}
	if len(text) < r.MinLength || written < r.MinNew {
		ban(r.End...)
	}
	chosen := written
	if len(text)-written == 1 && len(r.ForcedFirst) > 0 {
		chosen--
	}
	switch {
	case written+1 == limit && len(r.ForcedLast) > 0:
		force(scores, r.ForcedLast)
	case chosen < 0:
		force(scores, r.ForcedFirst)
	case chosen == 0:
		ban(r.BannedFirst...)
	}
}

// force gives the ids a score of 0, and bans the rest.
func force(scores []float32, ids []int) {
	for i := range scores {
		if scores[i] = banned; slices.Contains(ids, i) {
			scores[i] = 0
		}
	}
}
