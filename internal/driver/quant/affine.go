package quant

import (
	"slices"
	"unsafe"

	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/tensor"
)

// An Affine says that a code stands for Scale·(code − ZeroPoint).
type Affine struct {
	Scale     float32
	ZeroPoint int8
}

// SetCodes copies rows of codes, with a scale for each, to p's rows from first on. p is INT8.
func (p *Packed) SetCodes(first int, codes []int8, scales []float32) {
	p.sums.Store(nil)
	l, bytes := p.layout(), unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(codes))), len(codes))
	for r, scale := range scales {
		row := first + r
		for col := 0; col < p.Cols; col += 16 {
			group := unsafe.Add(p.at(row, 0), col/l.GroupSize()*l.GroupBytes())
			*lane[float32](group, 0, row) = scale
			var words [16]byte
			copy(words[:], bytes[r*p.Cols+col:(r+1)*p.Cols])
			to := unsafe.Add(group, l.HeaderBytes()+col%l.GroupSize()/4*wordItem)
			copyWords(to, row, words[:], 0x80*eachByte)
			if col+16 >= p.Cols && col%blockSize == 0 { // the rest of the block
				copyWords(unsafe.Add(to, 4*wordItem), row, make([]byte, 16), 0x80*eachByte)
			}
		}
	}
}

// rowSums returns the sum of each row's weights.
func (p *Packed) rowSums(table *micro.Table, option int) []float32 {
	if known := p.sums.Load(); known != nil {
		return *known
	}
	sums, ones := make([]float32, p.Rows), slices.Repeat([]float32{1}, p.Cols)
	product := Product{Table: table, Out: tensor.RowMajor(sums, 1, p.Rows), X: tensor.RowMajor(ones, 1, p.Cols), W: p, Affine: Affine{Scale: 1}}
	product.Run(option)
	p.sums.Store(&sums)
	return sums
}
