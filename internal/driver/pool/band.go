package pool

import (
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/tensor"
)

// A band is evenly spaced rows, of a tile's width.
type band struct {
	data   []float32
	stride int
}

func repeated(row []float32) band { return band{row, 0} }

func (b band) from(row int) band { return band{b.data[row*b.stride:], b.stride} }

func (b band) going(direction int) band { return band{b.data, direction * b.stride} }

// A sequence is an input whose hidden tokens read as a filler.
type sequence struct {
	tensor.Matrix[float32]
	mask, special []bool // either may be nil
	filler        *tileRow
}

func (x *sequence) isPadding(token int) bool { return x.mask != nil && !x.mask[token] }

func (x *sequence) isSpecial(token int) bool { return x.special != nil && x.special[token] }

func (x *sequence) hidden(token int) bool { return x.isPadding(token) || x.isSpecial(token) }

// The directions of a run.
const (
	onward   = 1
	backward = -1
)

// run returns how many tokens from first, up to most, are of first's kind.
func (x *sequence) run(first, most, direction int) int {
	if x.mask == nil && x.special == nil {
		return most
	}
	n, padding, special := 1, x.isPadding(first), x.isSpecial(first)
	for n < most && x.isPadding(first+n*direction) == padding && x.isSpecial(first+n*direction) == special {
		n++
	}
	return n
}

// consecutive returns how many of the first tokens, up to most, follow one another.
func consecutive(tokens []int, most int) int {
	n := 1
	for n < min(most, len(tokens)) && tokens[n] == tokens[0]+n {
		n++
	}
	return n
}

// A fold combines one or more rows into the row out. It takes five, and then the result so far
// with each next four, however the rows are handed to it.
type fold struct {
	tile    tile
	kernel  func(micro.PoolArgs)
	out     band
	count   int
	pending [micro.PoolInputs]band
}

// add takes the first n rows of x.
func (f *fold) add(n int, x band) {
	const fresh = micro.PoolInputs - 1
	for row := 0; row < n; {
		if f.count < len(f.pending) {
			f.pending[f.count] = x.from(row)
			f.count, row = f.count+1, row+1
			continue
		}
		f.flush()
		if steps := (n - row) / fresh; steps > 0 {
			every := func(i int) band { return band{x.from(row + i).data, fresh * x.stride} }
			f.kernel(f.tile.args(steps, f.pending[0], f.pending[0], every(0), every(1), every(2), every(3)))
			row += steps * fresh
		}
	}
}

// flush brings out up to date.
func (f *fold) flush() {
	f.kernel(f.tile.args(1, f.out, f.pending[:f.count]...))
	f.pending[0], f.count = repeated(f.out.data), 1
}
