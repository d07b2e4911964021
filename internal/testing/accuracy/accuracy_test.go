package accuracy

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/heed/heed/internal/driver/attention"
	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/pool"
	"github.com/heed/heed/rope"
	"github.com/heed/heed/softmax"
	"github.com/heed/heed/tensor"
)

type floats = tensor.Matrix[float32]

// A problem is a kernel with its inputs.
type problem struct {
	out   floats
	call  func() error
	want  func(row int) []float64
	plain func(row int) []float32
}

const long = 1 << 17

var cases = []struct {
	name  string
	bound float64
	pose  func(testkit.Source) problem
}{
	{"Softmax, 1024 scores", 1e-6, softmaxes(1024, false)},
	{"Softmax, 128k scores", 1e-6, softmaxes(long, false)},
	{"Log-softmax, 128k scores", 1e-6, softmaxes(long, true)},
	{"Attention, many queries, 512 keys", 2e-6, attentions[float32](64, 512, normal)},
	{"Attention, one query, 512 keys", 2e-6, attentions[float32](1, 512, normal)},
	{"Attention, many queries, 128k keys", 2e-6, attentions[float32](64, long, normal)},
	{"Attention, one query, 128k keys", 2e-6, attentions[float32](1, long, normal)},
	{"Attention, many queries, 128k keys, V = 0.1", 2e-6, attentions[float32](64, long, tenths)},
	{"Attention, one query, 128k keys, V = 0.1", 2e-6, attentions[float32](1, long, tenths)},
	{"Attention, many queries, 128k keys, all 0.1", 2e-6, evenAttentions(64)},
	{"Attention, one query, 128k keys, all 0.1", 2e-6, evenAttentions(1)},
	{"Attention, many queries, 128k Float16 keys", 2e-6, attentions[tensor.Float16](64, long, normal)},
	{"Attention, one query, 128k Float16 keys", 2e-6, attentions[tensor.Float16](1, long, normal)},
	{"Attention, many queries, 128k BFloat16 keys", 2e-6, attentions[tensor.BFloat16](64, long, normal)},
	{"Attention, one query, 128k BFloat16 keys", 2e-6, attentions[tensor.BFloat16](1, long, normal)},
	{"RoPE, positions from 0", 1e-6, rotations(0)},
	{"RoPE, positions from 1,000,000", 1e-6, rotations(1_000_000)},
	{"Linear, 4096 inputs", 1e-6, products(true)},
	{"MatMul, 4096 terms", 1e-6, products(false)},
	{"Dot, 128k terms, mean 1", 1e-6, dots},
	{"LayerNorm, 4096 long", 1e-6, norms(0, true)},
	{"LayerNorm, 4096 long, mean 1000", 1e-6, norms(1000, true)},
	{"RMSNorm, 4096 long", 1e-6, norms(0, false)},
	{"Masked mean, 128k tokens, mean 1", 1e-6, means},
}

// TestErrors prints the table of docs/numerics.md. Portable code is held to the same bounds.
func TestErrors(t *testing.T) {
	if testing.Short() {
		t.Skip("too much work for an emulator")
	}
	tables := map[string]string{}
	for seed, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			p := c.pose(testkit.Seed(t, seed))
			want := mapped(p.out.Rows, p.want)
			plain := worst(p.plain, want)
			testkit.EachBaseISA(t, func(t *testing.T) {
				clear(p.out.Data)
				testkit.Must(t, p.call())
				got := worst(p.out.Row, want)
				if !(got <= c.bound) {
					t.Errorf("the worst error is %.1e, want at most %.0e", got, c.bound)
				}
				tables[kernels.ISA()] += fmt.Sprintf("| %s | %.1e | %.1e |\n", c.name, got, plain)
			})
		})
	}
	for isa, table := range tables {
		t.Logf("\n| Kernel and inputs | %s | Plain loop |\n| --- | --- | --- |\n%s", isa, table)
	}
}

