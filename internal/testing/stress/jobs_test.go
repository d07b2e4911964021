package stress

import (
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/pool"
	"github.com/heed/heed/rope"
	"github.com/heed/heed/softmax"
	"github.com/heed/heed/swa"
	"github.com/heed/heed/tensor"
)

// A job calls a kernel on inputs that all goroutines share, and returns an output of its own.
type job func(threads int) ([]float32, error)

type floats = tensor.Matrix[float32]

// The inputs are large enough for most kernels to share out their work.
const jobRows, jobCols, jobHeads = 512, 256, 4

// writing returns the job of a call that writes a matrix.
func writing(rows, cols int, call func(out floats, threads int) error) job {
	return func(threads int) ([]float32, error) {
		out := tensor.RowMajor(make([]float32, rows*cols), rows, cols)
		return out.Data, call(out, threads)
	}
}

func whole(call func(out floats, threads int) error) job { return writing(jobRows, jobCols, call) }

// everyKernel's inputs lie on the heap, which is all that the race detector watches.
func everyKernel(t *testing.T) map[string]job {
	s := testkit.Seed(t, 1)
	input := func() floats {
		return tensor.RowMajor(slices.Clone(testkit.Slice[float32](s, jobRows*jobCols)), jobRows, jobCols)
	}
	x, y := input(), input()
	jobs := layerJobs(x, y)
	maps.Copy(jobs, productJobs(t, x, y))
	maps.Copy(jobs, attentionJobs(x.SplitHeads(jobHeads), y.SplitHeads(jobHeads)))
	maps.Copy(jobs, positionJobs(t, x))
	maps.Copy(jobs, poolJobs(t, x, y))
	return jobs
}

func layerJobs(x, y floats) map[string]job {
	type options = kernels.Options
	return map[string]job{
		"Softmax":    whole(func(out floats, n int) error { return softmax.Rows(out, x, softmax.Options{Threads: n}) }),
		"LogSoftmax": whole(func(out floats, n int) error { return softmax.LogRows(out, x, softmax.Options{Threads: n}) }),
		"LogSumExp": writing(1, jobRows, func(out floats, n int) error {
			return softmax.LogSumExp(out.Data, x, softmax.Options{Threads: n})
		}),
		"Add":      whole(func(out floats, n int) error { return kernels.Add(out, x, y, options{Threads: n}) }),
		"Multiply": whole(func(out floats, n int) error { return kernels.Multiply(out, x, y, options{Threads: n}) }),
		"Scale":    whole(func(out floats, n int) error { return kernels.Scale(out, x, 0.3, options{Threads: n}) }),
		"Combine": whole(func(out floats, n int) error {
			return kernels.Combine(out, x, y.SliceCols(0, 1), kernels.Over, options{Threads: n})
		}),
		"Erf":       whole(func(out floats, n int) error { return kernels.Erf(out, x, options{Threads: n}) }),
		"Reduce":    writing(1, jobRows, func(out floats, n int) error { return kernels.Reduce(out.Data, x, kernels.Plus, options{Threads: n}) }),
		"Transpose": writing(jobCols, jobRows, func(out floats, n int) error { return kernels.Transpose(out, x, options{Threads: n}) }),
		"Axpy":      whole(func(out floats, n int) error { return kernels.Axpy(out.Data, x.Data, 0.3, options{Threads: n}) }),
		"Activate":  whole(func(out floats, n int) error { return kernels.Activate(out, x, kernels.GELU, options{Threads: n}) }),
		"Gated":     whole(func(out floats, n int) error { return kernels.Gated(out, x, y, kernels.SiLU, options{Threads: n}) }),
		"LayerNorm": whole(func(out floats, n int) error {
			return kernels.LayerNorm(out, x, y.Row(0), y.Row(1), 1e-5, kernels.NormOptions{Threads: n})
		}),
		"RMSNorm": whole(func(out floats, n int) error {
			return kernels.RMSNorm(out, x, y.Row(0), 1e-5, kernels.NormOptions{Heads: jobHeads, Threads: n})
		}),
		"Narrow and Widen": whole(func(out floats, n int) error {
			half := tensor.RowMajor(make([]tensor.Float16, len(x.Data)), x.Rows, x.Cols)
			return errors.Join(kernels.Narrow(half, x, options{Threads: n}), kernels.Widen(out, half, options{Threads: n}))
		}),
		"Dot": func(n int) ([]float32, error) {
			sum, err := kernels.Dot(x.Data, y.Data, options{Threads: n})
			return []float32{sum}, err
		},
		"Argmax": func(n int) ([]float32, error) {
			index, err := kernels.Argmax(x.Data, options{Threads: n})
			return []float32{float32(index)}, err
		},
	}
}

