// Package norm drives LayerNorm and RMSNorm.
package norm

import (
	"math"
	"slices"

	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

const (
	// mostElements is the most for one microkernel call. Short rows go through both passes in
	// batches of this size, within the first-level cache.
	mostElements = 2048
	// A longer row is measured in runs that add up in float64, so that one large square can swallow
	// only a few small ones. Portable code has a quarter of the accumulators.
	longestRun, longestPortableRun = 768, 192
	taskElements                   = 8 * mostElements

	nanosPerElement = 0.15
	nanosPerRow     = 10
)

// A Problem is the checked arguments of a norm, whose rows are not empty.
type Problem struct {
	Out, X       tensor.Matrix[float32]
	Weight, Bias []float32 // either may be empty
	Parameters   int       // how many each of those has if it is not: a head's length, or a row's
	Epsilon      float64
	Centred      bool // whether to subtract the mean
	Heads        int
}

type job struct {
	Problem
	table       *micro.Table
	dim         int
	run         int // the most columns to measure at once
	batch       int // rows, or heads, in one microkernel call
	rowsPerTask int
	ahead       int // how far on in x to prefetch
}

var loop = parallel.NewLoop((*job).do)

// Run normalises the rows. The option is the caller's Threads.
func (p *Problem) Run(option int) {
	j := p.plan()
	loop.Run(&j, parallel.Pieces(j.X.Rows, j.rowsPerTask), parallel.Threads(option, j.nanoseconds()))
}

func (p *Problem) plan() job {
	j := job{Problem: *p, table: isa.Active(), dim: p.X.Cols / p.Heads}
	cost := max(j.dim, 16) // a short row takes as long as this many elements
	j.run, j.batch, j.rowsPerTask = longestRun, 1, max(taskElements/cost/j.Heads, 1)
	if j.table.Lanes == 1 {
		j.run = longestPortableRun
	}
	if j.dim <= j.run {
		j.batch = mostElements / cost
	}
	rowsAhead := 1
	if j.Heads == 1 {
		rowsAhead = j.batch
	}
	if rowsAhead < j.X.Rows {
		j.ahead = rowsAhead * j.X.Stride
	}
	return j
}

func (j *job) nanoseconds() float64 {
	return float64(j.X.Rows*j.Heads) * (nanosPerRow + nanosPerElement*float64(j.dim))
}

// A batch is some rows to normalise: either rows of x, or the heads of one.
type batch struct {
	row, col int              // of x, where the first starts
	stats    []micro.RowStats // one for each
}

// slice returns a batch's rows from first on, as many as there are stats.
func (j *job) slice(b batch, first int, stats []micro.RowStats) batch {
	if j.Heads == 1 {
		return batch{b.row + first, 0, stats}
	}
	return batch{b.row, b.col + first*j.dim, stats}
}

// locate returns a column of a batch's first row in a matrix of x's shape, and the stride of its rows.
func (j *job) locate(m *tensor.Matrix[float32], b *batch, column int) (first *float32, stride int) {
	if stride = j.dim; j.Heads == 1 {
		stride = m.Stride
	}
	return &m.Data[b.row*m.Stride+b.col+column], stride
}

// locateWeight is locate for the weight, as an index.
func (j *job) locateWeight(b *batch, column int) (first, stride int) {
	if j.Parameters == j.dim {
		return column, 0
	}
	return b.col + column, j.dim
}

// ones stands in for a missing weight. No microkernel call reads further, with either stride.
var ones = slices.Repeat([]float32{1}, mostElements)

func (j *job) weightAt(index int) *float32 {
	if len(j.Weight) == 0 {
		return &ones[0]
	}
	return &j.Weight[index]
}

// eachBatch cuts a task's rows into batches.
func (j *job) eachBatch(task int, scratch *parallel.Scratch, do func(batch)) {
	stats := parallel.Take[micro.RowStats](scratch, j.batch)
	inBatches := func(row, count int) {
		for first := 0; first < count; first += j.batch {
			do(j.slice(batch{row: row}, first, stats[:min(j.batch, count-first)]))
		}
	}
	first := task * j.rowsPerTask
	count := min(j.rowsPerTask, j.X.Rows-first)
	if j.Heads == 1 {
		inBatches(first, count)
		return
	}
	for row := first; row < first+count; row++ {
		inBatches(row, j.Heads)
	}
}

func (j *job) do(task int, scratch *parallel.Scratch) { j.eachBatch(task, scratch, j.normalize) }

// pass runs a kernel over up to most elements of each row, from a column on.
func (j *job) pass(kernel func(micro.NormArgs), b *batch, column, most int) {
	args := micro.NormArgs{Rows: len(b.stats), Cols: min(most, j.dim-column), Ahead: j.ahead, Stats: &b.stats[0].Factor}
	args.Out, args.OutStride = j.locate(&j.Out, b, column)
	args.X, args.XStride = j.locate(&j.X, b, column)
	weight, stride := j.locateWeight(b, column)
	args.Weight, args.WeightStride = j.weightAt(weight), stride
	if len(j.Bias) > 0 {
		args.Bias = &j.Bias[weight]
	}
	kernel(args)
}

func (j *job) normalize(b batch) {
	j.standardize(b)
	write := j.table.Normalize
	if len(j.Bias) > 0 {
		write = j.table.NormalizeBiased
	}
	for column := 0; column < j.dim; column += mostElements {
		j.pass(write, &b, column, mostElements)
	}
}

// standardize finds each row's statistics. It first measures about zero, which suits nearly all rows.
func (j *job) standardize(b batch) {
	for r := range b.stats {
		b.stats[r] = micro.RowStats{Factor: 1}
	}
	j.measure(&b)
	share := 1 / float64(j.dim)
	for r := range b.stats {
		s := &b.stats[r]
		mean, variance := j.meanAndVariance(s, share)
		if mean*mean > variance || j.rescaling(s) != 1 {
			mean, variance = j.remeasure(j.slice(b, r, b.stats[r:r+1]), share)
		}
		scale := 1 / math.Sqrt(variance+float64(j.Epsilon*float64(s.Factor)*float64(s.Factor)))
		s.Scale, s.Shift = float32(scale), float32(-mean*scale)
	}
}

// measure sets each row's Sum and Squares.
func (j *job) measure(b *batch) {
	var sum, squares float64 // of the first row, which is the only one if there are several runs
	first := &b.stats[0]
	for column := 0; column < j.dim; column += j.run {
		j.pass(j.table.Moments, b, column, j.run)
		sum, squares = sum+float64(first.Sum), squares+float64(first.Squares)
	}
	first.Sum, first.Squares = float32(sum), float32(squares)
}

// meanAndVariance returns those of a measured row, given each element's share of it.
// RMSNorm takes the mean to be zero.
func (j *job) meanAndVariance(s *micro.RowStats, share float64) (mean, variance float64) {
	if j.Centred {
		mean = float64(s.Sum) * share
	}
	return mean, float64(float64(s.Squares)*share) - float64(mean*mean)
}

// rescaling returns the factor that brings a measured row's squares well within float32's range.
func (j *job) rescaling(s *micro.RowStats) float32 {
	switch {
	case s.Squares > math.MaxFloat32:
		return 0x1p-80
	case float64(s.Squares)+j.Epsilon < 0x1p-60:
		return 0x1p80
	}
	return 1
}

// remeasure serves one row whose squares left float32's range, or whose variance would be the small
// difference of two large numbers. Each round measures it about the mean that the last one found.
func (j *job) remeasure(row batch, share float64) (mean, variance float64) {
	const rounds = 3 // the second reaches the float32 nearest to the mean
	s := &row.stats[0]
	if s.Factor = j.rescaling(s); s.Factor != 1 {
		j.measure(&row)
	}
	mean, variance = j.meanAndVariance(s, share)
	for round := 0; round < rounds && mean*mean > variance; round++ {
		s.Offset -= float32(mean)
		j.measure(&row)
		mean, variance = j.meanAndVariance(s, share)
	}
	return mean, variance
}
