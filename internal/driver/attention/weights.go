package attention

import (
	"errors"
	"fmt"
	"sort"

	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
)

// A Span is the keys from Start up to, but not including, End.
type Span = struct{ Start, End int }

// weightsJob writes the probabilities of chosen queries, or their sums over spans.
type weightsJob struct {
	wave         // has no sequences: each task finds its own
	chosen []int // nil for all queries
	spans  []Span
	summed bool

	queriesPerTask int
}

var weightsLoop = parallel.NewLoop((*weightsJob).do)

// Weights checks p, and writes to Out each key's probability for the chosen queries, or for all if nil.
func (p *Problem) Weights(queries []int) error {
	j := weightsJob{wave: wave{Problem: *p}, chosen: queries}
	return j.run(p.keys, "a row for each chosen query, with an element for each key")
}

// Mass is Weights, summed over each span of keys.
func (p *Problem) Mass(queries []int, spans []Span) error {
	j := weightsJob{wave: wave{Problem: *p}, chosen: queries, spans: spans, summed: true}
	return j.run(len(spans), "a row for each chosen query, with an element for each span")
}

func (j *weightsJob) run(cols int, reason string) error {
	rows := j.Q.Tokens
	if j.chosen != nil {
		rows = len(j.chosen)
	}
	if err := j.prepare(rows, cols, reason); err != nil {
		return err
	}
	if j.LogSumExp != nil {
		return errors.New("option LogSumExp is set, but only Attention writes it")
	}
	if j.Dropout.Rate > 0 {
		return errors.New("option Dropout is set, but these are the weights before it")
	}
	for i, query := range j.chosen {
		if query < 0 || query >= j.Q.Tokens {
			return fmt.Errorf("queries[%d] is %d, but q has %d tokens", i, query, j.Q.Tokens)
		}
	}
	for i, span := range j.spans {
		if span.Start < 0 || span.End < span.Start || span.End > j.keys {
			return fmt.Errorf("spans[%d] runs from %d to %d, but must lie in order within the %d keys", i, span.Start, span.End, j.keys)
		}
	}
	if !j.nothingToWrite() {
		j.share()
	}
	return j.contextErr()
}

func (j *weightsJob) share() {
	const nanosPerMultiplyAdd, mostRows = 0.04, 32
	j.table = isa.Active()
	groups := j.Q.Batch * j.groups
	work := float64(groups*j.Out.Tokens*j.groupSize) * float64(j.keys) * float64(j.Q.Dim+16) * nanosPerMultiplyAdd
	threads := parallel.Threads(j.Threads, work)
	j.queriesPerTask = max(min(mostRows/j.groupSize, groups*j.Out.Tokens/threads), 1)
	weightsLoop.Run(j, groups*parallel.Pieces(j.Out.Tokens, j.queriesPerTask), threads)
}

// do serves some chosen queries of one group. Those that follow each other read the keys together.
func (j *weightsJob) do(index int, scratch *parallel.Scratch) {
	chunks := parallel.Pieces(j.Out.Tokens, j.queriesPerTask)
	outRow, group, batch := index%chunks*j.queriesPerTask, index/chunks%j.groups, index/chunks/j.groups
	for end := min(outRow+j.queriesPerTask, j.Out.Tokens); outRow < end && !j.cancelled(); {
		s, query := j.locate(batch, outRow)
		n := 1
		for outRow+n < end && query+n < s.queries && (j.chosen == nil || j.chosen[outRow+n] == j.chosen[outRow]+n) {
			n++
		}
		t := weightsTask{spans: j.spans, out: j.Out.Data[batch*j.Out.BatchStride+outRow*j.Out.TokenStride:]}
		t.task = task{wave: &j.wave, seq: s, block: j.shortBlock(micro.RowBlock), scratch: scratch}
		t.listRows(group, 1, query*j.groupSize, n*j.groupSize, 1)
		t.setUp()
		if t.sumWeights(); j.summed {
			t.writeMasses()
		} else {
			t.writeWeights()
		}
		outRow += n
	}
}

// locate returns the sequence of a row of the output, and the row's query within it.
func (j *weightsJob) locate(batch, outRow int) (s sequence, query int) {
	if query = outRow; j.chosen != nil {
		query = j.chosen[outRow]
	}
	if j.QueryStarts != nil {
		batch = sort.SearchInts(j.QueryStarts, query+1) - 1
	}
	s = j.sequence(batch)
	return s, query - s.firstQuery
}
