package pool

import (
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

// LocalMaxBackward gives each row of dout to the winners of its window.
func LocalMaxBackward(dx, dout, x tensor.Matrix[float32], window int, mask []bool, threads int) {
	newWindows(sequence{Matrix: x, mask: mask, filler: infinite}, window).routeAll(dx, sequence{Matrix: dout}, threads)
}

// A routeJob's tasks each own some rows of dx. They find the winners of all windows that reach
// those, and then each row collects the gradients of the windows that it won.
type routeJob struct {
	tiling
	windows
	dx   tensor.Matrix[float32]
	dout sequence
}

func (w windows) routeAll(dx tensor.Matrix[float32], dout sequence, threads int) {
	// A task also serves the windows around its own tokens, so it needs several times as many of those.
	rows := min(max(rowsPerTask(dx.Cols), 8*w.size()), dx.Rows)
	j := routeJob{newTiling(dx.Rows, dx.Cols, rows, 1, threads), w, dx, dout}
	j.tileCols = min(j.tileCols, parallel.Pieces(taskElements, rows*lineFloats)*lineFloats)
	routeLoop.Run(&j, j.tasks(), j.threads)
}

var routeLoop = parallel.NewLoop(func(j *routeJob, task int, scratch *parallel.Scratch) {
	t := j.tile(task)
	own, halo := t.end-t.first, j.size()-1

	// All levels count their rows from the first token of the first window.
	var room [32]level // each but the last at least doubles the size, and most multiply it by five
	levels, x := room[:0], t.staged(&j.x, t.first-halo, own+2*halo, infinite, scratch)
	for size := 1; len(levels) == 0 || size < j.size(); {
		l := newLevel(size, j.size())
		size += l.reach()
		rows := own + 2*halo - (size - 1)
		l.winners = t.room(rows, scratch)
		maxima := l.winners // the last level's are not needed
		if size < j.size() {
			maxima = t.room(rows, scratch)
		}
		j.compare(&t, &l, maxima, x, rows)
		levels, x = append(levels, l), maxima
	}

	gradient, first := t.staged(&j.dout, t.first-j.after, own+halo, &zeros, scratch), 0
	for top := len(levels) - 1; top > 0; top-- {
		l := &levels[top]
		rows := own + halo - first - l.reach()
		collected := t.room(rows, scratch)
		l.collect(&t, collected, gradient, first, rows)
		gradient, first = collected, first+l.reach()
	}
	t.eachRun(&j.x, t.first, t.end, func(token, n int) {
		if dx := t.rows(&j.dx, token); j.x.hidden(token) {
			t.max(n, dx, repeated(zeros[:]))
		} else {
			levels[0].collect(&t, dx, gradient.from(token-t.first), first+token-t.first, n)
		}
	})
})

// staged returns rows of x from low on, with x's filler for hidden tokens and another beyond the ends.
func (t *tile) staged(x *sequence, low, rows int, beyond *tileRow, scratch *parallel.Scratch) band {
	first, end := max(low, 0), min(low+rows, x.Rows)
	if end-first == rows && x.run(first, rows, onward) == rows {
		return t.tokens(x, first)
	}
	copied := t.room(rows, scratch)
	for _, outside := range [...][2]int{{low, first}, {end, low + rows}} {
		t.eachRun(&sequence{}, outside[0], outside[1], func(token, n int) { t.max(n, copied.from(token-low), repeated(beyond[:])) })
	}
	t.eachRun(x, first, end, func(token, n int) { t.max(n, copied.from(token-low), t.tokens(x, token)) })
	return copied
}

// A level takes the maximum of count rows that lie step apart. A wide window is a few levels, each
// over the maxima of the one before. The first row to win holds the first token to win.
type level struct {
	count, step int
	winners     band
}

// newLevel returns the level that takes windows of one size furthest toward the wanted one.
func newLevel(size, wanted int) level {
	if size < wanted && wanted < 2*size {
		return level{count: 2, step: wanted - size}
	}
	return level{count: min(wanted/size, micro.PoolInputs), step: size}
}

// reach returns how much a level widens the windows.
func (l *level) reach() int { return (l.count - 1) * l.step }

// compare writes the maxima and the winners of the windows that start at the first rows of x.
// That is mostly arithmetic, so it also fetches the rows of dout and dx.
func (j *routeJob) compare(t *tile, l *level, maxima, x band, rows int) {
	for row := 0; row < rows; row += t.bandRows() {
		args, token := l.args(t, maxima.from(row), x.from(row), row, min(rows-row, t.bandRows())), min(t.first+row, t.end-1)
		args.Next, args.NextStride = &j.dout.Row(token)[t.col], j.dout.Stride
		args.Later, args.LaterStride = &j.dx.Row(token)[t.col], j.dx.Stride
		t.kernels.PoolCompare(args)
	}
}

// collect takes the gradients of the maxima from the given one on. It writes those of the first
// rows whose windows are all among them.
func (l *level) collect(t *tile, dx, gradient band, first, rows int) {
	for row := 0; row < rows; row += t.bandRows() {
		t.kernels.PoolCollect(l.args(t, dx.from(row), gradient.from(row), first+row, min(rows-row, t.bandRows())))
	}
}

func (l *level) args(t *tile, out, x band, window, rows int) micro.WindowArgs {
	return micro.WindowArgs{
		Out: &out.data[0], X: &x.data[0], Winners: &l.winners.from(window).data[0], OutStride: out.stride, XStride: x.stride,
		WinnersStride: l.winners.stride, Count: l.count, Step: l.step, Rows: rows, Cols: t.cols,
	}
}
