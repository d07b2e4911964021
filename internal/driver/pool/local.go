package pool

import (
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

// LocalMax writes each channel's maximum over the window around each token.
func LocalMax(out, x tensor.Matrix[float32], window int, mask []bool, threads int) {
	newWindows(sequence{Matrix: x, mask: mask, filler: infinite}, window).writeAll(out, threads)
}

// windows are the tokens around each token of x.
type windows struct {
	x             sequence
	before, after int
}

func newWindows(x sequence, window int) windows {
	return windows{x, min((window-1)/2, x.Rows-1), min(window/2, x.Rows-1)}
}

func (w *windows) size() int { return w.before + 1 + w.after }

// narrow reports whether one call of a kernel covers a window.
func (w *windows) narrow() bool { return w.size() <= micro.PoolInputs }

type localJob struct {
	tiling
	windows
	out tensor.Matrix[float32]
}

func (w windows) writeAll(out tensor.Matrix[float32], threads int) {
	blocks := max(rowsPerTask(out.Cols)/w.size(), 1)
	j := localJob{newTiling(out.Rows, out.Cols, blocks*w.size(), 1, threads), w, out}
	localLoop.Run(&j, j.tasks(), j.threads)
}

var localLoop = parallel.NewLoop(func(j *localJob, task int, scratch *parallel.Scratch) {
	t := j.tile(task)
	if !j.narrow() {
		running := band{parallel.Take[float32](scratch, (1+t.bandRows())*t.cols), t.cols}
		for first := t.first; first < t.end; first += j.size() {
			j.writeBlock(&t, running, first, min(first+j.size(), t.end))
		}
		return
	}
	stream := streams(j.out)
	j.writeNarrow(&t, &j.out, t.first, t.end, stream)
	if stream {
		t.kernels.PoolFence(micro.PoolArgs{})
	}
})

// writeNarrow serves the tokens from first up to end, as many at a time as have whole windows of
// one kind.
func (w *windows) writeNarrow(t *tile, out *tensor.Matrix[float32], first, end int, stream bool) {
	last := w.x.Rows - 1
	for token, n := first, 0; token < end; token += n {
		low, high := max(token-w.before, 0), min(token+w.after, last)
		var room [micro.PoolInputs]band
		inputs := room[:high-low+1]
		for i := range inputs {
			inputs[i] = t.tokens(&w.x, low+i)
		}
		if n = 1; len(inputs) == w.size() {
			n = max(w.x.run(low, min(end+w.after, w.x.Rows)-low, onward)-(high-low), 1)
		}
		if stream {
			t.stream(n, t.rows(out, token), t.tokens(&w.x, min(high+2, last)), inputs...)
		} else {
			t.max(n, t.rows(out, token), inputs...)
		}
	}
}

// writeBlock serves up to a window's worth of tokens, by van Herk's and Gil and Werman's method.
// Their windows all hold one pivot, so each is a run back from the pivot and a run on from it.
func (j *localJob) writeBlock(t *tile, running band, first, end int) {
	pivot := min(first+j.after, j.x.Rows-1)

	best := fold{tile: *t, kernel: t.kernels.PoolMax, out: t.rows(&j.out, end-1)}
	for u := max(end-1-j.before, 0); u <= pivot; {
		x, n := j.span(t, u, pivot+1-u, onward)
		best.add(n, x)
		u += n
	}
	best.flush()
	for token := end - 2; token >= first; {
		x, n := j.span(t, token-j.before, token+1-first, backward)
		t.max(n, t.rows(&j.out, token).going(backward), t.rows(&j.out, token+1).going(backward), x)
		token -= n
	}

	carried := t.tokens(&j.x, pivot)
	for token := first + 1; token < end; {
		x, n := j.span(t, token+j.after, end-token, onward)
		t.max(1, running, carried)
		t.max(n, running.from(1), running, x)
		t.max(n, t.rows(&j.out, token), t.rows(&j.out, token), running.from(1))
		carried, token = running.from(n), token+n
	}
}

// span returns a band of up to most tokens from first, and their number.
// Beyond the end that it goes toward, the sequence repeats that end.
func (w *windows) span(t *tile, first, most, direction int) (x band, n int) {
	most = min(most, t.bandRows())
	left := w.x.Rows - first
	if direction == backward {
		left = first + 1
	}
	if left <= 0 {
		return repeated(t.tokens(&w.x, min(max(first, 0), w.x.Rows-1)).data), most
	}
	return t.tokens(&w.x, first).going(direction), w.x.run(first, min(most, left), direction)
}
