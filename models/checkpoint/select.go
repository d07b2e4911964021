package checkpoint

import (
	"io"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/files"
)

// Slice returns s for tensors with one more axis, the first, of the given length. It reads them at
// one index of that, such as one expert's.
func (s Scope) Slice(index, length int) Scope {
	if index < 0 || index >= length {
		s.c.failf("the tensors under %q have no slice %d of %d", s.path, index, length)
	}
	s.index, s.slices = index, length
	return s
}

func (s Scope) takeSlice(name string, shape []int) *files.Tensor {
	index, length := int64(s.index), s.slices
	if s.slices = 0; s.c.trainable != nil {
		s.c.Check(files.Unsupportedf("a slice of tensor %q cannot be trained", s.path+name))
	}
	whole := s.take(name, append([]int{length}, shape...)...)
	if whole == nil {
		return nil
	}
	t, size := *whole, whole.Data.Size()/int64(length)
	t.Shape, t.Data = t.Shape[1:], io.NewSectionReader(t.Data, index*size, size)
	return &t
}

// Alternating is like [Scope.Weights] for a tensor in which two parts take turns, so many rows at a time.
// The result has all of the first part's rows, and then the second's.
func (s Scope) Alternating(name string, rows, cols, turn int) *kernels.Weights {
	if turn < 1 || rows < 1 || rows%2 != 0 || rows/2%turn != 0 || s.c.trainable != nil {
		s.c.failf("the %d rows of tensor %q cannot be read in turns of %d", rows, s.path+name, turn)
	}
	if m := s.matrix(name, rows, cols); !s.c.Failed() {
		if all := s.packEach([][]matrix{m.inTurns(turn)}); all != nil {
			return all[0]
		}
	}
	return nil
}

// inTurns returns the rows of the first of two parts, and then of the second.
func (m matrix) inTurns(turn int) (run []matrix) {
	rows := m.rows
	for part := range 2 {
		if turn == 1 {
			m.first, m.rows, m.skip = part, rows/2, 1
			run = append(run, m)
			continue
		}
		for m.first, m.rows = part*turn, turn; m.first < rows; m.first += 2 * turn {
			run = append(run, m)
		}
	}
	return run
}
