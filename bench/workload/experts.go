package workload

import (
	"cmp"
	"math"
	"math/rand/v2"

	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

// The layer is that of Qwen3-30B-A3B, in Q4_K.
const (
	expertCount, expertsPerRow = 128, 8
	expertWidth, expertHidden  = 2048, 768
	expertWeights              = 3 * expertWidth * expertHidden
)

func init() {
	// Lone tokens take turns, each with other experts, so that those come from memory as a model's do.
	register(experts("experts-1", Read, expertCount/expertsPerRow, 1))
	register(experts("experts-512", Integer, 1, 512))
}

func experts(name string, limit Limit, calls, rows int) Workload {
	format := reference.BlockFormats["Q4_K"]
	return Workload{
		Name: name, Limit: limit, Tolerance: 0.04, Prepare: func() (*Problem, error) { return prepareExperts(format, calls, rows) },
		Flops: 2 * int64(calls*rows) * expertsPerRow * expertWeights,
		Bytes: int64(expertCount*(expertWeights/format.Weights*format.Bytes) + 4*calls*rows*(2*expertWidth+expertCount)),
	}
}

func prepareExperts(format reference.BlockFormat, calls, rows int) (*Problem, error) {
	// All experts are copies of the same blocks, which saves time and changes nothing for the caches.
	blocks := make([]byte, expertWeights/format.Weights*format.Bytes)
	format.Randomize(blocks, rand.NewPCG(2, 0))
	up, down, list := blocks[:len(blocks)/3*2], blocks[len(blocks)/3*2:], make([]kernels.Expert, expertCount)
	for i := range list {
		list[i].Up, _ = kernels.NewQuantizedWeights(kernels.Q4_K, 2*expertHidden, expertWidth)
		list[i].Down, _ = kernels.NewQuantizedWeights(kernels.Q4_K, expertWidth, expertHidden)
		if err := cmp.Or(kernels.PackBlocks(list[i].Up, 0, up), kernels.PackBlocks(list[i].Down, 0, down)); err != nil {
			return nil, err
		}
	}
	layer, err := kernels.NewExperts(list, kernels.Gate{Activation: kernels.SiLU})

	all := calls * rows
	x, out := tensor.RowMajor(normal(1, all*expertWidth), all, expertWidth), tensor.RowMajor(output(all*expertWidth), all, expertWidth)
	logits := tensor.RowMajor(normal(3, all*expertCount), all, expertCount)
	for i := 0; i < expertCount && rows == 1; i++ {
		logits.Row(i % calls)[i] += 10
	}
	chosen, shares := make([]int, rows*expertsPerRow), tensor.RowMajor(make([]float32, rows*expertsPerRow), rows, expertsPerRow)
	upWeights, downWeights, zeros := format.Decode(up), format.Decode(down), make([]float64, expertWidth)
	plainUp, plainDown, noBias := narrowed(upWeights, expertWidth), narrowed(downWeights, expertHidden), make([]float32, expertWidth)
	return &Problem{
		Call: func(threads int) (err error) {
			for first := 0; first < all && err == nil; first += rows {
				err = cmp.Or(kernels.Route(chosen, shares, logits.SliceRows(first, first+rows), kernels.RouteOptions{Threads: threads}),
					kernels.MixExperts(out.SliceRows(first, first+rows), x.SliceRows(first, first+rows), layer, chosen, shares, kernels.MixOptions{Threads: threads}))
			}
			return err
		},
		Out: out.Data, Rows: all, Parts: all,
		Want: func(row int) []float64 { // the shares add up to 1
			both := reference.Affine(reference.Widen(x.Row(row)), upWeights, zeros[:2*expertHidden])
			return reference.Affine(reference.Gate(both, "SiLU", 0), downWeights, zeros)
		},
		Plain: func(row int) {
			both, result := make([]float32, 2*expertHidden), make([]float32, expertWidth)
			clear(out.Row(row))
			for range expertsPerRow {
				plainLinear(both, x.Row(row), plainUp, noBias[:len(both)])
				for i, g := range both[:expertHidden] {
					both[i] = g / (1 + float32(math.Exp(float64(-g)))) * both[expertHidden+i]
				}
				plainLinear(result, both[:expertHidden], plainDown, noBias)
				for c, y := range result {
					out.Row(row)[c] += y / expertsPerRow
				}
			}
		},
	}, err
}

func narrowed(weights []float64, cols int) tensor.Matrix[float32] {
	m := tensor.RowMajor(make([]float32, len(weights)), len(weights)/cols, cols)
	for i, weight := range weights {
		m.Data[i] = float32(weight)
	}
	return m
}
