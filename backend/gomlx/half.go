package gomlx

import (
	"slices"
	"unsafe"

	"github.com/gomlx/compute/dtypes/bfloat16"
	"github.com/gomlx/compute/dtypes/float16"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

// heedTyped returns flat with the host's 16-bit floats as heed's, which have the same bits.
func heedTyped(flat any) any {
	switch flat := flat.(type) {
	case []float16.Float16:
		return unsafe.Slice((*tensor.Float16)(unsafe.SliceData(flat)), len(flat))
	case []bfloat16.BFloat16:
		return unsafe.Slice((*tensor.BFloat16)(unsafe.SliceData(flat)), len(flat))
	}
	return flat
}

func isHalf(v *value) bool { return v != nil && v.shape.DType.IsHalfPrecision() }

func oneRow[T tensor.Float](flat []T) tensor.Matrix[T] { return tensor.RowMajor(flat, 1, len(flat)) }

// inFloat32 returns a function that runs k on widened inputs, and rounds its outputs once. Weights stay as they are.
func (k *kernel) inFloat32() kernelFunc {
	run, hasWeights := k.run, k.weights != nil
	return func(out, in []array, threads int) (err error) {
		opts := kernels.Options{Threads: threads}
		wide := slices.Concat(out, in)
		for i, a := range wide {
			if !a.shape.DType.IsHalfPrecision() || hasWeights && i == len(out)+weightsInput {
				continue
			}
			wide[i] = borrow(a.shape.Dimensions...)
			defer wide[i].release()
			if i >= len(out) {
				if err := widen(wide[i].row(), a.flat, opts); err != nil {
					return err
				}
			}
		}
		err = run(wide[:len(out)], wide[len(out):], threads)
		for i := 0; i < len(out) && err == nil; i++ {
			err = narrow(out[i].flat, wide[i].row(), opts)
		}
		return err
	}
}

func widen(out matrix, half any, opts kernels.Options) error {
	if flat, ok := heedTyped(half).([]tensor.Float16); ok {
		return kernels.Widen(out, oneRow(flat), opts)
	}
	return kernels.Widen(out, oneRow(heedTyped(half).([]tensor.BFloat16)), opts)
}

// narrow leaves an output of float32 alone, as the kernel has written that itself.
func narrow(out any, x matrix, opts kernels.Options) error {
	switch flat := heedTyped(out).(type) {
	case []tensor.Float16:
		return kernels.Narrow(oneRow(flat), x, opts)
	case []tensor.BFloat16:
		return kernels.Narrow(oneRow(flat), x, opts)
	}
	return nil
}
