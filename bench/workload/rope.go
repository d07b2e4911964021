package workload

import (
	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/rope"
	"github.com/heed/heed/tensor"
)

func init() { register(rotary("rope-512", 512, 32, 128)) }

// rotary counts the bytes of a table of cosines and sines, which the peers read and heed computes.
func rotary(name string, tokens, heads, dim int) Workload {
	return Workload{Name: name, Limit: Copy, Bytes: int64(4 * tokens * dim * (2*heads + 1)), Prepare: func() (*Problem, error) {
		table, err := rope.New(rope.Config{Dim: dim, Theta: 10_000})
		if err != nil {
			return nil, err
		}
		x := tensor.TokenMajor(normal(1, tokens*heads*dim), 1, tokens, heads, dim)
		out := tensor.TokenMajor(output(len(x.Data)), 1, tokens, heads, dim)
		frequencies, sinCos := reference.Frequencies(dim, 10_000), tensor.RowMajor(output(tokens*dim), tokens, dim)
		return &Problem{
			Call: func(threads int) error { return table.Apply(out, x, rope.Options{Threads: threads}) },
			Out:  out.Data,
			Rows: tokens,
			Want: func(token int) (want []float64) {
				for head := range heads {
					want = append(want, reference.Rope(reference.Widen(x.Row(0, head, token)), frequencies, token, 1, false)...)
				}
				return want
			},
			Plain: func(token int) {
				for head := range heads {
					plainRotate(out.Row(0, head, token), x.Row(0, head, token), sinCos.Row(token))
				}
			},
			Parts: tokens,

			Operands: Rotary{x, sinCos},
		}, table.Sinusoid(sinCos, rope.Options{})
	}}
}

func plainRotate(out, x, sinCos []float32) {
	pairs := len(x) / 2
	for n := range pairs {
		u, w, sin, cos := x[n], x[pairs+n], sinCos[n], sinCos[pairs+n]
		out[n], out[pairs+n] = u*cos-w*sin, w*cos+u*sin
	}
}
