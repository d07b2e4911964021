package dense

import (
	"cmp"
	"math"
	"slices"
	"sync"
	"unsafe"
)

// subnormals holds the weights that are subnormal as float32. Intel's processors take a hundred
// times as long to multiply those, so the panels have zeros in their place.
type subnormals struct {
	mutex sync.Mutex // for calls of SetRows that run at once
	byRow map[int][]subnormal
}

type subnormal struct{ col, bits uint32 }

const signBit, exponentBits = 0x8000_0000, 0x7F80_0000

// takeSubnormals takes them out of a row of float32 or bfloat16 that has just been copied from x.
func (p *Packed) takeSubnormals(row int, x unsafe.Pointer) (found []subnormal) {
	size := p.Storage.Size()
	for col := range p.Cols {
		at := p.Storage.Skip(x, col)
		bits := uint32(*(*uint16)(at)) << 16
		if size == 4 {
			bits = *(*uint32)(at)
		}
		if bits&exponentBits == 0 && bits&^signBit != 0 {
			found = append(found, subnormal{uint32(col), bits})
			clear(unsafe.Slice((*byte)(p.at(row, col)), size))
		}
	}
	return found
}

func (s *subnormals) set(row int, found []subnormal) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	if delete(s.byRow, row); found != nil {
		if s.byRow == nil {
			s.byRow = map[int][]subnormal{}
		}
		s.byRow[row] = found
	}
}

// restore puts the subnormal numbers back into a copy of a row, which starts at column first.
func (p *Packed) restore(out []float32, row, first int) {
	list := p.aside.byRow[row]
	i, _ := slices.BinarySearchFunc(list, first, func(s subnormal, col int) int { return cmp.Compare(int(s.col), col) })
	for ; i < len(list) && int(list[i].col)-first < len(out); i++ {
		out[int(list[i].col)-first] = math.Float32frombits(list[i].bits)
	}
}
