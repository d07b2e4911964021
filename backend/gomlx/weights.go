package gomlx

import (
	"cmp"
	"crypto/sha256"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"unsafe"
	"weak"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

// A weightLayout says how a linear layer's weights lie in memory.
type weightLayout struct {
	inputs     int
	inputsLast bool           // [output, input], as heed packs them, and not [input, output]
	widths     [3]int         // the outputs in each band: three for a QKV projection, and otherwise one
	format     kernels.Format // to pack them in, unless they stay as they are
}

// start returns the first output of a band.
func (l weightLayout) start(i int) (first int) {
	for _, width := range l.widths[:i] {
		first += width
	}
	return first
}

// band returns the weights of one band of outputs, as they lie.
func band[T tensor.Float](l weightLayout, flat []T, i int) tensor.Matrix[T] {
	first, outputs := l.start(i), len(flat)/l.inputs
	if l.inputsLast {
		return tensor.RowMajor(flat, outputs, l.inputs).SliceRows(first, first+l.widths[i])
	}
	return tensor.RowMajor(flat, l.inputs, outputs).SliceCols(first, first+l.widths[i])
}

// A literal is the data of a constant, which graphs may share.
type literal struct {
	flat   any
	digest func() [sha256.Size]byte
}

func newLiteral(flat any) *literal {
	return &literal{flat, sync.OnceValue(func() [sha256.Size]byte {
		slice := reflect.ValueOf(flat)
		return sha256.Sum256(unsafe.Slice((*byte)(slice.UnsafePointer()), slice.Len()*int(slice.Type().Elem().Size())))
	})}
}

type packedWeights struct{ bands []*kernels.Weights }

// A packKey goes by content, since a host builds a graph for each shape, and computes some weights anew in each.
type packKey struct {
	layout          weightLayout
	element         reflect.Type
	weights, scales [sha256.Size]byte
}

// packed has a weak.Pointer[packedWeights] for each packKey that an executable uses.
var packed sync.Map

// packOnce returns the packed copy of each band. scales is nil unless the weights are int8.
func (l weightLayout) packOnce(weights, scales *literal) (*packedWeights, error) {
	key, factors := packKey{layout: l, element: reflect.TypeOf(weights.flat), weights: weights.digest()}, []float32(nil)
	if scales != nil {
		key.scales, factors = scales.digest(), scales.flat.([]float32)
	}
	if known, ok := packed.Load(key); ok {
		if p := known.(weak.Pointer[packedWeights]).Value(); p != nil {
			return p, nil
		}
	}
	p := new(packedWeights)
	for i := 0; i < len(l.widths) && l.widths[i] > 0; i++ {
		band, err := l.pack(weights.flat, factors, i)
		if err != nil {
			return nil, err
		}
		p.bands = append(p.bands, band)
	}
	entry := weak.Make(p)
	packed.Store(key, entry)
	runtime.AddCleanup(p, func(key packKey) { packed.CompareAndDelete(key, entry) }, key)
	return p, nil
}

func (l weightLayout) pack(flat any, scales []float32, i int) (*kernels.Weights, error) {
	switch flat := heedTyped(flat).(type) {
	case []tensor.Float16:
		return packFloats(l, flat, i)
	case []tensor.BFloat16:
		if w, err := packFloats(l, flat, i); err == nil || l.format == 0 {
			return w, err
		}
		l.format = 0 // BF16 holds only finite weights
		return packFloats(l, flat, i)
	case []byte:
		w, err := kernels.NewQuantizedWeights(l.format, l.widths[i], l.inputs)
		return w, cmp.Or(err, kernels.PackBlocks(w, 0, flat))
	case []int8:
		w, err := kernels.NewQuantizedWeights(l.format, l.widths[i], l.inputs)
		scales = slices.Repeat(scales, l.widths[i]/len(scales))
		return w, cmp.Or(err, byOutputs(l, flat, i, func(first, outputs int, codes []int8) error {
			return kernels.PackCodes(w, first, codes, scales[first:][:outputs])
		}))
	}
	return packFloats(l, flat.([]float32), i)
}

func packFloats[T tensor.Float](l weightLayout, flat []T, i int) (w *kernels.Weights, err error) {
	if l.format != 0 {
		w, err = kernels.NewQuantizedWeights(l.format, l.widths[i], l.inputs)
	} else {
		w, err = kernels.NewWeights[T](l.widths[i], l.inputs)
	}
	return w, cmp.Or(err, byOutputs(l, flat, i, func(first, outputs int, strip []T) error {
		return kernels.PackRows(w, first, tensor.RowMajor(strip, outputs, l.inputs))
	}))
}

// byOutputs passes the weights of band i to use, with a row for each output. If they lie the other way, it turns a few at a time.
func byOutputs[T any](l weightLayout, flat []T, i int, use func(first, outputs int, strip []T) error) (err error) {
	if l.inputsLast {
		return use(0, l.widths[i], flat[l.start(i)*l.inputs:][:l.widths[i]*l.inputs])
	}
	const step = 16
	strip, stride := make([]T, step*l.inputs), len(flat)/l.inputs
	for first := 0; first < l.widths[i] && err == nil; first += step {
		outputs := min(step, l.widths[i]-first)
		for input := range l.inputs {
			for output, weight := range flat[input*stride+l.start(i)+first:][:outputs] {
				strip[output*l.inputs+input] = weight
			}
		}
		err = use(first, outputs, strip[:outputs*l.inputs])
	}
	return err
}
