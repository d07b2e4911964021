package attention

import (
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
)

// A sequence is queries and the keys they attend to: a batch row, or one of a packed row.
// Within it, both count from 0.
//
// Its query heads fall into groups that read the same keys; with relative positions, each head is
// a group. The rows of a group are its (query, head) pairs, query by query, so neighbouring rows see
// nearly the same keys.
type sequence struct {
	batch               int
	firstQuery, queries int
	firstKey, keys      int
	offset              int // the position of query 0
	index, left         int // its place in the call, and how far back its queries see

	// From the shape alone:
	rows, tiledRows int // of each group, and how many of the first go in tiles
	firstSpan, span int // split s is the keys from (firstSpan+s)·span on
	splits          int

	// From the threads and the instruction set:
	groupsPerTask, rowsPerTask int // the latter for tiles

	// Where it starts within its wave:
	firstTask, firstMerge, firstPartial int
}

func (s *sequence) position(query int) int { return query + s.offset }

func (p *Problem) sequenceCount() int {
	if p.QueryStarts != nil {
		return len(p.QueryStarts) - 1
	}
	return p.Q.Batch
}

func (p *Problem) sequence(i int) sequence {
	s := sequence{batch: i, queries: p.Q.Tokens, keys: p.keys, offset: p.Offset, index: i, left: p.Left}
	if p.QueryStarts != nil {
		s.batch = 0
		s.firstQuery, s.queries = p.QueryStarts[i], p.QueryStarts[i+1]-p.QueryStarts[i]
		s.firstKey, s.keys = p.KeyStarts[i], p.KeyStarts[i+1]-p.KeyStarts[i]
	}
	earliest := min(s.keys-s.queries, 0) // queries that outnumber the keys which exist end in padding too
	if p.KeyLengths != nil {
		s.keys = p.KeyLengths[i]
	}
	if p.layout != nil {
		h := p.histories[i]
		s.firstKey, s.keys = 0, h.Tokens+s.queries
		if h.Window > 0 {
			s.left = min(h.Window-1, Unlimited)
		}
	}
	if !p.HasOffset {
		s.offset = max(s.keys-s.queries, earliest)
	}
	return s
}

// A keyRange is the keys from first up to, but not including, end.
type keyRange struct{ first, end int }

func (r keyRange) len() int { return max(r.end-r.first, 0) }

func (r keyRange) within(other keyRange) keyRange {
	return keyRange{max(r.first, other.first), min(r.end, other.end)}
}

// seenByAny returns the keys that the window shows to at least one of the queries first to last.
func (p *Problem) seenByAny(s *sequence, first, last int) keyRange {
	return keyRange{max(s.position(first)-s.left, 0), min(s.position(last)+p.Right+1, s.keys)}
}

// seenByAll returns the keys that the window shows to each of the queries first to last.
func (p *Problem) seenByAll(s *sequence, first, last int) keyRange {
	return p.seenByAny(s, last, first)
}

// A Path is one of the two ways to compute attention.
type Path int

// The paths.
const (
	ByShape Path = iota // whichever suits a sequence
	ByTiles
	ByRows
)

// ForcedPath lets tests send small inputs down either path.
var ForcedPath Path

const (
	tileBlock = 128 // keys
	// wantedTasks is how many tasks one sequence should give, so that a large machine has work.
	// It also bounds the splits, which the merge takes as one block, so it is at most micro.RowBlock.
	wantedTasks = 64
	// A split is worth merging only with this many keys.
	shortestRowSpan, shortestTileSpan = 256, 1024
	// nominalLanes and nominalTile stand in for the real widths wherever a choice affects rounding.
	nominalLanes, nominalTile = 16, 64
)

