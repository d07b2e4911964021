package rope

import (
	"cmp"
	"fmt"
	"math"

	"github.com/heed/heed/internal/exact"
)

// Scaling is a [Linear], [Dynamic], [YaRN], [Llama3] or [LongRoPE] value.
//
// Their fields follow the keys of a Hugging Face config.json. OriginalLength is the number of
// positions before scaling. Factors lie from 1e-9 to 1e9.
type Scaling interface {
	scale(s *schedule) error
}

// Linear divides every frequency by Factor. It is also known as position interpolation.
type Linear struct {
	Factor float64
}

func (l Linear) scale(s *schedule) error {
	err := checkFactor("Factor", l.Factor)
	if err == nil {
		s.blend(l.Factor, func(int, float64) float64 { return 1 })
	}
	return err
}

// Dynamic is dynamic NTK scaling. For a text whose length T is beyond OriginalLength, it multiplies
// Theta by (Factor·T/OriginalLength − Factor + 1)^(RotaryDim/(RotaryDim − 2)). See [Options.Length].
type Dynamic struct {
	Factor         float64
	OriginalLength int // max_position_embeddings
}

func (d Dynamic) scale(s *schedule) error {
	s.shortLength, s.growth = d.OriginalLength, d.Factor
	return cmp.Or(checkFactor("Factor", d.Factor), checkLength(d.OriginalLength))
}

// Llama3 divides slow frequencies by Factor and keeps fast ones, by the turns that a pair makes
// over OriginalLength positions. In between, if HighFreqFactor leaves room for that, it blends the two.
type Llama3 struct {
	Factor         float64
	OriginalLength int
	LowFreqFactor  float64 // pairs with fewer turns are slow
	HighFreqFactor float64 // pairs with more turns are fast
}

func (l Llama3) scale(s *schedule) error {
	err := cmp.Or(checkFactor("Factor", l.Factor), checkLength(l.OriginalLength),
		checkFactor("LowFreqFactor", l.LowFreqFactor), checkFactor("HighFreqFactor", l.HighFreqFactor))
	if err != nil {
		return err
	}
	s.blend(l.Factor, func(_ int, f float64) float64 {
		turns := float64(l.OriginalLength) * f / (2 * math.Pi)
		switch {
		case turns < l.LowFreqFactor:
			return 1
		case turns >= l.HighFreqFactor:
			return 0
		}
		return (l.HighFreqFactor - turns) / (l.HighFreqFactor - l.LowFreqFactor)
	})
	return nil
}

// YaRN treats frequencies much as [Llama3] does, and also makes the rotated elements larger.
type YaRN struct {
	Factor         float64
	OriginalLength int
	// Pairs with more than BetaFast turns over OriginalLength are kept, and those with fewer than
	// BetaSlow are slowed by Factor. Left at zero, they are 32 and 1.
	BetaFast, BetaSlow float64
	// NoTruncate leaves those two bounds unrounded, as "truncate": false does.
	NoTruncate bool
	// AttentionFactor multiplies the rotated elements. Left at zero, it is g(MScale)/g(MScaleAllDim)
	// if both of those are set, and else g(1), where g(m) = 1 + 0.1·m·ln max(Factor, 1).
	AttentionFactor      float64
	MScale, MScaleAllDim float64
}

