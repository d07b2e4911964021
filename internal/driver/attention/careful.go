package attention

import (
	"math"

	"github.com/heed/heed/internal/parallel"
)

// A hidden key gets the weight 0, but 0·NaN is NaN. So a task that hid keys and ends with a result
// that is not finite runs once more, carefully: the products then see 0 for each such value, and the
// value itself is added afterwards, only for the rows that see its key. All finite sums keep their
// order, and so their bits.
type careful struct {
	original, cleaned []float32 // a block of values, with rows of the same size
	size              int
	tainted           []int // the block's keys whose values differ between the two
}

// beCareful reports whether the task must run again, given its probe, and readies it for that.
func (t *task) beCareful(probe float32) bool {
	if probe == 0 || !t.hiding || t.careful.size > 0 {
		return false
	}
	size := padded(t.valueDim)
	t.careful = careful{
		original: t.floats(t.block * size), cleaned: t.floats(t.block * size), size: size,
		tainted: parallel.Take[int](t.scratch, t.block),
	}
	return size > 0
}

func finite(x float32) bool { return math.Abs(float64(x)) <= math.MaxFloat32 }

// cleanValues returns a copy of a block's values with zeros for those that are not finite.
func (t *task) cleanValues(values matrix, keys int) matrix {
	c := &t.careful
	t.staged(values, keys, c.original, c.size)
	values = t.staged(values, keys, c.cleaned, c.size)
	c.tainted = c.tainted[:0]
	for key := range keys {
		clean, row := true, c.cleaned[key*c.size:][:c.size]
		for d, x := range row {
			if !finite(x) {
				clean, row[d] = false, 0
			}
		}
		if !clean {
			c.tainted = append(c.tainted, key)
		}
	}
	return values
}

// A column is the elements of one row of a task, wherever its path keeps them.
type column struct {
	data []float32
	step int
}

// addTainted adds what cleanValues took out of block b to one row's total. The row has weights
// for the given keys.
func (t *task) addTainted(b *block, row int, keys keyRange, weights, total column) {
	c, seen := &t.careful, t.seenByAny(&t.seq, t.query[row], t.query[row]).within(keys)
	for _, i := range c.tainted {
		key := b.first + i
		if key < seen.first || key >= seen.end ||
			t.masked && !t.Mask.Data[t.maskRows[row]+t.seq.firstKey+key] ||
			t.biased && t.Bias.Data[t.biasRows[row]+t.seq.firstKey+key] == minusInf {
			continue
		}
		weight := weights.data[(key-keys.first)*weights.step]
		for d, x := range c.original[i*c.size:][:c.size] {
			if !finite(x) {
				total.data[d*total.step] += weight * x
			}
		}
	}
}
