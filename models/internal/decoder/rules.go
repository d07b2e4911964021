package decoder

import (
	"math"
	"slices"
)

// Rules are what a model's generation settings say about which token may come next.
type Rules struct {
	End         []int   // tokens that end a text
	Start       int     // the token that a translation begins with
	Banned      [][]int // runs of tokens that must not be completed
	BannedFirst []int   // tokens that must not be the first new one
	ForcedFirst []int   // if any, the only tokens that may follow a text of one
	ForcedLast  []int   // if any, the only tokens that a beam of the greatest length may end in
	NoRepeat    int     // if not 0, no run of so many tokens may occur twice

	MinLength, MinNew int // of a text, and of its new part, before it may end

	Renormalize bool // a beam's probabilities add up to one again after the bans
	Stopping    Stopping
}

// Stopping says when a beam search ends, once it has finished as many texts as it has beams.
type Stopping int

// The values of early_stopping.
const (
	StopLikely Stopping = iota // when no beam would do better if it ended now
	StopEarly                  // at once
	StopNever                  // when no beam can do better
)

var banned = float32(math.Inf(-1))

// Ban lowers to −∞ the scores of the tokens that may not follow a text, of which the model has written the last few.
func (r *Rules) Ban(scores []float32, text []int, written int) {
	ban := func(ids ...int) {
		for _, id := range ids {
			if 0 <= id && id < len(scores) {
				scores[id] = banned
			}
		}
	}
	for _, run := range r.Banned {
		if last := len(run) - 1; last <= len(text) && slices.Equal(run[:last], text[len(text)-last:]) {
			ban(run[last])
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
	if len(text) == 1 {
		Force(scores, r.ForcedFirst)
	}
	if written == 0 {
		ban(r.BannedFirst...)
	}
}

// Force gives the ids a score of 0 and bans the rest, unless there are none.
func Force(scores []float32, ids []int) {
	for i := 0; i < len(scores) && len(ids) > 0; i++ {
		if scores[i] = banned; slices.Contains(ids, i) {
			scores[i] = 0
		}
	}
}
