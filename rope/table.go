// Package rope tells a model where its tokens are: by rotary position embeddings, with the usual ways
// of scaling them to longer texts, or by sinusoids.
//
// Pair n of a vector at position p is turned by the angle p·Theta^(−2n/RotaryDim). Angles have
// float64's precision at every position up to [MaxPosition]. Their cosines and sines are computed
// in vector code as they are needed, so far positions cost no more time or memory than near ones.
package rope

import (
	"cmp"
	"errors"
	"fmt"
	"math"

	"github.com/heed/heed/internal/check"
	driver "github.com/heed/heed/internal/driver/rope"
	"github.com/heed/heed/tensor"
)

// MaxPosition is the last position. The first is 0.
const MaxPosition = 1<<31 - 1

// maxDim bounds the time that one row takes.
const maxDim = 1 << 16

// Layout says which elements form a pair.
type Layout int

const (
	// Half pairs element n with element n + RotaryDim/2, as in GPT-NeoX and Hugging Face's Llama.
	Half Layout = iota
	// Interleaved pairs element 2n with element 2n + 1, as in RoFormer, GPT-J and Cohere.
	Interleaved
)

// String returns the name of l's constant.
func (l Layout) String() string {
	if l != Half && l != Interleaved {
		return fmt.Sprintf("Layout(%d)", int(l))
	}
	return [...]string{Half: "Half", Interleaved: "Interleaved"}[l]
}

// Config describes a model's positions. Only Dim is required.
type Config struct {
	// Dim is the size of a head, at most 65,536.
	Dim int
	// RotaryDim is how many of its leading elements are rotated: an even number. Left at zero, it is Dim.
	RotaryDim int
	Layout    Layout

	// Theta is the base of the frequencies, above 1. Left at zero, it is 10,000.
	Theta float64
	// Scaling changes the frequencies for texts longer than a model was first trained on.
	Scaling Scaling

	// Cos and Sin are the caller's own values, in place of Theta and Scaling. They have a row for
	// each position and a column for each pair. They are not copied.
	Cos, Sin tensor.Matrix[float32]
}

// A Table gives the rotation of every position. Make one with [New].
// It never changes, so any number of layers and goroutines can share it.
type Table struct {
	dim, pairs int
	layout     Layout

	supplied bool // the values are cos and sin, and there is no schedule
	cos, sin tensor.Matrix[float32]

	schedule              schedule
	shortRates, longRates []float32
}

// New checks cfg and returns its table.
func New(cfg Config) (*Table, error) {
	t := &Table{dim: cfg.Dim, pairs: cmp.Or(cfg.RotaryDim, cfg.Dim) / 2, layout: cfg.Layout}
	err := cfg.checkShape()
	if err == nil {
		if isSet(cfg.Cos) || isSet(cfg.Sin) {
			err = t.adopt(cfg)
		} else {
			err = t.compute(cfg)
		}
	}
	if err != nil {
		return nil, check.Named("rope", err)
	}
	return t, nil
}

// Frequencies returns the radians that each pair turns by from one position to the next, or nil if
// the caller supplied Cos and Sin. Only [Dynamic] and [LongRoPE] depend on the text's length.
func (t *Table) Frequencies(length int) []float64 {
	if t.supplied {
		return nil
	}
	frequencies := make([]float64, t.pairs)
	t.schedule.Fill(frequencies, length)
	return frequencies
}

// AttentionFactor returns what rotated elements are multiplied by.
// It is 1 except with [YaRN] and [LongRoPE].
func (t *Table) AttentionFactor() float64 { return t.schedule.amplitude }

func (c *Config) checkShape() error {
	switch {
	case c.Dim < 2 || c.Dim > maxDim:
		return fmt.Errorf("config Dim is %d, but must be from 2 to %d", c.Dim, maxDim)
	case c.RotaryDim == 0 && c.Dim%2 != 0:
		return fmt.Errorf("config Dim is %d, but must be even unless RotaryDim is set", c.Dim)
	case c.RotaryDim < 0 || c.RotaryDim > c.Dim || c.RotaryDim%2 != 0:
		return fmt.Errorf("config RotaryDim is %d, but must be even and from 0 (for all) to Dim, %d", c.RotaryDim, c.Dim)
	case c.Layout != Half && c.Layout != Interleaved:
		return fmt.Errorf("config Layout is %d, but must be Half or Interleaved", c.Layout)
	}
	return nil
}

func isSet(m tensor.Matrix[float32]) bool {
	return m.Data != nil || m.Rows != 0 || m.Cols != 0 || m.Err() != nil
}

func (t *Table) adopt(cfg Config) error {
	t.supplied, t.cos, t.sin, t.schedule.amplitude = true, cfg.Cos, cfg.Sin, 1
	err := cmp.Or(
		check.Read(check.Matrix("Cos", t.cos), check.Matrix("Sin", t.sin)),
		check.SameShape("Sin", t.sin, "Cos", t.cos))
	switch {
	case err != nil:
		return err
	case t.cos.Cols != t.pairs:
		return fmt.Errorf("config Cos has %d columns, but needs one for each of the %d rotated pairs", t.cos.Cols, t.pairs)
	case cfg.Theta != 0 || cfg.Scaling != nil:
		return errors.New("config Cos and Sin take the place of Theta and Scaling, which must be left unset")
	}
	return nil
}

func (t *Table) compute(cfg Config) (err error) {
	theta := cmp.Or(cfg.Theta, 10_000)
	if !(theta > 1 && theta <= math.MaxFloat64) {
		return fmt.Errorf("config Theta is %v, but must be finite and above 1", theta)
	}
	if t.schedule, err = newSchedule(t.pairs, theta, cfg.Scaling); err != nil {
		return err
	}
	t.shortRates, t.longRates = driver.NewRates(t.schedule.short), driver.NewRates(t.schedule.long)
	return nil
}
