package softmax

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/driver/reduce"
	driver "github.com/heed/heed/internal/driver/softmax"
)

// Sampling says how [Sample] chooses. The zero value takes the likeliest token.
// The settings apply in the order of the fields, as in transformers, and those left at zero do nothing.
type Sampling struct {
	// RepetitionPenalty divides the positive logits of tokens in the history, and multiplies the
	// negative ones, once however often they occur.
	RepetitionPenalty float32
	// Temperature divides the logits. Left at zero, it is 1 if TopK, TopP or MinP is set; otherwise
	// the first of the largest logits wins, and no number is drawn.
	Temperature float32
	// TopK keeps so many of the likeliest tokens, and those that tie with the last of them.
	TopK int
	// TopP keeps the fewest of the likeliest tokens that have this share of the probability left.
	TopP float32
	// MinP drops the tokens that have less than this share of the likeliest one's probability.
	MinP float32
	// Threads is the most goroutines to use: 0 means GOMAXPROCS, and 1 only the caller's. It changes no draw.
	Threads int
}

// Err returns what [Sample] would say of settings that are out of range, or nil.
func (s Sampling) Err() error {
	within := func(name string, value, most float32, want string) error {
		if !(0 <= value && value <= most) {
			return fmt.Errorf("option %s is %v, but must be %s", name, value, want)
		}
		return nil
	}
	return check.Named("sample",
		within("RepetitionPenalty", s.RepetitionPenalty, math.MaxFloat32, "finite, and 0 (for none) or more"),
		within("Temperature", s.Temperature, math.MaxFloat32, "finite, and 0 or more"),
		within("TopK", float32(s.TopK), math.MaxFloat32, "0 (for all) or more"),
		within("TopP", s.TopP, 1, "from 0 to 1"),
		within("MinP", s.MinP, 1, "from 0 to 1"),
		check.Threads(s.Threads))
}

// Sample draws an index from the softmax of the logits, which it leaves as they are. history lists the
// tokens so far, for the penalty. The same random numbers give the same token with AVX-512, AVX2 and NEON.
//
// A logit of −∞ bans its token. It is an error if all are, or if one is NaN or +∞.
func Sample(logits []float32, history []int, random rand.Source, s Sampling) (token int, err error) {
	if err := s.Err(); err != nil {
		return 0, err
	}
	if s.Temperature == 0 && (s.TopK > 0 || s.TopP > 0 || s.MinP > 0) {
		s.Temperature = 1
	}
	if err := checkDraw(logits, history, random, s); err != nil {
		return 0, check.Named("sample", err)
	}
	switch token, largest := driver.Sample(logits, history, random, driver.Sampling(s)); {
	case largest < -math.MaxFloat32:
		return 0, errors.New("sample: every logit is −∞, so no token can be drawn")
	case !(largest <= math.MaxFloat32):
		return 0, fmt.Errorf("sample: logit %d is %v, but must be finite or −∞", token, largest)
	default:
		return token, nil
	}
}

func checkDraw(logits []float32, history []int, random rand.Source, s Sampling) error {
	if len(logits) == 0 || uint64(len(logits)) > reduce.MaxRanked {
		return fmt.Errorf("there are %d logits, but there must be from 1 to 2³²", len(logits))
	}
	if random == nil && s.Temperature > 0 {
		return errors.New("random is nil, but Temperature, TopK, TopP and MinP need it")
	}
	for i := 0; i < len(history) && driver.Sampling(s).Penalises(); i++ {
		if history[i] < 0 || history[i] >= len(logits) {
			return fmt.Errorf("history[%d] is %d, but must be the index of one of the %d logits", i, history[i], len(logits))
		}
	}
	return nil
}
