// Package dropout drives dropout on a matrix, and gives attention the same streams for its weights.
package dropout

import (
	"fmt"

	"github.com/heed/heed/internal/driver/elementwise"
	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

// A Drop is kernels.Drop.
type Drop struct {
	Rate float32
	Seed uint64
}

// Check checks the rate of the named argument.
func (d Drop) Check(name string) error {
	if !(d.Rate >= 0 && d.Rate < 1) {
		return fmt.Errorf("%s.Rate is %v, but must be at least 0 and below 1", name, d.Rate)
	}
	return nil
}

// Threshold returns the hash, as a signed integer, below which an element is dropped.
func (d Drop) Threshold() float32 { return float32((float64(d.Rate) - 0.5) * 0x1p32) }

// Scale returns what the other elements are multiplied by.
func (d Drop) Scale() float32 { return float32(1 / (1 - float64(d.Rate))) }

// Stream returns the state of a row's stream at a column. Rows take the numbers of SplitMix64 in
// turn. The seed is scrambled first, so that related seeds give unrelated streams.
func (d Drop) Stream(row, col int) (counter, salt uint32) {
	const golden = 0x9E3779B97F4A7C15
	x := scramble(scramble(d.Seed+golden) + uint64(row)*golden)
	return uint32(x) + uint32(col)*micro.DropStep, uint32(x >> 32)
}

func scramble(x uint64) uint64 {
	x = (x ^ x>>30) * 0xBF58476D1CE4E5B9
	x = (x ^ x>>27) * 0x94D049BB133111EB
	return x ^ x>>31
}

type job struct {
	Drop
	table  *micro.Table
	out, x tensor.Matrix[float32]
	grid   parallel.Grid
}

// Run writes x after dropout to out. The option is the caller's Threads.
func (d Drop) Run(out, x tensor.Matrix[float32], option int) {
	const nanosPerElement = 0.15
	if x.Cols == 0 {
		return
	}
	j := job{d, isa.Active(), out, x, parallel.NewGrid(x.Rows, x.Cols, elementwise.Block)}
	loop.Run(&j, j.grid.Tasks(), parallel.Threads(option, nanosPerElement*float64(x.Rows*x.Cols)))
}

var loop = parallel.NewLoop(func(j *job, task int, scratch *parallel.Scratch) {
	b := j.grid.Block(task)
	counters, salts := parallel.Take[uint32](scratch, b.Rows), parallel.Take[uint32](scratch, b.Rows)
	for r := range b.Rows {
		counters[r], salts[r] = j.Stream(b.Row+r, b.Col)
	}
	j.table.DropRows(micro.DropArgs{
		Out: &j.out.Row(b.Row)[b.Col], X: &j.x.Row(b.Row)[b.Col], OutStride: j.out.Stride, XStride: j.x.Stride,
		Rows: b.Rows, Cols: b.Cols, Counters: &counters[0], Salts: &salts[0], Threshold: j.Threshold(), Scale: j.Scale(),
	})
})
