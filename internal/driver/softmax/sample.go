package softmax

import (
	"math"
	"math/rand/v2"

	"github.com/heed/heed/internal/driver/reduce"
	"github.com/heed/heed/internal/exact"
	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
)

// Sampling is the public type's twin, once checked.
type Sampling struct {
	RepetitionPenalty, Temperature float32
	TopK                           int
	TopP, MinP                     float32
	Threads                        int
}

// Penalises reports whether the history matters.
func (s Sampling) Penalises() bool { return s.RepetitionPenalty != 0 && s.RepetitionPenalty != 1 }

// Sample returns a token and the largest logit. If that is not finite, the token is the one that has it.
func Sample(logits []float32, history []int, random rand.Source, s Sampling) (token int, largest float32) {
	parallel.Hold(func(scratch *parallel.Scratch) {
		if s.Penalises() {
			logits = penalised(logits, history, s.RepetitionPenalty, scratch)
		}
		token = reduce.Argmax(logits, s.Threads)
		if largest = logits[token]; s.Temperature > 0 && max(largest, -largest) <= math.MaxFloat32 {
			token = drawFiltered(logits, token, random, s, scratch)
		}
	})
	return token, largest
}

// penalised returns a copy of the logits, in which those that are finite stay so.
func penalised(logits []float32, history []int, penalty float32, scratch *parallel.Scratch) []float32 {
	out := parallel.Take[float32](scratch, len(logits))
	copy(out, logits)
	for _, id := range history {
		if logit := logits[id]; -math.MaxFloat32 <= logit && logit < 0 {
			out[id] = max(logit*penalty, -math.MaxFloat32)
		} else if 0 < logit && logit <= math.MaxFloat32 {
			out[id] = min(logit/penalty, math.MaxFloat32)
		}
	}
	return out
}

const sampleBlock = 512

// A cut divides the tokens, which are in the order of falling logits and then of rising indices. Those
// before it have a logit above floor, or equal to it at an index below end.
type cut struct {
	floor float32
	end   int
}

// A lottery draws from the tokens before a cut.
type lottery struct {
	table   *micro.Table
	logits  []float32
	args    micro.SoftmaxArgs
	cut     cut
	blocks  []float32 // the weight in each
	total   float64
	weights []float32 // of the tokens of one block
	threads int
}

// drawFiltered draws an index from the softmax of the logits, whose largest is the finite one at best.
//
// Nothing is sorted. Top-k and min-p are floors for a logit. Top-p is met by rejection: a token is in
// the nucleus if those before it weigh less than p, and if it is not, neither is any after it, so the
// next draw is among those before.
func drawFiltered(logits []float32, best int, random rand.Source, f Sampling, scratch *parallel.Scratch) int {
	l := newLottery(logits, logits[best], f.Temperature, scratch)
	l.threads = parallel.Threads(f.Threads, nanosPerElement*float64(len(logits)))
	kept := cut{float32(math.Inf(-1)), len(logits)}
	if 0 < f.TopK && f.TopK < len(logits) {
		top := parallel.Take[int](scratch, f.TopK)
		reduce.TopK(top, logits)
		kept.floor = logits[top[f.TopK-1]]
	}
	nucleus := math.Inf(1)
	if 0 < f.TopP && f.TopP < 1 {
		l.narrow(kept)
		if nucleus = float64(f.TopP) * l.total; nucleus <= 1 { // the weight of the best
			return best
		}
	}
	if f.MinP > 0 {
		kept.floor = max(kept.floor, float32(float64(logits[best])+float64(float64(f.Temperature)*exact.Log(float64(f.MinP)))))
	}
	for l.narrow(kept); ; {
		drawn := l.draw(random)
		if l.total <= nucleus {
			return drawn
		}
		if l.narrow(cut{logits[drawn], drawn}); l.total < nucleus {
			return drawn
		}
	}
}

func newLottery(logits []float32, largest, temperature float32, scratch *parallel.Scratch) lottery {
	factor, scale := splitScale(min(1/temperature, math.MaxFloat32))
	statistics := parallel.Take[float32](scratch, 2)
	statistics[0] = largest * factor
	l := lottery{
		table: isa.Active(), logits: logits, cut: cut{end: -1},
		args:   micro.SoftmaxArgs{Rows: 1, Max: &statistics[0], Sum: &statistics[1], Factor: factor, Scale: min(scale*math.Log2E, math.MaxFloat32)},
		blocks: parallel.Take[float32](scratch, parallel.Pieces(len(logits), sampleBlock)), weights: parallel.Take[float32](scratch, sampleBlock),
	}
	for i := range l.blocks {
		l.blocks[i] = 1 // not known to be empty
	}
	return l
}

// narrow moves the cut to c, which is no later than it was.
func (l *lottery) narrow(c cut) {
	if c == l.cut {
		return
	}
	l.cut, l.total = c, 0
	weighLoop.Run(l, parallel.Pieces(len(l.blocks), blocksPerTask), l.threads)
	for _, weight := range l.blocks {
		l.total += float64(weight)
	}
}

const blocksPerTask = 8

var weighLoop = parallel.NewLoop(func(l *lottery, task int, scratch *parallel.Scratch) {
	args, above := l.args, math.Nextafter32(l.cut.floor, float32(math.Inf(1)))
	args.Sum = &parallel.Take[float32](scratch, 1)[0]
	weigh := func(start, end int, floor float32) float32 {
		if start == end {
			return 0
		}
		args.X, args.Cols, args.Floor = &l.logits[start], end-start, floor
		l.table.ExpSumFrom(args)
		return *args.Sum
	}
	for i := task * blocksPerTask; i < min((task+1)*blocksPerTask, len(l.blocks)); i++ {
		if l.blocks[i] > 0 {
			start, end := l.bounds(i)
			middle := min(max(l.cut.end, start), end)
			l.blocks[i] = weigh(start, middle, l.cut.floor) + weigh(middle, end, above)
		}
	}
})

func (l *lottery) bounds(block int) (start, end int) {
	return block * sampleBlock, min((block+1)*sampleBlock, len(l.logits))
}

func (l *lottery) draw(random rand.Source) int {
	block, rest := locate(l.blocks, float64(float64(random.Uint64()>>11)*0x1p-53*l.total))
	start, end := l.bounds(block)
	l.args.Out, l.args.X, l.args.Cols = &l.weights[0], &l.logits[start], end-start
	l.table.RowExp(l.args)
	for i, logit := range l.logits[start:end] {
		if logit < l.cut.floor || logit == l.cut.floor && start+i >= l.cut.end {
			l.weights[i] = 0
		}
	}
	token, _ := locate(l.weights[:end-start], rest)
	return start + token
}

// locate returns which of the weights, laid end to end, covers a point, and how far into it that is.
// Rounding may put the point past them all, and then it is in the last that has any weight.
func locate(weights []float32, point float64) (index int, rest float64) {
	for i, weight := range weights {
		if weight > 0 {
			index, rest = i, point
			if point -= float64(weight); point < 0 {
				break
			}
		}
	}
	return index, rest
}
