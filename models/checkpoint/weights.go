package checkpoint

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/files"
	"github.com/heed/heed/tensor"
)

// Weights returns a rows × cols tensor, packed in the type that the file has, or nil after any fault.
// It is packed as it is read, so no weight is held twice.
func (s Scope) Weights(name string, rows, cols int) *kernels.Weights {
	if all := s.Stacked(cols, Part{name, rows}); all != nil {
		return all[0]
	}
	return nil
}

// A Part is one of several tensors that are joined.
type Part struct {
	Name string
	Rows int
}

// Stacked is like [Scope.Weights] for several tensors, one below the other. Neighbours of one type
// are joined, so the result usually has one element.
func (s Scope) Stacked(cols int, parts ...Part) []*kernels.Weights {
	var runs [][]matrix
	for i, part := range parts {
		m := s.matrix(part.Name, part.Rows, cols)
		if s.c.Failed() {
			return nil
		}
		if i == 0 || runs[len(runs)-1][0].Type != m.Type {
			runs = append(runs, nil)
		}
		runs[len(runs)-1] = append(runs[len(runs)-1], m)
	}
	return s.packEach(runs)
}

// Split is like [Scope.Weights] for a tensor that is cut into parts with the given numbers of rows.
func (s Scope) Split(name string, cols int, rows ...int) []*kernels.Weights {
	total := 0
	for _, n := range rows {
		if total += n; n < 0 || total < 0 {
			s.c.failf("tensor %q cannot be cut into parts of %v rows", s.path+name, rows)
		}
	}
	m, runs := s.matrix(name, total, cols), make([][]matrix, len(rows))
	for i, n := range rows {
		m.rows = n
		runs[i] = []matrix{m}
		m.first += n
	}
	return s.packEach(runs)
}

// A matrix is some rows of a tensor.
type matrix struct {
	*files.Tensor
	first, rows, cols int
	skip              int  // rows of the tensor between two of its own
	height            int  // of the whole
	transposed        bool // the data hold them as columns
}

func (s Scope) matrix(name string, rows, cols int) matrix {
	shape := []int{rows, cols}
	if s.transposed {
		shape = []int{cols, rows}
	}
	t := s.take(name, shape...)
	return matrix{Tensor: t, rows: rows, cols: cols, height: rows, transposed: t != nil && t.Transposed != s.transposed}
}

// packEach makes one Weights of each run of matrices.
func (s Scope) packEach(runs [][]matrix) []*kernels.Weights {
	var all []*kernels.Weights
	for i := 0; i < len(runs) && !s.c.Failed(); i++ {
		w, err := s.pack(runs[i])
		if err != nil {
			s.c.Check(fmt.Errorf("tensor %q: %w", runs[i][0].Name, err))
		} else if d := s.c.trainable; d != nil && !d.Trains(runs[i][0].Tensor) {
			d.FixedBytes += int64(w.Bytes())
		}
		all = append(all, w)
	}
	if s.c.Failed() {
		return nil
	}
	return all
}

func (s Scope) pack(run []matrix) (*kernels.Weights, error) {
	rows, cols := 0, run[0].cols
	for _, m := range run {
		rows += m.rows
	}
	if s.c.trainable.Trains(run[0].Tensor) {
		return s.trainableWeights(run, rows, cols)
	}
	switch run[0].Type {
	case files.F16:
		return packFloats[tensor.Float16](s, run, rows, cols)
	case files.BF16:
		return packFloats[tensor.BFloat16](s, run, rows, cols)
	case files.F32:
		return packFloats[float32](s, run, rows, cols)
	}
	return s.packBlocks(run, rows, cols)
}

