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

// Format is a way to store weights in few bits, and to round the inputs that they multiply.
// The zero value is none, and the numbers are not GGUF's.
type Format int

// The formats. All but the last two are GGUF's, in which a row must be whole blocks: 32 weights each,
// or 256 in those that end in K or XS. INT8 and BF16 take any width.
//
//nolint:revive // GGUF's own names
const (
	Q8_0   Format = iota + 1 // 8.5 bits a weight; [PackRows] can make it from floats
	Q4_0                     // 4.5 bits; [PackRows] can make it from floats
	Q4_1                     // 5 bits
	Q5_0                     // 5.5 bits
	Q5_1                     // 6 bits
	Q4_K                     // 4.5 bits
	Q5_K                     // 5.5 bits
	Q6_K                     // 6.5625 bits
	Q2_K                     // 2.625 bits
	Q3_K                     // 3.4375 bits
	IQ4_NL                   // 4.5 bits, on a scale that is finer near zero
	IQ4_XS                   // 4.25 bits, on the same scale
	MXFP4                    // 4.25 bits: floats of four bits, and a power of two for each block
	INT8                     // 8.25 bits, with a scale for each 128 weights and inputs: the fastest for many rows. [PackRows] makes it.
	BF16                     // weights and inputs as bfloat16, with float32 sums. [PackRows] makes it.
)

func (f Format) index() micro.Format   { return micro.Format(f - Q8_0) }
func (f Format) known() bool           { return Q8_0 <= f && f <= BF16 }
func (f Format) layout() *micro.Layout { return &micro.Layouts[f.index()] }

// FromFloats reports whether [PackRows] can make the format.
func (f Format) FromFloats() bool { return f.known() && f.layout().FromFloats }

// String returns the format's name, such as "Q4_K".
func (f Format) String() string {
	if !f.known() {
		return fmt.Sprintf("Format(%d)", int(f))
	}
	return f.layout().Name
}

// RowBytes returns how many bytes a GGUF file takes for a row of cols weights.
// It fails unless those are whole blocks.
func (f Format) RowBytes(cols int) (int, error) {
	if !f.known() {
		return 0, fmt.Errorf("%v is unknown; use one of the constants from Q8_0 to BF16", f)
	}
	if f.layout().Long {
		return 0, fmt.Errorf("%v is none of GGUF's block formats; PackRows makes it from floats", f)
	}
	size, bytes := f.layout().GroupSize(), quant.SourceBytes(f.index())
	switch {
	case cols < 0 || cols%size != 0:
		return 0, fmt.Errorf("a row has %d columns, but %v needs a multiple of %d", cols, f, size)
	case cols/size > math.MaxInt/bytes:
		return 0, fmt.Errorf("a row has %d columns, whose size in %v overflows an int", cols, f)
	}
	return cols / size * bytes, nil
}

// NewQuantizedWeights returns rows × cols zeros in a format, for [PackBlocks] or [PackRows] to fill.
// In GGUF's formats cols must be whole blocks. The limit on the size is that of [NewWeights].
func NewQuantizedWeights(format Format, rows, cols int) (*Weights, error) {
	var err error
	if !format.known() || !format.layout().Long {
		_, err = format.RowBytes(cols)
	} else if cols > 0 && cols < micro.BlockSize {
		err = checkWeightsShape(rows, micro.BlockSize) // as it is padded
	}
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
	rowBytes, err := w.Format().RowBytes(w.Cols())
	if err != nil {
		return check.Named(name, err)
	}
	rows := len(blocks) / max(rowBytes, 1)
	if rows*rowBytes != len(blocks) {
		return fmt.Errorf("%s: blocks has %d bytes, but must be whole rows of %d: that is %d columns of %v", name, len(blocks), rowBytes, w.Cols(), w.Format())
	}
	if err := check.Named(name, w.holds(first, rows)); err != nil {
		return err
	}
	w.blocks.SetBlocks(first, rows, blocks)
	return nil
}

// Format returns the one that w was made with, or 0 if w holds floats.
func (w *Weights) Format() Format {
	if w.blocks == nil {
		return 0
	}
	return Q8_0 + Format(w.blocks.Format)
}

// quantizeRows is PackRows for quantised weights, once the shapes are checked.
func quantizeRows[T tensor.Float](w *Weights, first int, band tensor.Matrix[T]) error {
	if !w.Format().FromFloats() {
		return fmt.Errorf("w was made for %v, but floats can be quantised only to Q8_0, Q4_0, INT8 and BF16; use PackBlocks", w.Format())
	}
	table := isa.Active()
	x := quant.Floats{First: unsafe.Pointer(unsafe.SliceData(band.Data)), Storage: micro.StorageOf[T](), Rows: band.Rows, Stride: band.Stride}
	if row, col, value, found := w.blocks.FirstUnfit(table, x); found {
		return fmt.Errorf("band has %v in row %d, column %d, but weights for %v must be finite and within ±%.7g", value, row, col, w.Format(), w.blocks.Limit())
	}
	w.blocks.SetRows(table, first, x)
	return nil
}
