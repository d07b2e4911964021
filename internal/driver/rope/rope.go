// Package rope drives rotary position embeddings and sinusoids.
package rope

import (
	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

const (
	angleElements = 2048  // the most cosines and sines of a task, which stay in the first-level cache
	taskElements  = 32768 // the most elements that a task writes, unless one head is larger
	leastTokens   = 8     // share a task if they fit, so that a head-major run is worth starting
	pageElements  = 1024

	nanosPerElement = 0.12
	nanosPerPair    = 0.5 // for its cosine and sine
)

// A Job is the checked arguments of a call. The fields are those of package rope's Config and Options.
type Job struct {
	Out, X      tensor.View[float32]
	Pairs       int
	Interleaved bool

	Start     int
	Positions []int
	Inverse   bool
	Threads   int

	// The angles come from Cos and Sin if those have columns, or else from Rates. If that is nil too,
	// Frequencies fills in those of this call alone.
	Cos, Sin    tensor.Matrix[float32]
	Rates       []float32
	Frequencies interface {
		Fill(frequencies []float64, length int)
	}
	Length    int
	Amplitude float64

	write                       func(*Job, block, *parallel.Scratch)
	kernels                     *micro.Table
	tokensPerTask, headsPerTask int
}

// A block is one task: some heads of some tokens of a batch row.
type block struct {
	batch, head, token int
	heads, tokens      int
	cos, sin           []float32 // [tokens][pairs]
}

var blocks = parallel.NewLoop((*Job).do)

// Rotate writes the rotation of X to Out.
func (j *Job) Rotate() { j.run((*Job).rotate) }

// Encode writes the sinusoids to Out, which has one head.
func (j *Job) Encode() { j.run((*Job).encode) }

func (j *Job) run(write func(*Job, block, *parallel.Scratch)) {
	switch j.write = write; {
	case j.Out.Batch == 0 || j.Out.Heads == 0 || j.Out.Tokens == 0:
	case j.Cos.Cols > 0 || j.Rates != nil:
		j.share()
	default:
		parallel.Hold(func(scratch *parallel.Scratch) {
			frequencies := parallel.Take[float64](scratch, j.Pairs)
			j.Frequencies.Fill(frequencies, j.Length)
			j.Rates = parallel.Take[float32](scratch, ratesPerPair*j.Pairs)
			fillRates(j.Rates, frequencies)
			j.share()
		})
	}
}

func (j *Job) share() {
	out := &j.Out
	j.kernels = isa.Active()
	j.tokensPerTask = max(min(max(taskElements/(out.Heads*out.Dim), leastTokens), angleElements/out.Dim, out.Tokens), 1)
	j.headsPerTask = max(taskElements/(j.tokensPerTask*out.Dim), 1)
	tasks := out.Batch * parallel.Pieces(out.Tokens, j.tokensPerTask) * parallel.Pieces(out.Heads, j.headsPerTask)
	nanosPerToken := nanosPerElement*float64(out.Heads*out.Dim) + nanosPerPair*float64(j.Pairs)
	blocks.Run(j, tasks, parallel.Threads(j.Threads, float64(out.Batch*out.Tokens)*nanosPerToken))
}

func (j *Job) do(task int, scratch *parallel.Scratch) {
	across, down := parallel.Pieces(j.Out.Heads, j.headsPerTask), parallel.Pieces(j.Out.Tokens, j.tokensPerTask)
	b := block{batch: task / across / down, token: task / across % down * j.tokensPerTask, head: task % across * j.headsPerTask}
	b.heads, b.tokens = min(j.headsPerTask, j.Out.Heads-b.head), min(j.tokensPerTask, j.Out.Tokens-b.token)
	b.cos, b.sin = parallel.Take[float32](scratch, b.tokens*j.Pairs), parallel.Take[float32](scratch, b.tokens*j.Pairs)
	if j.Cos.Cols > 0 {
		j.lookUpAngles(&b)
	} else {
		j.computeAngles(&b, scratch)
	}
	j.write(j, b, scratch)
}

// position returns the position of the block's token i.
func (j *Job) position(b *block, i int) int {
	switch len(j.Positions) {
	case 0:
		return j.Start + b.token + i
	case j.Out.Tokens:
		return j.Positions[b.token+i]
	}
	return j.Positions[b.batch*j.Out.Tokens+b.token+i]
}

func (j *Job) lookUpAngles(b *block) {
	for i := range b.tokens {
		copy(b.cos[i*j.Pairs:], j.Cos.Row(j.position(b, i)))
		copy(b.sin[i*j.Pairs:], j.Sin.Row(j.position(b, i)))
	}
}

func (j *Job) computeAngles(b *block, scratch *parallel.Scratch) {
	digits := parallel.Take[[micro.PositionDigits]float32](scratch, b.tokens)
	for i := range digits {
		position := j.position(b, i)
		for d := range digits[i] {
			digits[i][d] = float32(position >> (d * micro.DigitBits) & (1<<micro.DigitBits - 1))
		}
	}
	scale := j.Amplitude
	if j.Inverse {
		scale = 1 / scale
	}
	j.kernels.Angles(micro.AnglesArgs{
		Cos: &b.cos[0], Sin: &b.sin[0], CosStride: j.Pairs, SinStride: j.Pairs, Rows: b.tokens, Cols: j.Pairs,
		Digits: &digits[0][0], Rates: &j.Rates[0], Scale: float32(scale),
	})
}

// interleave deals two of a block's [tokens][pairs] matrices into the rows at out.
func (j *Job) interleave(out []float32, stride int, evenSign float32, even, odd []float32) {
	j.kernels.Interleave(micro.InterleaveArgs{
		Out: &out[0], Even: &even[0], Odd: &odd[0], OutStride: stride, EvenStride: j.Pairs, OddStride: j.Pairs,
		Rows: len(even) / j.Pairs, Cols: j.Pairs, EvenSign: evenSign,
	})
}

func (j *Job) encode(b block, _ *parallel.Scratch) {
	if j.Interleaved {
		j.interleave(j.Out.Row(0, 0, b.token), j.Out.TokenStride, 1, b.sin, b.cos)
		return
	}
	for i := range b.tokens {
		row := j.Out.Row(0, 0, b.token+i)
		copy(row[:j.Pairs], b.sin[i*j.Pairs:])
		copy(row[j.Pairs:], b.cos[i*j.Pairs:])
	}
}

func (j *Job) rotate(b block, scratch *parallel.Scratch) {
	kernel, cos, sin, width := j.kernels.RotateHalves, b.cos, b.sin, j.Pairs
	if j.Interleaved {
		kernel, width = j.kernels.RotateNeighbours, 2*j.Pairs
		cos, sin = parallel.Take[float32](scratch, b.tokens*width), parallel.Take[float32](scratch, b.tokens*width)
		j.interleave(cos, width, 1, b.cos, b.cos)
		j.interleave(sin, width, -1, b.sin, b.sin)
	}
	args := micro.RotateArgs{Pairs: j.Pairs, Direction: 1, OutAhead: pageElements, XAhead: pageElements}
	if j.Inverse {
		args.Direction = -1
	}
	if &j.Out.Data[0] != &j.X.Data[0] {
		args.Rest = j.Out.Dim - 2*j.Pairs
	}
	from := func(head, token int) {
		args.Out, args.X = address(&j.Out, b.batch, b.head+head, b.token+token), address(&j.X, b.batch, b.head+head, b.token+token)
		args.Cos, args.Sin = &cos[token*width], &sin[token*width]
		kernel(args)
	}

	// Follow the output's memory, unless that leaves a call only a row or two.
	if b.tokens == 1 || b.heads > 2 && j.Out.HeadStride < j.Out.TokenStride {
		args.Rows, args.OutStride, args.XStride = b.heads, j.Out.HeadStride, j.X.HeadStride
		for token := range b.tokens {
			from(0, token)
		}
		return
	}
	args.Rows, args.OutStride, args.XStride = b.tokens, j.Out.TokenStride, j.X.TokenStride
	args.CosStride, args.SinStride = width, width
	if b.heads > 2 {
		args.OutAhead, args.XAhead = j.Out.HeadStride, j.X.HeadStride
	}
	for head := range b.heads {
		from(head, 0)
	}
}

func address(v *tensor.View[float32], batch, head, token int) *float32 {
	return &v.Data[batch*v.BatchStride+head*v.HeadStride+token*v.TokenStride]
}