func (s Scope) packBlocks(run []matrix, rows, cols int) (*kernels.Weights, error) {
	if slices.ContainsFunc(run, func(m matrix) bool { return m.transposed }) {
		return nil, files.Unsupportedf("blocks of %s cannot be transposed", run[0].Type)
	}
	format := files.Format(run[0].Type)
	w, err := kernels.NewQuantizedWeights(format, rows, cols)
	if err != nil {
		return nil, err
	}
	rowBytes, _ := format.RowBytes(cols)
	return w, s.c.eachBand(run, func(to int, band matrix, buffer []float32) error {
		blocks := reinterpret[byte](buffer)[:band.rows*rowBytes]
		if err := readSpaced(blocks, band, int64(band.first)*int64(rowBytes), rowBytes); err != nil {
			return err
		}
		return kernels.PackBlocks(w, to, blocks)
	})
}

func packFloats[T tensor.Float](s Scope, run []matrix, rows, cols int) (w *kernels.Weights, err error) {
	if w, err = kernels.NewQuantizedWeights(s.quantize, rows, cols); err != nil { // none, or one that the width does not suit
		w, err = kernels.NewWeights[T](rows, cols)
	}
	if err != nil {
		return nil, err
	}
	return w, s.c.eachBand(run, func(to int, band matrix, buffer []float32) error {
		values := reinterpret[T](buffer)[:band.rows*cols]
		return cmp.Or(readRows(values, band), kernels.PackRows(w, to, tensor.RowMajor(values, band.rows, cols)))
	})
}

// bandSize is how many elements are read at once: few enough to be packed while still in the cache.
const bandSize = 1 << 16

// eachBand cuts matrices into bands, and calls pack for each with the row that it goes to and a buffer
// that it fits in. Large matrices are shared among goroutines.
func (c *Checkpoint) eachBand(run []matrix, pack func(to int, band matrix, buffer []float32) error) error {
	const panel, bandsPerWorker, maxWorkers = 16, 32, 8 // panel rows are packed together
	to := 0
	for _, m := range run {
		step := min(max(bandSize/max(m.cols, 1)/panel, 1)*panel, max(m.rows, 1))
		if m.transposed {
			step = min(max(step, 16*panel), max(m.rows, 1)) // each of its columns takes a read of its own
		}
		bands, size := (m.rows+step-1)/step, step*m.cols
		errs := make([]error, min(1+bands/bandsPerWorker, runtime.GOMAXPROCS(0), maxWorkers))
		if len(c.band) < len(errs)*size {
			c.band = make([]float32, len(errs)*size)
		}
		var workers sync.WaitGroup
		for i := range errs {
			workers.Add(1)
			go func() {
				defer workers.Done()
				for row := bands * i / len(errs) * step; row < bands*(i+1)/len(errs)*step && errs[i] == nil; row += step {
					band := m
					band.first, band.rows = m.first+row*(1+m.skip), min(step, m.rows-row)
					errs[i] = pack(to+row, band, c.band[i*size:][:size])
				}
			}()
		}
		workers.Wait()
		if err := cmp.Or(errs...); err != nil {
			return err
		}
		to += m.rows
	}
	return nil
}

// readSpaced is read for pieces of a size, one for each row of m.
func readSpaced[T tensor.Float | byte](out []T, m matrix, from int64, size int) error {
	if m.skip == 0 {
		return read(out, m.Tensor, from)
	}
	all := make([]T, (m.rows+(m.rows-1)*m.skip)*size)
	err := read(all, m.Tensor, from)
	for r := range m.rows {
		copy(out[r*size:][:size], all[r*(1+m.skip)*size:])
	}
	return err
}

// readRows fills out with the rows of m, whose elements are of type T.
func readRows[T tensor.Float](out []T, m matrix) error {
	if !m.transposed {
		return readSpaced(out, m, int64(m.first)*int64(m.cols), m.cols)
	}
	column := make([]T, m.rows)
	for c := range m.cols {
		if err := readSpaced(column, m, int64(c)*int64(m.height)+int64(m.first), 1); err != nil {
			return err
		}
		for r, value := range column {
			out[r*m.cols+c] = value
		}
	}
	return nil
}
