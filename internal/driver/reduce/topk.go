package reduce

import (
	"math"
	"slices"

	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/parallel"
)

// MaxRanked is the most elements that TopK tells apart.
const MaxRanked = 1 << 32

const rankedBlock = 128

// TopK fills indices, which is not empty, with those of the largest elements of x in their order.
//
// They all lie in the len(indices) blocks with the largest maxima, so only those are looked into.
func TopK(indices []int, x []float32) {
	table, blocks := isa.Active(), parallel.Pieces(len(x), rankedBlock)
	block := func(i int) []float32 { return x[i*rankedBlock : i*rankedBlock+min(rankedBlock, len(x)-i*rankedBlock)] }
	parallel.Hold(func(scratch *parallel.Scratch) {
		chosen, best := newLeaders(scratch, min(len(indices), blocks)), newLeaders(scratch, len(indices))
		for i := range blocks {
			chosen.offer(rankOf(float32(largestOfBlock(table, block(i), nil)), i))
		}
		if chosen.settle(); chosen.count == best.count {
			best.worst = chosen.worst | math.MaxUint32 // so many elements are at least as large as the last block's maximum
		}
		for _, r := range chosen.ranks {
			for i, value := range block(r.index()) {
				best.offer(rankOf(value, r.index()*rankedBlock+i))
			}
		}
		best.settle()
		for i, r := range best.ranks {
			indices[i] = r.index()
		}
	})
}

// A rank holds a value above its index, such that the better element has the lower rank.
type rank uint64

func rankOf(value float32, index int) rank {
	if value != value {
		return rank(index)
	}
	bits := math.Float32bits(value + 0) // the sum turns −0 into +0
	return rank(bits^^uint32(int32(bits)>>31)>>1)<<32 | rank(index)
}

func (r rank) index() int { return int(uint32(r)) }

// leaders keeps the count lowest of the ranks that it is offered.
type leaders struct {
	ranks []rank // with room for as many again, so that it seldom sorts
	count int
	worst rank // that is still of interest
}

func newLeaders(scratch *parallel.Scratch, count int) leaders {
	return leaders{parallel.Take[rank](scratch, 2*count)[:0], count, math.MaxUint64}
}

func (l *leaders) offer(r rank) {
	if r <= l.worst {
		l.add(r)
	}
}

func (l *leaders) add(r rank) {
	l.ranks = l.ranks[:len(l.ranks)+1]
	if l.ranks[len(l.ranks)-1] = r; len(l.ranks) == cap(l.ranks) {
		l.settle()
	}
}

// settle leaves the leaders in their order. There must have been enough offers.
func (l *leaders) settle() {
	slices.Sort(l.ranks)
	l.ranks = l.ranks[:l.count]
	l.worst = l.ranks[l.count-1]
}