// cut makes the choices that affect rounding.
func (p *Problem) cut(s *sequence) {
	s.rows = s.queries * p.groupSize
	s.tiledRows = p.rowsToTile(s.rows)
	tasks, shortest := p.groups, shortestRowSpan
	if s.tiledRows > 0 {
		tasks, shortest = tasks*parallel.Pieces(s.tiledRows, nominalTile), shortestTileSpan
	}

	s.firstSpan, s.span, s.splits = 0, Unlimited, 1
	seen := p.seenByAny(s, 0, s.queries-1)
	if p.layout != nil || s.rows == 0 || seen.len() < 2*shortest || tasks >= wantedTasks {
		return
	}
	wanted := parallel.Pieces(wantedTasks, tasks)
	for s.span = parallel.Pieces(seen.len(), wanted*shortest) * shortest; ; s.span += shortest {
		s.firstSpan = seen.first / s.span
		if s.splits = parallel.Pieces(seen.end, s.span) - s.firstSpan; s.splits <= wantedTasks {
			return
		}
	}
}

// shortBlock shortens a block of keys for very large heads, to keep each microkernel call brief.
func (p *Problem) shortBlock(block int) int {
	for block > micro.RowUnit && block*max(p.Q.Dim, p.valueDim) > 1<<16 {
		block /= 2
	}
	return block
}

// rowsToTile compares the vector instructions that each path spends on a key. Few rows go by rows,
// and so do the last few of a short sequence, if they would leave a vector mostly idle.
func (p *Problem) rowsToTile(rows int) int {
	perRow := (padded(p.Q.Dim) + padded(p.valueDim) + 96) * 5 / 4 / nominalLanes
	perVector := p.Q.Dim + p.valueDim + 16
	switch rest := rows % nominalLanes; {
	case ForcedPath == ByTiles, p.Dropout.Rate > 0:
		return rows
	case p.layout != nil && ForcedPath == ByShape:
		return pagedRowsToTile(rows)
	case ForcedPath == ByRows, rows < nominalLanes && rows*perRow < perVector:
		return 0
	case rows < 2*nominalTile && rest*perRow < perVector/2:
		return rows - rest
	}
	return rows
}

func padded(dim int) int { return parallel.Pieces(dim, micro.RowUnit) * micro.RowUnit }

// nanoseconds estimates one thread's time for a sequence.
func (p *Problem) nanoseconds(s *sequence) float64 {
	const perMultiplyAdd, perElementRead, perRow = 0.012, 0.05, 30
	keys := float64(min(p.seenByAny(s, 0, s.queries-1).len(), min(s.left, s.keys)+min(p.Right, s.keys)+nominalTile))
	rows, dims := float64(s.rows), float64(p.Q.Dim+p.valueDim+16)
	return float64(p.groups) * (keys*dims*(rows*perMultiplyAdd+perElementRead) + rows*perRow)
}

// share sizes a sequence's tasks, aiming at no fewer than the given number.
func (p *Problem) share(s *sequence, shape micro.Shape, tasks int) {
	const mostRows = 16 // of several groups, whose small steps are then taken together
	s.groupsPerTask, s.rowsPerTask = 1, 1
	if s.tiledRows == 0 {
		s.groupsPerTask = max(min(mostRows/max(s.rows, 1), p.groups*s.splits/tasks), 1)
		return
	}
	// A task's tiles share each block of keys while it is in cache, and must stay there themselves.
	const cachedValues = 1 << 15
	width := shape.TileWidth()
	tiles := parallel.Pieces(s.tiledRows, width)
	perTask := max(min(cachedValues/((p.Q.Dim+p.valueDim+1)*width)+1, maxTiles, tiles*p.groups*s.splits/tasks), 1)
	s.rowsPerTask = width * max(parallel.Pieces(tiles, max(parallel.Pieces(tiles, perTask), 1)), 1)
}

// chunks returns how many tasks share a group's rows: those with tiles, and one for any rows left.
func (s *sequence) chunks() int {
	return parallel.Pieces(s.tiledRows, s.rowsPerTask) + min(s.rows-s.tiledRows, 1)
}

func (p *Problem) taskCount(s *sequence) int {
	return parallel.Pieces(p.groups, s.groupsPerTask) * s.splits * s.chunks()
}