func (y YaRN) scale(s *schedule) error {
	fast, slow := cmp.Or(y.BetaFast, 32), cmp.Or(y.BetaSlow, 1)
	err := cmp.Or(checkFactor("Factor", y.Factor), checkLength(y.OriginalLength),
		checkFactor("BetaFast", fast), checkFactor("BetaSlow", slow), checkOptional("AttentionFactor", y.AttentionFactor),
		checkOptional("MScale", y.MScale), checkOptional("MScaleAllDim", y.MScaleAllDim))
	if err != nil {
		return err
	}
	if fast < slow {
		return fmt.Errorf("field BetaFast is %v, but must be at least BetaSlow, %v", fast, slow)
	}

	pairs := float64(len(s.short))
	pairWith := func(turns float64) float64 {
		return pairs * exact.Log(float64(y.OriginalLength)/(2*math.Pi*turns)) / s.logTheta
	}
	low, high := pairWith(fast), pairWith(slow)
	if !y.NoTruncate {
		low, high = math.Floor(low), math.Ceil(high)
	}
	if low, high = max(low, 0), min(high, pairs+pairs-1); low == high {
		high += 0.001
	}
	s.blend(y.Factor, func(n int, _ float64) float64 { return (float64(n) - low) / (high - low) })
	s.amplitude = cmp.Or(y.AttentionFactor, y.defaultAttentionFactor())
	return nil
}

func (y YaRN) defaultAttentionFactor() float64 {
	g := func(m float64) float64 { return 1 + m*exact.Log(max(y.Factor, 1))/10 }
	if y.MScale != 0 && y.MScaleAllDim != 0 {
		return g(y.MScale) / g(y.MScaleAllDim)
	}
	return g(1)
}

// LongRoPE divides each pair's frequency by a factor of its own: from LongFactors for a text
// longer than OriginalLength, and else from ShortFactors. See [Options.Length].
type LongRoPE struct {
	// A factor of 1e30 or more stops its pair, as GGUF files say it.
	ShortFactors, LongFactors []float64
	OriginalLength            int
	// Factor is the extended length over OriginalLength. It is needed only without AttentionFactor.
	Factor float64
	// AttentionFactor multiplies the rotated elements at any length.
	// Left at zero, it is √(1 + ln max(Factor, 1) / ln OriginalLength).
	AttentionFactor float64
}

func (l LongRoPE) scale(s *schedule) error {
	long, longErr := divided(s.short, "LongFactors", l.LongFactors)
	short, shortErr := divided(s.short, "ShortFactors", l.ShortFactors)
	factorErr := checkOptional("Factor", l.Factor)
	if l.AttentionFactor == 0 {
		factorErr = checkFactor("Factor", l.Factor)
	}
	err := cmp.Or(shortErr, longErr, checkLength(l.OriginalLength), factorErr, checkOptional("AttentionFactor", l.AttentionFactor))
	if err == nil {
		s.short, s.long, s.shortLength = short, long, l.OriginalLength
		s.amplitude = cmp.Or(l.AttentionFactor, math.Sqrt(1+exact.Log(max(l.Factor, 1))/exact.Log(float64(l.OriginalLength))))
	}
	return err
}

func divided(frequencies []float64, field string, factors []float64) ([]float64, error) {
	if len(factors) != len(frequencies) {
		return nil, fmt.Errorf("field %s has %d values, but needs one for each of the %d rotated pairs", field, len(factors), len(frequencies))
	}
	quotients := make([]float64, len(factors))
	for n, factor := range factors {
		if 1e30 <= factor && factor <= math.MaxFloat32 {
			continue
		}
		if err := checkFactor(fmt.Sprintf("%s[%d]", field, n), factor); err != nil {
			return nil, err
		}
		quotients[n] = frequencies[n] / factor
	}
	return quotients, nil
}

// blend moves each frequency f toward f/factor by its share, which is cut to lie from 0 to 1.
func (s *schedule) blend(factor float64, share func(n int, f float64) float64) {
	for n, f := range s.short {
		slowed := min(max(share(n, f), 0), 1)
		s.short[n] = float64((1-slowed)*f) + slowed*f/factor
	}
}

func checkFactor(field string, x float64) error {
	if !(x >= 1e-9 && x <= 1e9) {
		return fmt.Errorf("field %s is %v, but must be from 1e-9 to 1e9", field, x)
	}
	return nil
}

func checkOptional(field string, x float64) error { return checkFactor(field, cmp.Or(x, 1)) }

func checkLength(n int) error {
	if n < 2 {
		return fmt.Errorf("field OriginalLength is %d, but must be at least 2", n)
	}
	return nil
}
