package attention

import (
	"sort"

	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
)

// Run checks p and computes attention. If the context ends first, it returns the context's error.
func (p *Problem) Run() error {
	if err := p.prepare(p.Q.Tokens, p.valueDim, "q's shape with v's head size"); err != nil {
		return err
	}
	if !p.nothingToWrite() && !p.cancelled() {
		w := wave{Problem: *p, table: isa.Active()}
		parallel.Hold(w.runAll)
	}
	return p.contextErr()
}

func (p *Problem) cancelled() bool {
	if p.Context == nil {
		return false
	}
	select {
	case <-p.Context.Done():
		return true
	default:
		return false
	}
}

func (p *Problem) contextErr() error {
	if p.Context == nil {
		return nil
	}
	return p.Context.Err()
}

// A wave is the sequences that are in flight together. Waves bound the memory of a large batch.
type wave struct {
	Problem
	table     *micro.Table
	sequences []sequence
	tasks     int
	merges    int
	threads   int
	// Of each row of a split sequence, for each split: the result, and its softmax's maximum and sum.
	partialOut, partialMax, partialSum []float32
}

const (
	waveSequences = 256
	wavePartials  = 1 << 12 // rows, or one sequence's if those are more

	nanosToMerge   = 0.5 // an element
	tasksPerThread = 8   // so that all finish at about the same time
)

var (
	taskLoop  = parallel.NewLoop((*wave).runTask)
	mergeLoop = parallel.NewLoop((*wave).runMerge)
)

// runAll makes w each wave of the problem in turn.
func (w *wave) runAll(scratch *parallel.Scratch) {
	room := parallel.Take[sequence](scratch, min(w.sequenceCount(), waveSequences))
	for next := 0; next < w.sequenceCount() && !w.cancelled(); next += len(w.sequences) {
		partials := w.plan(room, next)
		if rows := partials; rows > len(w.partialMax) {
			if next > 0 {
				rows = max(rows, 2*len(w.partialMax)) // the earlier room is not given back
			}
			w.partialOut = parallel.Take[float32](scratch, rows*padded(w.valueDim))
			w.partialMax, w.partialSum = parallel.Take[float32](scratch, rows), parallel.Take[float32](scratch, rows)
		}
		taskLoop.Run(w, w.tasks, w.threads)
		if w.merges > 0 && !w.cancelled() {
			mergeLoop.Run(w, w.merges, parallel.Threads(w.threads, nanosToMerge*float64(partials*padded(w.valueDim))))
		}
	}
}

// plan fills the wave with sequences from first on, and returns how many partial rows they need.
func (w *wave) plan(room []sequence, first int) (partials int) {
	w.sequences, w.tasks, w.merges = room[:0], 0, 0
	nanoseconds := 0.0
	for i := first; i < w.sequenceCount() && len(w.sequences) < len(room) && partials < wavePartials; i++ {
		w.sequences = append(w.sequences, w.sequence(i))
		s := &w.sequences[i-first]
		w.cut(s)
		partials += w.partials(s)
		nanoseconds += w.nanoseconds(s)
	}
	w.threads = parallel.Threads(w.Threads, nanoseconds)

	partials = 0
	for i := range w.sequences {
		s := &w.sequences[i]
		wanted := 1
		if w.threads > 1 {
			wanted += int(float64(tasksPerThread*w.threads-1) * w.nanoseconds(s) / nanoseconds)
		}
		if w.layout != nil {
			w.splitSpans(s, wanted)
		}
		w.share(s, w.table.Shape, wanted)
		s.firstTask, s.firstMerge, s.firstPartial = w.tasks, w.merges, partials
		w.tasks += w.taskCount(s)
		if s.splits > 1 {
			w.merges += w.groups * parallel.Pieces(s.rows, mergeRows)
			partials += w.partials(s)
		}
	}
	return partials
}

func (p *Problem) partials(s *sequence) int {
	if s.splits == 1 {
		return 0
	}
	return p.groups * s.rows * s.splits
}

// find returns the last sequence whose first task of some kind is not after the given one.
func (w *wave) find(task int, first func(*sequence) int) (s *sequence, index int) {
	after := sort.Search(len(w.sequences), func(i int) bool { return first(&w.sequences[i]) > task })
	s = &w.sequences[after-1]
	return s, task - first(s)
}

func (w *wave) runTask(index int, scratch *parallel.Scratch) {
	if w.cancelled() {
		return
	}
	s, index := w.find(index, func(s *sequence) int { return s.firstTask })
	chunks := s.chunks()
	split, group := index/chunks%s.splits, index/chunks/s.splits*s.groupsPerTask
	row := (chunks - 1 - index%chunks) * s.rowsPerTask // later queries see more keys, so they start first

	start := func(t *task, block, row, end, unit int) {
		t.wave, t.seq, t.scratch, t.split, t.block = w, *s, scratch, split, w.shortBlock(block)
		t.listRows(group, min(s.groupsPerTask, w.groups-group), row, end-row, unit)
		t.keys = t.keys.within(keyRange{(s.firstSpan + split) * s.span, (s.firstSpan + split + 1) * s.span})
		if w.layout != nil {
			t.block = micro.PageTokens
			t.keys.first &^= micro.PageTokens - 1
		}
	}
	if row < s.tiledRows {
		var t tileTask
		start(&t.task, tileBlock, row, min(row+s.rowsPerTask, s.tiledRows), w.table.Lanes)
		t.attend()
	} else {
		var t rowTask
		start(&t.task, micro.RowBlock, s.tiledRows, s.rows, 1)
		t.attend()
	}
}