// worst returns the largest error of any row, over that row's largest magnitude.
func worst(got func(row int) []float32, want [][]float64) (largest float64) {
	for r, row := range want {
		size := max(slices.Max(row), -slices.Min(row))
		for i, x := range got(r) {
			largest = max(largest, math.Abs(float64(x)-row[i])/size)
		}
	}
	return largest
}

func zeros(rows, cols int) floats { return tensor.RowMajor(make([]float32, rows*cols), rows, cols) }

func shifted(s testkit.Source, rows, cols int, mean, spread float32) floats {
	return tensor.RowMajor(mapped(rows*cols, func(int) float32 { return mean + spread*s.Normal() }), rows, cols)
}

func normal(s testkit.Source, rows, cols int) floats { return shifted(s, rows, cols, 0, 1) }
func tenths(s testkit.Source, rows, cols int) floats { return shifted(s, rows, cols, 0.1, 0) }

func wide(m floats, row int) []float64 { return reference.Widen(m.Row(row)) }

func softmaxes(cols int, logarithm bool) func(testkit.Source) problem {
	return func(s testkit.Source) problem {
		x, out := shifted(s, 4*long/cols, cols, 0, 3), zeros(4*long/cols, cols)
		if logarithm {
			return problem{
				out, func() error { return softmax.LogRows(out, x, softmax.Options{}) },
				func(r int) []float64 { logs, _ := reference.LogSoftmax(wide(x, r), 1); return logs },
				func(r int) []float32 { _, logs := plainSoftmax(x.Row(r)); return logs },
			}
		}
		return problem{
			out, func() error { return softmax.Rows(out, x, softmax.Options{}) },
			func(r int) []float64 { return reference.Softmax(wide(x, r), 1) },
			func(r int) []float32 { probabilities, _ := plainSoftmax(x.Row(r)); return probabilities },
		}
	}
}

const headSize = 64

func attentions[T tensor.Float](queries, keys int, values func(testkit.Source, int, int) floats) func(testkit.Source) problem {
	return func(s testkit.Source) problem {
		return attend[T](normal(s, queries, headSize), normal(s, keys, headSize), values(s, keys, headSize))
	}
}

// evenAttentions gives every key the same weight and value, so that rounding errors do not cancel.
func evenAttentions(queries int) func(testkit.Source) problem {
	return func(s testkit.Source) problem {
		keys := tenths(s, long, headSize)
		return attend[float32](tenths(s, queries, headSize), keys, keys)
	}
}

// attend rounds k and v to T for everyone. It measures the first few queries.
func attend[T tensor.Float](q, k, v floats) problem {
	stored := func(m floats) tensor.View[T] {
		narrow := tensor.RowMajor(mapped(len(m.Data), func(i int) T { return testkit.Round[T](m.Data[i]) }), m.Rows, m.Cols)
		for i, x := range reference.Widen(narrow.Data) {
			m.Data[i] = float32(x)
		}
		return narrow.SplitHeads(1)
	}
	keys, values, out, path := stored(k), stored(v), zeros(q.Rows, headSize), attention.ByTiles
	if q.Rows == 1 {
		path = attention.ByRows
	}
	return problem{
		out.SliceRows(0, min(q.Rows, 4)),
		func() error {
			attention.ForcedPath = path
			return kernels.Attention(out.SplitHeads(1), q.SplitHeads(1), keys, values, kernels.AttentionOptions{})
		},
		func(r int) []float64 {
			want, _ := reference.Attention(q.SplitHeads(1), keys, values, kernels.AttentionOptions{}, 0, 0, r)
			return want
		},
		func(r int) []float32 { return plainAttention(q.Row(r), k.Data, v.Data) },
	}
}