func productJobs(t *testing.T, x, y floats) map[string]job {
	const rows = 16
	shared, err := kernels.PackWeights(y)
	testkit.Must(t, err)
	ids, few := testkit.Seed(t, 2).Perm(jobRows), x.SliceRows(0, rows)
	return map[string]job{
		"Linear": writing(rows, jobRows, func(out floats, n int) error {
			return kernels.Linear(out, few, shared, kernels.LinearOptions{Activation: kernels.ReLU, Threads: n})
		}),
		"PackWeights and Linear of a row": writing(1, jobRows, func(out floats, n int) error {
			own, err := kernels.PackWeights(x)
			return errors.Join(err, kernels.Linear(out, y.SliceRows(0, 1), own, kernels.LinearOptions{Threads: n}))
		}),
		"Embed": whole(func(out floats, n int) error { return kernels.Embed(out, shared, ids, kernels.Options{Threads: n}) }),
		"MatMul": writing(rows, jobRows, func(out floats, n int) error {
			return kernels.MatMul(out, few, y, kernels.MatMulOptions{TransposeB: true, Threads: n})
		}),
	}
}

func attentionJobs(x, y tensor.View[float32]) map[string]job {
	const queries = 32
	q, k, v := x.SliceTokens(0, queries), y.SliceHeads(0, 2), y.SliceHeads(2, 4)
	windowed := func(n int) kernels.AttentionOptions {
		return kernels.AttentionOptions{Window: kernels.Last(64), Threads: n}
	}
	return map[string]job{
		"Attention by tiles": writing(queries, jobCols, func(out floats, n int) error {
			return kernels.Attention(out.SplitHeads(jobHeads), q, k, v, windowed(n))
		}),
		"Attention by rows, split": writing(1, jobCols, func(out floats, n int) error {
			return kernels.Attention(out.SplitHeads(jobHeads), q.SliceTokens(0, 1), k, v, kernels.AttentionOptions{Threads: n})
		}),
		"AttentionWeights": writing(2, jobHeads*jobRows, func(out floats, n int) error {
			return kernels.AttentionWeights(out.SplitHeads(jobHeads), q, k, []int{3, 9}, windowed(n))
		}),
		"AttentionMass": writing(2, jobHeads, func(out floats, n int) error {
			return kernels.AttentionMass(out.SplitHeads(jobHeads), q, k, []int{3, 9}, []kernels.Span{{Start: 9, End: 460}}, windowed(n))
		}),
		"MergeAttention": whole(func(out floats, n int) error {
			total := kernels.PartialAttention{Out: out.SplitHeads(jobHeads), LogSumExp: make([]float32, jobHeads*jobRows)}
			return kernels.MergeAttention(total, kernels.PartialAttention{Out: x, LogSumExp: y.Data[:jobHeads*jobRows]}, kernels.Options{Threads: n})
		}),
		"Cache": writing(queries, jobCols, func(out floats, n int) error {
			own, err := swa.NewCache[tensor.BFloat16](swa.CacheConfig{KVHeads: k.Heads, Dim: k.Dim, Window: 20})
			for chunk := range slices.Chunk([]int{0, 25, 25, 26, 26, queries}, 2) {
				part := func(v tensor.View[float32]) tensor.View[float32] { return v.SliceTokens(chunk[0], chunk[1]) }
				if err == nil {
					err = own.Attend(part(out.SplitHeads(jobHeads)), part(q), part(k), part(v), swa.AttendOptions{Threads: n})
				}
			}
			return err
		}),
		"Mask": writing(jobRows, jobRows, func(out floats, n int) error {
			return swa.Mask(out.SplitHeads(1), swa.MaskOptions{Window: kernels.Last(9), Threads: n})
		}),
	}
}

func positionJobs(t *testing.T, x floats) map[string]job {
	shared, err := rope.New(rope.Config{Dim: jobCols, Scaling: rope.Dynamic{Factor: 2, OriginalLength: 1000}})
	testkit.Must(t, err)
	apply := func(start int) job {
		return whole(func(out floats, n int) error {
			return shared.Apply(out.SplitHeads(1), x.SplitHeads(1), rope.Options{Start: start, Threads: n})
		})
	}
	return map[string]job{
		"RoPE": apply(0), "RoPE, rescaled": apply(5000), "RoPE, rescaled further": apply(9000),
		"Sinusoid": whole(func(out floats, n int) error { return shared.Sinusoid(out, rope.Options{Threads: n}) }),
	}
}

func poolJobs(t *testing.T, x, y floats) map[string]job {
	const count = 9
	segments := make([]int, jobRows)
	testkit.Must(t, pool.SplitEvenly(segments, count))
	type options = pool.Options
	return map[string]job{
		"LocalMax": whole(func(out floats, n int) error { return pool.LocalMax(out, x, 9, options{Threads: n}) }),
		"SegmentMax": writing(count, jobCols, func(out floats, n int) error {
			return pool.SegmentMax(out, x, segments, options{Threads: n})
		}),
		"SegmentMaxPerToken": whole(func(out floats, n int) error {
			return pool.SegmentMaxPerToken(out, x, segments, options{Threads: n})
		}),
		"Mean":   writing(1, jobCols, func(out floats, n int) error { return pool.Mean(out.Data, x, options{Threads: n}) }),
		"Global": writing(1, jobCols, func(out floats, n int) error { return pool.Global(out.Data, x, y, jobHeads, options{Threads: n}) }),
		"Mix": whole(func(out floats, n int) error {
			return pool.Mix(out, pool.Projections{Q: x, K: y, Gate: x, Segment: y, Local: x}, jobHeads, segments, pool.MixOptions{Threads: n})
		}),
	}
}
