package norm

import (
	"github.com/heed/heed/internal/driver/dense"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

const (
	// A task sums the parameters' gradients over its own rows. These bounds on their number keep
	// that sum worth its memory, and accurate.
	fewestSummed, mostSummed = 16, 256
	// roundTasks is how many tasks' sums are kept at once, before they are added in order.
	roundTasks = 64
)

// Gradients is what a backward pass needs beyond its [Problem], whose Out is then the gradient of X.
type Gradients struct {
	DOut           tensor.Matrix[float32]
	DWeight, DBias []float32 // are added to, unless they are empty
}

type backwardJob struct {
	job
	dout           tensor.Matrix[float32]
	firstTask      int                    // of the round
	dweight, dbias tensor.Matrix[float32] // a row for each task of the round
}

var backwardLoop = parallel.NewLoop((*backwardJob).do)

// Backward computes the gradients. The option is the caller's Threads.
func (p *Problem) Backward(g Gradients, option int) {
	j := backwardJob{job: p.plan(), dout: g.DOut}
	j.rowsPerTask = min(max(j.rowsPerTask, fewestSummed), mostSummed)
	tasks, threads := parallel.Pieces(j.X.Rows, j.rowsPerTask), parallel.Threads(option, 2*j.nanoseconds())
	parallel.Hold(func(scratch *parallel.Scratch) {
		most := min(tasks, roundTasks)
		j.dweight, j.dbias = dense.Spaced(scratch, most, j.Parameters), dense.Spaced(scratch, most, j.Parameters)
		for ; j.firstTask < tasks; j.firstTask += most {
			round := min(most, tasks-j.firstTask)
			backwardLoop.Run(&j, round, threads)
			dense.AddRows(j.table, g.DWeight, j.dweight.SliceRows(0, round), option)
			dense.AddRows(j.table, g.DBias, j.dbias.SliceRows(0, round), option)
		}
	})
}

func (j *backwardJob) do(task int, scratch *parallel.Scratch) {
	dweight, dbias, trends := j.dweight.Row(task), j.dbias.Row(task), parallel.Take[micro.RowTrend](scratch, j.batch)
	clear(dweight)
	clear(dbias)
	j.eachBatch(j.firstTask+task, scratch, func(b batch) {
		j.standardize(b)
		back := backwardBatch{b, trends[:len(b.stats)], dweight, dbias}
		j.findTrends(&back)
		for column := 0; column < j.dim; column += mostElements {
			j.backwardPass(j.table.NormBackward, &back, column, mostElements)
		}
	})
}

type backwardBatch struct {
	batch
	trends         []micro.RowTrend
	dweight, dbias []float32
}

// findTrends sets each row's trend, and adds to the task's sums.
func (j *backwardJob) findTrends(b *backwardBatch) {
	var level, slope float64 // of the first row, which is the only one if there are several runs
	first := &b.trends[0]
	for column := 0; column < j.dim; column += j.run {
		j.backwardPass(j.table.NormTrends, b, column, j.run)
		level, slope = level+float64(first.Level), slope+float64(first.Slope)
	}
	first.Level, first.Slope = float32(level), float32(slope)
	for r := range b.trends {
		t, s := &b.trends[r], &b.stats[r]
		t.Level, t.Slope, t.Gain = t.Level/float32(j.dim), t.Slope/float32(j.dim), s.Scale*s.Factor
		if !j.Centred {
			t.Level = 0
		}
	}
}

// backwardPass runs a kernel over up to most elements of each row, from a column on.
func (j *backwardJob) backwardPass(kernel func(micro.NormBackwardArgs), b *backwardBatch, column, most int) {
	args := micro.NormBackwardArgs{
		Rows: len(b.stats), Cols: min(most, j.dim-column), Ahead: len(b.stats), Stats: &b.stats[0].Factor, Trends: &b.trends[0].Level,
	}
	args.DX, args.DXStride = j.locate(&j.Out, &b.batch, column)
	args.DOut, args.DOutStride = j.locate(&j.dout, &b.batch, column)
	args.X, args.XStride = j.locate(&j.X, &b.batch, column)
	weight, stride := j.locateWeight(&b.batch, column)
	args.Weight, args.DWeight, args.DBias, args.WeightStride = j.weightAt(weight), &b.dweight[weight], &b.dbias[weight], stride
	kernel(args)
}
