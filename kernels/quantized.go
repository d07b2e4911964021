package kernels

import (
	"errors"
	"fmt"
	"math"
	"unsafe"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/driver/quant"
	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/tensor"
)

// Format is one of GGUF's ways to store weights as blocks of small integers. The zero value is none,
// and the numbers are not GGUF's.
type Format int

// The formats. A row must be whole blocks: 32 weights each, or 256 in those that end in K.
//
//nolint:revive // GGUF's own names
const (
	Q8_0 Format = iota + 1 // 8.5 bits a weight; [PackRows] can make it from floats
	Q4_0                   // 4.5 bits; [PackRows] can make it from floats
	Q4_1                   // 5 bits
	Q5_0                   // 5.5 bits
	Q5_1                   // 6 bits
	Q4_K                   // 4.5 bits
	Q5_K                   // 5.5 bits
	Q6_K                   // 6.5625 bits
)

func (f Format) index() micro.Format { return micro.Format(f - Q8_0) }
func (f Format) known() bool         { return Q8_0 <= f && f <= Q6_K }

// String returns the format's name, such as "Q4_K".
func (f Format) String() string {
	if !f.known() {
		return fmt.Sprintf("Format(%d)", int(f))
	}
	return micro.Layouts[f.index()].Name
}

// RowBytes returns how many bytes a GGUF file takes for a row of cols weights.
// It fails unless those are whole blocks.
func (f Format) RowBytes(cols int) (int, error) {
	if !f.known() {
		return 0, fmt.Errorf("%v is unknown; use one of the constants from Q8_0 to Q6_K", f)
	}
	size, bytes := micro.Layouts[f.index()].GroupSize(), quant.SourceBytes(f.index())
	switch {
	case cols < 0 || cols%size != 0:
		return 0, fmt.Errorf("a row has %d columns, but %v needs a multiple of %d", cols, f, size)
	case cols/size > math.MaxInt/bytes:
		return 0, fmt.Errorf("a row has %d columns, whose size in %v overflows an int", cols, f)
	}
	return cols / size * bytes, nil
}

// NewQuantizedWeights returns rows × cols zeros in a format, for [PackBlocks] or [PackRows] to fill.
// cols must be whole blocks, and the limit on the size is that of [NewWeights].
func NewQuantizedWeights(format Format, rows, cols int) (*Weights, error) {
	_, err := format.RowBytes(cols)
	if err := check.Named("weights", checkWeightsShape(rows, cols), err); err != nil {
		return nil, err
	}
	return &Weights{blocks: quant.NewPacked(format.index(), rows, cols)}, nil
}

// PackBlocks copies whole rows, byte for byte as a GGUF file has them, to the rows of w from first on.
// They must be in the format that w was made with. No weight changes its value.
//
// Like [PackRows], it lets a loader pack a tensor piece by piece, or join several.
// Calls for different rows may run at once, and are quickest on multiples of 16 rows.
func PackBlocks(w *Weights, first int, blocks []byte) error {
	const name = "pack blocks"
	if err := check.Named(name, w.present()); err != nil {
		return err
	}
	if w.blocks == nil {
		return errors.New(name + ": w holds floats; make it with NewQuantizedWeights")
	}
	rowBytes, _ := w.format().RowBytes(w.Cols()) // w could not have been made otherwise
	rows := len(blocks) / max(rowBytes, 1)
	if rows*rowBytes != len(blocks) {
		return fmt.Errorf("%s: blocks has %d bytes, but must be whole rows of %d: that is %d columns of %v", name, len(blocks), rowBytes, w.Cols(), w.format())
	}
	if err := check.Named(name, w.holds(first, rows)); err != nil {
		return err
	}
	w.blocks.SetBlocks(first, rows, blocks)
	return nil
}

// format returns the format of quantised weights.
func (w *Weights) format() Format { return Q8_0 + Format(w.blocks.Format) }

// quantizeRows is PackRows for quantised weights, once the shapes are checked.
func quantizeRows[T tensor.Float](w *Weights, first int, band tensor.Matrix[T]) error {
	if w.blocks.Format >= micro.FormatsFromFloats {
		return fmt.Errorf("w was made for %v, but floats can be quantised only to Q8_0 and Q4_0; use PackBlocks", w.format())
	}
	table := isa.Active()
	x := quant.Floats{First: unsafe.Pointer(unsafe.SliceData(band.Data)), Storage: micro.StorageOf[T](), Rows: band.Rows, Stride: band.Stride}
	if row, col, value, found := w.blocks.FirstUnfit(table, x); found {
		return fmt.Errorf("band has %v in row %d, column %d, but weights for %v must be finite and within ±%.0f", value, row, col, w.format(), w.blocks.Limit())
	}
	w.blocks.SetRows(table, first, x)
	return nil
}
