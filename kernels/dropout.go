package kernels

import (
	"cmp"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/driver/dropout"
	"github.com/heed/heed/tensor"
)

// A Drop chooses the elements that dropout removes. The zero value removes none.
//
// The choice follows from the seed and an element's row and column alone, so a backward pass draws
// it again and no mask is stored. Give each use, in each step, a seed of its own. Counting will do.
type Drop struct {
	// Rate is the chance that an element is dropped: at least 0, and below 1.
	Rate float32
	Seed uint64
}

// Dropout multiplies the dropped elements by 0, and the others by 1/(1 − Rate). out may be x itself.
func Dropout(out, x tensor.Matrix[float32], drop Drop, opts Options) error {
	return check.Named("dropout", applyDropout("out", out, "x", x, dropout.Drop(drop), opts))
}

// DropoutBackward writes the gradient of [Dropout]'s x, given that of its out. dx may be dout itself.
func DropoutBackward(dx, dout tensor.Matrix[float32], drop Drop, opts Options) error {
	return check.Named("dropout backward", applyDropout("dx", dx, "dout", dout, dropout.Drop(drop), opts))
}

func applyDropout(outName string, out tensor.Matrix[float32], name string, x tensor.Matrix[float32], drop dropout.Drop, opts Options) error {
	err := cmp.Or(
		check.Write(check.Matrix(outName, out), check.Matrix(name, x).InPlace()),
		check.SameShape(outName, out, name, x),
		drop.Check("drop"),
		check.Threads(opts.Threads))
	if err == nil {
		drop.Run(out, x, opts.Threads)
	}
	return err
}
