package rope_test

import (
	"math"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/rope"
	"github.com/heed/heed/tensor"
)

func TestBadConfigs(t *testing.T) {
	values, two := tensor.RowMajor(make([]float32, 6), 3, 2), []float64{1, 2}
	scaled := func(scaling rope.Scaling) rope.Config { return rope.Config{Dim: 4, Scaling: scaling} }
	for phrase, cfg := range map[string]rope.Config{
		"Dim is 0":                         {},
		"Dim is 7":                         {Dim: 7},
		"from 2 to 65536":                  {Dim: math.MaxInt - 1},
		"RotaryDim is 6":                   {Dim: 4, RotaryDim: 6},
		"Layout is 2":                      {Dim: 4, Layout: 2},
		"Theta is NaN":                     {Dim: 4, Theta: math.NaN()},
		"Theta is 1,":                      {Dim: 4, Theta: 1},
		"Sin is 0 × 0":                     {Dim: 4, Cos: values},
		"Cos has 2 columns":                {Dim: 6, Cos: values, Sin: values},
		"Cos: shape [4 2]":                 {Dim: 4, Cos: tensor.RowMajor(values.Data, 4, 2), Sin: values},
		"take the place of Theta":          {Dim: 4, Cos: values, Sin: values, Theta: 100},
		"Scaling is a *rope.Linear":        scaled((*rope.Linear)(nil)),
		"rope.Linear: field Factor is 0":   scaled(rope.Linear{}),
		"OriginalLength is 0":              scaled(rope.Dynamic{Factor: 2}),
		"HighFreqFactor is 0":              scaled(rope.Llama3{Factor: 8, OriginalLength: 64, LowFreqFactor: 4}),
		"must be at least BetaSlow":        scaled(rope.YaRN{Factor: 8, OriginalLength: 64, BetaSlow: 40}),
		"AttentionFactor is -1":            scaled(rope.YaRN{Factor: 8, OriginalLength: 64, AttentionFactor: -1}),
		"LongFactors has 0 values":         scaled(rope.LongRoPE{Factor: 2, OriginalLength: 64, ShortFactors: two}),
		"ShortFactors[1] is +Inf":          scaled(rope.LongRoPE{Factor: 2, OriginalLength: 64, ShortFactors: []float64{1, math.Inf(1)}, LongFactors: two}),
		"rope.LongRoPE: field Factor is 0": scaled(rope.LongRoPE{OriginalLength: 64, ShortFactors: two, LongFactors: two}),
	} {
		_, err := rope.New(cfg)
		testkit.Refused(t, err, phrase)
	}
}

func TestBadArguments(t *testing.T) {
	data := testkit.Slice[float32](testkit.Seed(t, 1), 24)
	before := slices.Clone(data)
	view := func(start, tokens, dim int) tensor.View[float32] {
		return tensor.HeadMajor(data[start:], 1, 1, tokens, dim)
	}
	x, out, values := view(0, 2, 4), view(8, 2, 4), tensor.RowMajor(data[16:], 3, 2)
	table, supplied := newTable(t, rope.Config{Dim: 4}), newTable(t, rope.Config{Dim: 4, Cos: values, Sin: values})
	var none rope.Options
	for phrase, err := range map[string]error{
		"rope: the table was not made":     new(rope.Table).Apply(out, x, none),
		"sinusoid: the table was not made": (*rope.Table)(nil).Sinusoid(values, none),
		"out has shape [1 1 1 4]":          table.Apply(view(8, 1, 4), x, none),
		"heads of size 2":                  table.Apply(view(8, 2, 2), view(0, 2, 2), none),
		"out overlaps x in part":           table.Apply(view(1, 2, 4), x, none),
		"out overlaps Cos":                 supplied.Apply(view(16, 2, 4), x, none),
		"more elements than an int":        table.Apply(out, view(0, math.MaxInt/2, 4), none),
		"Start is -1":                      table.Apply(out, x, rope.Options{Start: -1}),
		"from 0 to 2147483647":             table.Apply(out, x, rope.Options{Start: math.MaxInt}),
		"Start is 2 with 2 tokens":         supplied.Apply(out, x, rope.Options{Start: 2}),
		"Positions[1] is -1":               table.Apply(out, x, rope.Options{Positions: []int{0, -1}}),
		"Positions[1] is 3":                supplied.Apply(out, x, rope.Options{Positions: []int{0, 3}}),
		"Positions has 0 values":           table.Apply(out, x, rope.Options{Positions: []int{}}),
		"must be 0 when Positions":         table.Apply(out, x, rope.Options{Start: 1, Positions: []int{0, 1}}),
		"Length is -1":                     table.Apply(out, x, rope.Options{Length: -1}),
		"Threads is -1":                    table.Apply(out, x, rope.Options{Threads: -1}),
		"out has 2 columns":                table.Sinusoid(values, none),
		"Inverse is set":                   table.Sinusoid(tensor.RowMajor(data, 1, 4), rope.Options{Inverse: true}),
	} {
		testkit.Refused(t, err, phrase)
	}
	testkit.SameBits(t, "data", data, before)
}

func TestHugeEmptyShapes(t *testing.T) {
	const huge = math.MaxInt / 8
	table := newTable(t, rope.Config{Dim: 4})
	for _, x := range []tensor.View[float32]{{Batch: huge, Heads: 1, Dim: 4}, {Heads: 1, Tokens: huge, Dim: 4}} {
		testkit.Must(t, table.Apply(x, x, rope.Options{}))
	}
}

func TestLayoutNames(t *testing.T) {
	if got := rope.Half.String() + " " + rope.Interleaved.String() + " " + rope.Layout(2).String(); got != "Half Interleaved Layout(2)" {
		t.Error(got)
	}
}
