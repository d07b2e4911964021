package pool

import (
	"slices"

	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

// SegmentMax writes each segment's maximum to the row that its id names.
func SegmentMax(out, x tensor.Matrix[float32], segments []int, mask []bool, threads int) {
	j := segmentJob{out: out, x: sequence{Matrix: x, mask: mask, filler: infinite}, ids: segments, write: (*segmentJob).perSegment}
	j.run(threads)
}

// SegmentMaxPerToken writes each segment's maximum to the rows of its tokens.
func SegmentMaxPerToken(out, x tensor.Matrix[float32], segments []int, mask []bool, threads int) {
	j := segmentJob{out: out, x: sequence{Matrix: x, mask: mask, filler: infinite}, ids: segments, write: (*segmentJob).perToken}
	if streams(out) && &out.Data[0] != &x.Data[0] {
		j.write = (*segmentJob).streamPerToken
	}
	j.run(threads)
}

// A segmentJob takes the maximum of each segment, and at once does something with it.
type segmentJob struct {
	tiling
	out   tensor.Matrix[float32]
	x     sequence
	ids   []int
	order []int // the tokens, sorted by id; a tile's first and end count along this
	write func(j *segmentJob, t tile, s segment)
	mix   mixer // for Mix alone
	back  segmentGradients
}

// A segment is order[first:end], with its maximum over a tile's channels.
type segment struct {
	first, end int
	max        band
	gradient   band // room for the maximum's
}

func (j *segmentJob) run(threads int) {
	parallel.Hold(func(scratch *parallel.Scratch) {
		j.order = sortTokens(j.ids, scratch)
		longest := 0
		for first, end := 0, 0; first < len(j.order); first = end {
			end = j.segmentEnd(first)
			longest = max(longest, end-first)
		}
		j.tiling = newTiling(j.x.Rows, j.x.Cols, rowsPerTask(j.x.Cols), longest, threads)
		segmentLoop.Run(j, j.tasks(), j.threads)
	})
}

// segmentLoop's tasks each serve the segments that begin in their tile, to the end.
var segmentLoop = parallel.NewLoop(func(j *segmentJob, task int, scratch *parallel.Scratch) {
	t := j.tile(task)
	s := segment{first: t.first, max: repeated(t.room(1, scratch).data), gradient: repeated(t.room(1, scratch).data)}
	if len(j.order) == 0 {
		j.writeUnused(&t, 0, j.out.Rows)
	}
	for s.first > 0 && s.first < t.end && j.id(s.first) == j.id(s.first-1) {
		s.first++
	}
	for ; s.first < t.end; s.first = s.end {
		s.end = j.segmentEnd(s.first)
		best := fold{tile: t, kernel: t.kernels.PoolMax, out: s.max}
		j.eachRun(s, &j.x, j.tileRows, func(token, n int) { best.add(n, t.tokens(&j.x, token)) })
		best.flush()
		j.write(j, t, s)
	}
})

func (j *segmentJob) id(i int) int { return j.ids[j.order[i]] }

func (j *segmentJob) segmentEnd(first int) int {
	id, end := j.id(first), first+1
	for end < len(j.order) && j.id(end) == id {
		end++
	}
	return end
}

// eachRun cuts a segment into runs of up to most neighbours, which are of one kind in x.
func (j *segmentJob) eachRun(s segment, x *sequence, most int, do func(token, n int)) {
	for tokens := j.order[s.first:s.end]; len(tokens) > 0; {
		token, neighbours := tokens[0], consecutive(tokens, most)
		for end := token + neighbours; token < end; {
			n := x.run(token, end-token, onward)
			do(token, n)
			token += n
		}
		tokens = tokens[neighbours:]
	}
}

func (j *segmentJob) perToken(t tile, s segment) {
	j.eachRun(s, &j.x, j.tileRows, func(token, n int) { t.max(n, t.rows(&j.out, token), s.max) })
}

// streamPerToken fetches the following tokens meanwhile, so that reading and writing overlap.
func (j *segmentJob) streamPerToken(t tile, s segment) {
	ahead := s.end
	j.eachRun(s, &j.x, j.tileRows, func(token, n int) {
		t.stream(n, t.rows(&j.out, token), t.tokens(&j.x, j.order[min(ahead, len(j.order)-1)]), s.max)
		ahead += n
	})
	if s.end >= t.end {
		t.kernels.PoolFence(micro.PoolArgs{})
	}
}

// perSegment also writes the unused rows that follow the segment's, or come before the first.
func (j *segmentJob) perSegment(t tile, s segment) {
	id, next := j.id(s.first), j.out.Rows
	if s.first == 0 {
		j.writeUnused(&t, 0, id)
	}
	if s.end < len(j.order) {
		next = j.id(s.end)
	}
	t.max(1, t.rows(&j.out, id), s.max)
	j.writeUnused(&t, id+1, next)
}

func (j *segmentJob) writeUnused(t *tile, first, end int) {
	for id := first; id < end; id++ {
		t.max(1, t.rows(&j.out, id), repeated(infinite[:]))
	}
}

// sortTokens returns the tokens in the order of their ids. A radix sort keeps that linear.
func sortTokens(ids []int, scratch *parallel.Scratch) []int {
	order := parallel.Take[int](scratch, len(ids))
	for token := range order {
		order[token] = token
	}
	if slices.IsSorted(ids) {
		return order
	}
	sorted, largest := parallel.Take[int](scratch, len(ids)), slices.Max(ids)
	for shift := 0; largest>>shift > 0; shift += 8 {
		var next [256]int // for each digit, first its count and then its next place
		for _, id := range ids {
			next[byte(id>>shift)]++
		}
		place := 0
		for digit, count := range next {
			next[digit], place = place, place+count
		}
		for _, token := range order {
			digit := byte(ids[token] >> shift)
			sorted[next[digit]] = token
			next[digit]++
		}
		order, sorted = sorted, order
	}
	return order
}