func rotations(start int) func(testkit.Source) problem {
	const tokens, dim = 4096, 128
	return func(s testkit.Source) problem {
		x, out, frequencies := normal(s, tokens, dim), zeros(tokens, dim), reference.Frequencies(dim, 10_000)
		return problem{
			out,
			func() error {
				table, err := rope.New(rope.Config{Dim: dim})
				if err != nil {
					return err
				}
				return table.Apply(out.SplitHeads(1), x.SplitHeads(1), rope.Options{Start: start})
			},
			func(r int) []float64 { return reference.Rope(wide(x, r), frequencies, start+r, 1, false) },
			func(r int) []float32 { return plainRope(x.Row(r), frequencies, start+r) },
		}
	}
}

func sumOfProducts(x, y []float32) float64 {
	sum, _ := reference.SumOfProducts(reference.Widen(x), reference.Widen(y))
	return sum
}

func products(packed bool) func(testkit.Source) problem {
	const rows, terms, cols = 16, 4096, 128
	return func(s testkit.Source) problem {
		x, w, out := normal(s, rows, terms), normal(s, cols, terms), zeros(rows, cols)
		return problem{
			out,
			func() error {
				if !packed {
					return kernels.MatMul(out, x, w, kernels.MatMulOptions{TransposeB: true})
				}
				weights, err := kernels.PackWeights(w)
				if err != nil {
					return err
				}
				return kernels.Linear(out, x, weights, kernels.LinearOptions{})
			},
			func(r int) []float64 {
				return mapped(cols, func(c int) float64 { return sumOfProducts(x.Row(r), w.Row(c)) })
			},
			func(r int) []float32 {
				return mapped(cols, func(c int) float32 { return plainDot(x.Row(r), w.Row(c)) })
			},
		}
	}
}

func dots(s testkit.Source) problem {
	const rows = 8
	x, y, out := shifted(s, rows, long, 1, 1), shifted(s, rows, long, 1, 1), zeros(rows, 1)
	return problem{
		out,
		func() (err error) {
			for r := 0; r < rows && err == nil; r++ {
				out.Data[r], err = kernels.Dot(x.Row(r), y.Row(r), kernels.Options{})
			}
			return err
		},
		func(r int) []float64 { return []float64{sumOfProducts(x.Row(r), y.Row(r))} },
		func(r int) []float32 { return []float32{plainDot(x.Row(r), y.Row(r))} },
	}
}

func norms(mean float32, centred bool) func(testkit.Source) problem {
	const rows, cols, epsilon = 64, 4096, 1e-5
	return func(s testkit.Source) problem {
		x, weight, out := shifted(s, rows, cols, mean, 1), normal(s, 1, cols), zeros(rows, cols)
		p := problem{
			out, func() error { return kernels.RMSNorm(out, x, weight.Data, epsilon, kernels.NormOptions{}) },
			func(r int) []float64 { return reference.RMSNorm(wide(x, r), wide(weight, 0), epsilon) },
			func(r int) []float32 { return plainNorm(x.Row(r), weight.Data, epsilon, centred) },
		}
		if centred {
			p.call = func() error { return kernels.LayerNorm(out, x, weight.Data, nil, epsilon, kernels.NormOptions{}) }
			p.want = func(r int) []float64 { return reference.LayerNorm(wide(x, r), wide(weight, 0), nil, epsilon) }
		}
		return p
	}
}

func means(s testkit.Source) problem {
	const channels = 32
	x, out, mask := shifted(s, long, channels, 1, 1), zeros(1, channels), mapped(long, func(int) bool { return !s.Chance(8) })
	column := func(c int) (values []float32) {
		for token, present := range mask {
			if present {
				values = append(values, x.Row(token)[c])
			}
		}
		return values
	}
	return problem{
		out, func() error { return pool.Mean(out.Data, x, pool.Options{Mask: mask}) },
		func(int) []float64 { return reference.Mean(reference.Sequence(x), channels, mask) },
		func(int) []float32 { return mapped(channels, func(c int) float32 { return plainMean(column(c)) }) },
	}
}
