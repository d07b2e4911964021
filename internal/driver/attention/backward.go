package attention

import (
	"math"
	"sort"
	"sync/atomic"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

// Gradients holds the gradient of each tensor of a [Problem]. Out's is given, the other views are
// set, and the slices are added to.
type Gradients struct {
	Out, Q, K, V              tensor.View[float32]
	Bias, Distances           tensor.View[float32]
	Sinks, DistanceBias       []float32
	ContentBias, PositionBias []float32
}

// A backward is one backward pass.
//
// A task takes a chunk of one group's rows through all their keys, and so owns their dQ. It also
// sums its own part of dK and dV for each block of keys. The tasks of one KV head add those parts
// like runners in a relay: each waits until the one before it has passed the block. So the order of
// all sums follows from the shape, and no part needs memory for longer than its block.
//
// Tasks are numbered by sequence, then by chunk from the last to the first, then by KV head.
// Neighbours thus belong to different relays, and a task begins at keys that its forerunner has
// passed or never sees.
type backward struct {
	wave      // has no sequences: each task finds its own
	grads     Gradients
	chunk     int   // rows
	firstTask []int // of each sequence, and last their number

	// pooled says that gradients add up across sequences or along distances. A task then waits for
	// the whole of its forerunner.
	pooled bool
	next   *atomic.Int64  // the first task that nobody has taken
	passed []atomic.Int64 // for each task, the key before which it and its forerunners have finished

	sinkRows []float32 // [batch, head, query]: each row's part of its sink's gradient
}

const finished = math.MaxInt

var backwardLoop = parallel.NewLoop((*backward).runTask)

// Backward checks p and g, and writes the gradients. Out and LogSumExp hold the forward pass's
// results, and k and v are the memory that AddKeys was given.
func (p *Problem) Backward(g *Gradients, k, v check.Region) error {
	if err := p.prepare(p.Q.Tokens, p.valueDim, "q's shape with v's head size"); err != nil {
		return err
	}
	if err := p.checkGradients(g, k, v); err != nil {
		return err
	}
	if !p.cancelled() {
		b := backward{wave: wave{Problem: *p, table: isa.Active()}, grads: *g}
		parallel.Hold(b.run)
	}
	return p.contextErr()
}

func (b *backward) run(scratch *parallel.Scratch) {
	g := &b.grads
	for _, sums := range [...]*tensor.View[float32]{&g.K, &g.V, &g.Bias, &g.Distances} {
		clearView(*sums, b.Threads)
	}
	if b.nothingToWrite() || b.valueDim == 0 {
		clearView(g.Q, b.Threads)
		return
	}

	b.planTasks(scratch)
	b.next, b.passed = &parallel.Take[atomic.Int64](scratch, 1)[0], parallel.Take[atomic.Int64](scratch, b.tasks)
	b.next.Store(0)
	clear(b.passed)
	if len(g.Sinks) > 0 {
		b.sinkRows = parallel.Take[float32](scratch, len(b.LogSumExp))
	}
	backwardLoop.Run(b, b.tasks, b.threads)
	b.sumSinks()
}

func (b *backward) planTasks(scratch *parallel.Scratch) {
	// A chunk's five matrices should stay in the second-level cache. Only portable tiles are too narrow to cover one.
	b.chunk = min(4*nominalTile, maxTiles*b.table.TileWidth())
	for b.chunk > nominalTile && b.chunk*(b.Q.Dim+b.valueDim) > 1<<16 {
		b.chunk /= 2
	}

	const timesForward = 2.5
	b.firstTask = parallel.Take[int](scratch, b.sequenceCount()+1)
	nanoseconds := 0.0
	for i := range b.sequenceCount() {
		s := b.sequence(i)
		s.rows, b.firstTask[i] = s.queries*b.groupSize, b.tasks
		b.tasks += parallel.Pieces(s.rows, b.chunk) * b.groups
		nanoseconds += timesForward * b.nanoseconds(&s)
	}
	b.firstTask[b.sequenceCount()] = b.tasks

	b.threads = parallel.Threads(b.Threads, nanoseconds)
	if bias := &b.grads.Bias; bias.Dim > 0 {
		b.pooled = true
		b.threads = min(b.threads, bias.Heads) // a bias that all heads share makes one relay of them all
		repeats(bias.Batch, 1, &bias.BatchStride)
		repeats(bias.Heads, 1, &bias.HeadStride)
		repeats(bias.Tokens, 1, &bias.TokenStride)
	}
	if b.pooled = b.pooled || b.relative || len(b.grads.DistanceBias) > 0; b.pooled {
		b.threads = min(b.threads, b.kvHeads)
	}
}

// A place is a task's rows, and where it stands in its relay.
type place struct {
	seq           sequence
	kvHead, group int
	row, rows     int
	forerunner    int // negative if there is none
}

func (b *backward) place(number int) place {
	i := sort.SearchInts(b.firstTask, number+1) - 1
	s, index := b.sequence(i), number-b.firstTask[i]
	rows, members, kvHead := s.queries*b.groupSize, b.groups/b.kvHeads, index%b.kvHeads
	row := (parallel.Pieces(rows, b.chunk) - 1 - index/b.groups) * b.chunk
	p := place{s, kvHead, kvHead*members + index/b.kvHeads%members, row, min(b.chunk, rows-row), number - b.kvHeads}
	if !b.pooled && index < b.kvHeads {
		p.forerunner = -1
	}
	return p
}

// runTask takes the tasks strictly in order, so that whichever one it waits for is under way.
func (b *backward) runTask(_ int, scratch *parallel.Scratch) {
	number := int(b.next.Add(1)) - 1
	p := b.place(number)
	t := gradientTask{back: b, number: number, forerunner: p.forerunner, kvHead: p.kvHead}
	defer t.pass(finished)
	t.wave, t.seq, t.scratch, t.block = &b.wave, p.seq, scratch, b.shortBlock(tileBlock)
	if b.cancelled() || b.pooled && !t.waitUntil(finished) {
		return
	}
	t.listRows(p.group, 1, p.row, p.rows, b.table.Lanes)
	t.differentiate()
	t.finishDistanceBias()
}

// waitUntil waits for the forerunner to pass a key, and reports whether the call still goes on.
func (t *gradientTask) waitUntil(key int) bool {
	if t.forerunner >= 0 {
		relay.Await(func() bool { return t.back.passed[t.forerunner].Load() >= int64(key) || t.cancelled() })
	}
	return !t.cancelled()
}

// relay serves all calls, since a task seldom waits long enough to sleep.
var relay parallel.Gate

func (t *gradientTask) pass(key int) {
	t.back.passed[t.number].Store(int64(key))
	relay.Signal()
}

func (b *backward) sumSinks() {
	queries := b.Q.Tokens
	for head := range b.grads.Sinks {
		sum := 0.0
		for batch := range b.Q.Batch {
			for _, part := range b.sinkRows[(batch*b.Q.Heads+head)*queries:][:queries] {
				sum += float64(part)
			}
		}
		b.grads.Sinks[head] += float32(sum)
	}
}

// clearView takes v by value, so that it can join its heads where they lie side by side.
func clearView(v tensor.View[float32], threadsOption int) {
	const nanosPerElement = 0.1
	if v.Batch == 0 || v.Heads == 0 || v.Tokens == 0 || v.Dim == 0 {
		return
	}
	if v.HeadStride == v.Dim {
		v.Heads, v.Dim = 1, v.Heads*v.Dim
	}
	heads := v.Batch * v.Heads
	clearLoop.Run(&v, heads*parallel.Pieces(v.Tokens, tileBlock), parallel.Threads(threadsOption, nanosPerElement*float64(heads*v.Tokens*v.Dim)))
}

var clearLoop = parallel.NewLoop(func(v *tensor.View[float32], task int, _ *parallel.Scratch) {
	blocks := parallel.Pieces(v.Tokens, tileBlock)
	head, first := task/blocks, task%blocks*tileBlock
	rows, data := min(tileBlock, v.Tokens-first), v.Data[head/v.Heads*v.BatchStride+head%v.Heads*v.HeadStride+first*v.TokenStride:]
	if v.TokenStride == v.Dim {
		clear(data[:rows*v.Dim])
		return
	}
	for row := range rows {
		clear(data[row*v.TokenStride:][:v.Dim])
	}
})
