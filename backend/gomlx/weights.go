package gomlx

import (
	"encoding/binary"
	"sync"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

// A weightLayout says how a linear layer's weights lie in memory.
type weightLayout struct {
	inputs     int
	inputsLast bool           // [output, input], as heed packs them, and not [input, output]
	widths     [3]int         // the outputs in each band: three for a QKV projection, and otherwise one
	format     kernels.Format // to pack them in, unless they are floats
}

// band returns the weights of one band of outputs, as they lie.
func band[T tensor.Float](l weightLayout, flat []T, i int) tensor.Matrix[T] {
	first, outputs := 0, len(flat)/l.inputs
	for _, width := range l.widths[:i] {
		first += width
	}
	if l.inputsLast {
		return tensor.RowMajor(flat, outputs, l.inputs).SliceRows(first, first+l.widths[i])
	}
	return tensor.RowMajor(flat, l.inputs, outputs).SliceCols(first, first+l.widths[i])
}

// A literal is the data of a constant. Graphs may share it, and then share its packed copies too.
type literal struct {
	flat any

	mu     sync.Mutex
	packed map[weightLayout][]*kernels.Weights
}

// pack returns the packed copy of each band.
func (c *literal) pack(layout weightLayout) ([]*kernels.Weights, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if bands := c.packed[layout]; bands != nil {
		return bands, nil
	}
	var bands []*kernels.Weights
	for i := 0; i < len(layout.widths) && layout.widths[i] > 0; i++ {
		packed, err := layout.pack(c.flat, i)
		if err != nil {
			return nil, err
		}
		bands = append(bands, packed)
	}
	if c.packed == nil {
		c.packed = map[weightLayout][]*kernels.Weights{}
	}
	c.packed[layout] = bands
	return bands, nil
}

func (l weightLayout) pack(flat any, i int) (*kernels.Weights, error) {
	switch flat := heedTyped(flat).(type) {
	case []tensor.Float16:
		return packFloats(band(l, flat, i), l.inputsLast)
	case []tensor.BFloat16:
		return packFloats(band(l, flat, i), l.inputsLast)
	case []byte:
		return l.packBlocks(flat)
	case []int8:
		return l.packBlocks(l.blocksOf(flat))
	}
	return packFloats(band(l, flat.([]float32), i), l.inputsLast)
}

// packFloats takes weights that have a column for each output a cache line of columns at a time.
func packFloats[T tensor.Float](w tensor.Matrix[T], inputsLast bool) (*kernels.Weights, error) {
	if inputsLast {
		return kernels.PackWeights(w)
	}
	const step = 16
	packed, err := kernels.NewWeights[T](w.Cols, w.Rows)
	strip := make([]T, step*w.Rows)
	for first := 0; first < w.Cols && err == nil; first += step {
		width := min(step, w.Cols-first)
		for input := range w.Rows {
			for output, weight := range w.Data[input*w.Stride+first:][:width] {
				strip[output*w.Rows+input] = weight
			}
		}
		err = kernels.PackRows(packed, first, tensor.RowMajor(strip, width, w.Rows))
	}
	return packed, err
}

func (l weightLayout) packBlocks(blocks []byte) (*kernels.Weights, error) {
	packed, err := kernels.NewQuantizedWeights(l.format, l.widths[0], l.inputs)
	if err != nil {
		return nil, err
	}
	return packed, kernels.PackBlocks(packed, 0, blocks)
}

// codesInBlock is for the format Q8_0, in which a float16 scale comes before them.
const codesInBlock = 32

// blocksOf returns codes in the format Q8_0, with scales of 1.
func (l weightLayout) blocksOf(codes []int8) []byte {
	inputStride, outputStride := l.widths[0], 1
	if l.inputsLast {
		inputStride, outputStride = 1, l.inputs
	}
	blocks, scale := make([]byte, 0, len(codes)/codesInBlock*(2+codesInBlock)), uint16(tensor.ToFloat16(1))
	for output := range l.widths[0] {
		for input := range l.inputs {
			if input%codesInBlock == 0 {
				blocks = binary.LittleEndian.AppendUint16(blocks, scale)
			}
			blocks = append(blocks, byte(codes[output*outputStride+input*inputStride]))
		}
	}
	return blocks
}
