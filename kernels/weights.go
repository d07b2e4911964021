package kernels

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/driver/dense"
	"github.com/heed/heed/internal/driver/quant"
	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/tensor"
)

// Weights is the matrix of a linear layer, packed for [Linear]. As in a checkpoint, it has a row for
// each output and a column for each input. It keeps the type or the [Format] that it was made
// with, so 16-bit weights take half the memory, and quantised ones less still.
//
// Any number of goroutines may use it at once, but not while [PackRows] or [PackBlocks] changes it.
type Weights struct {
	packed dense.Packed
	blocks *quant.Packed // if not nil, it takes the place of packed
}

// Rows returns the number of outputs.
func (w *Weights) Rows() int {
	if w.blocks != nil {
		return w.blocks.Rows
	}
	return w.packed.Rows
}

// Cols returns the number of inputs.
func (w *Weights) Cols() int {
	if w.blocks != nil {
		return w.blocks.Cols
	}
	return w.packed.Cols
}

// Bytes returns the memory that the weights take, with the rows rounded up to a multiple of 16.
// Floats may take up to 2% more, which keeps them apart in the cache.
func (w *Weights) Bytes() int {
	if w.blocks != nil {
		return w.blocks.Bytes()
	}
	return w.packed.Bytes()
}

// PackWeights returns a packed copy of w, which has a row for each output.
func PackWeights[T tensor.Float](w tensor.Matrix[T]) (*Weights, error) {
	if err := check.Named("pack weights", check.Read(check.Matrix("w", w))); err != nil {
		return nil, err
	}
	packed, err := NewWeights[T](w.Rows, w.Cols)
	if err != nil {
		return nil, err
	}
	return packed, PackRows(packed, 0, w)
}

// NewWeights returns rows × cols zeros of type T, for [PackRows] to fill. With the rows rounded up to
// a multiple of 16, there may be up to 2³² of them, or 2²⁸ on a 32-bit machine.
func NewWeights[T tensor.Float](rows, cols int) (*Weights, error) {
	if err := check.Named("weights", checkWeightsShape(rows, cols)); err != nil {
		return nil, err
	}
	return &Weights{packed: dense.NewPacked(micro.StorageOf[T](), rows, cols)}, nil
}

func checkWeightsShape(rows, cols int) error {
	switch {
	case rows < 0 || cols < 0:
		return fmt.Errorf("shape %d × %d has a negative size", rows, cols)
	case !dense.Fits(rows, cols):
		return fmt.Errorf("shape %d × %d is past the limit of %d elements", rows, cols, dense.MaxPacked)
	}
	return nil
}

// PackRows copies band to the rows of w from first on. T must be the type that w was made with.
// If w is in a format that can be made [Format.FromFloats], T may be any, and band is quantised: to
// [Q8_0] and [Q4_0] as ggml would do it. Its values must then be finite.
//
// It lets a loader pack a tensor piece by piece as it reads it, or join several tensors, such as the
// query, key and value projections, into one. Calls for different rows may run at once.
func PackRows[T tensor.Float](w *Weights, first int, band tensor.Matrix[T]) error {
	const name = "pack rows"
	if err := check.Named(name, w.present(), check.Read(check.Matrix("band", band))); err != nil {
		return err
	}
	types := [...]string{micro.Float32: "float32", micro.Float16: "Float16", micro.BFloat16: "BFloat16"}
	switch storage := micro.StorageOf[T](); {
	case w.blocks == nil && storage != w.packed.Storage:
		return fmt.Errorf("%s: band holds %s, but w was made for %s", name, types[storage], types[w.packed.Storage])
	case band.Cols != w.Cols():
		return fmt.Errorf("%s: band has %d columns, but w has %d", name, band.Cols, w.Cols())
	}
	if err := check.Named(name, w.holds(first, band.Rows)); err != nil {
		return err
	}
	if w.blocks != nil {
		return check.Named(name, quantizeRows(w, first, band))
	}
	w.packed.SetRows(isa.Active(), first, band.Rows, unsafe.Pointer(unsafe.SliceData(band.Data)), band.Stride)
	return nil
}

// Embed copies row ids[i] of w to row i of out, exactly. A model whose output layer is tied to its
// embeddings therefore needs only the one packed copy.
func Embed(out tensor.Matrix[float32], w *Weights, ids []int, opts Options) error {
	const name = "embed"
	err := check.Named(name, check.Write(check.Matrix("out", out)), w.present(), check.Threads(opts.Threads))
	if err != nil {
		return err
	}
	if out.Rows != len(ids) || out.Cols != w.Cols() {
		return fmt.Errorf("%s: out is %d × %d, but must be %d × %d: a row of w for each id", name, out.Rows, out.Cols, len(ids), w.Cols())
	}
	if err := check.Named(name, checkIDs("ids", ids, w.Rows())); err != nil {
		return err
	}
	if w.blocks != nil {
		w.blocks.Gather(out, ids, opts.Threads)
		return nil
	}
	w.packed.Gather(isa.Active(), dense.View(out, false), ids, opts.Threads)
	return nil
}

func checkIDs(name string, ids []int, rows int) error {
	for i, id := range ids {
		if id < 0 || id >= rows {
			return fmt.Errorf("%s[%d] is %d, but must be from 0 to %d", name, i, id, rows-1)
		}
	}
	return nil
}

var errNoWeights = errors.New("w is nil; make it with PackWeights, NewWeights or NewQuantizedWeights")

func (w *Weights) present() error {
	if w == nil {
		return errNoWeights
	}
	return nil
}

// holds checks that w has the given rows.
func (w *Weights) holds(first, rows int) error {
	if first < 0 || first > w.Rows()-rows {
		return fmt.Errorf("%d rows from row %d on do not lie within w's %d", rows, first, w.Rows())
	}
	return nil
}
