package x86

import (
	"encoding/binary"

	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"

	"github.com/heed/heed/gen/regalloc"
	"github.com/heed/heed/gen/vec"
)

func (w words) AddProducts(sums [][]vec.Words, p vec.ByteProduct) {
	if w.m.shape.DotProducts {
		w.byFours(sums, p)
	} else {
		w.byPairs(sums, p)
	}
}

// Broadcast avoids the form for floats, which would cost a tenth of the speed on Zen 4.
func (w words) Broadcast(p vec.Ptr) vec.Words {
	m := w.m
	p = m.addressable(p)
	return w.Bits(m.vector(func(r named, dst int) { m.avo.VPBROADCASTD(r.memory(p), r.vector(dst)) }, p.ID, p.Index.ID))
}

// eachQuad passes each vector of codes with each row's four bytes from an offset on.
func (w words) eachQuad(p vec.ByteProduct, vectors, quad, offset int, use func(r, v int, codes, x vec.Words)) {
	codes := vec.Make(vectors, func(v int) vec.Words { return p.Codes(v, quad) })
	for r, row := range p.Rows {
		x := w.Broadcast(row.At(offset))
		for v := range codes {
			use(r, v, codes[v], x)
		}
	}
}

// addTo sets total to op(total, term), or to term if it is no value yet.
func (w words) addTo(op opcode, total *vec.Words, term vec.Words) {
	if total.ID == 0 {
		*total = term
	} else {
		w.m.Set(w.AsFloats(*total), w.AsFloats(w.binary(op, *total, term)))
	}
}

// byFours multiplies with VNNI. Its instruction is slow to give its result, so all the sums take
// turns, and a lone one is made in two parts.
func (w words) byFours(sums [][]vec.Words, p vec.ByteProduct) {
	var second vec.Words
	for q := range p.Quads {
		w.eachQuad(p, len(sums[0]), q, 4*q, func(r, v int, codes, x vec.Words) {
			sum := &sums[r][v]
			if len(sums)*len(sums[0]) == 1 && q%2 == 1 {
				sum = &second
			}
			if sum.ID == 0 {
				*sum = w.Const(0)
			}
			w.m.Set(w.AsFloats(*sum), w.addFours(*sum, codes, x))
		})
	}
	if second.ID != 0 {
		w.addTo(w.m.avo.VPADDD, &sums[0][0], second)
	}
}

// addFours adds to each lane of sum the four products of its unsigned and its signed bytes.
func (w words) addFours(sum, unsigned, signed vec.Words) vec.Vec {
	m := w.m
	return m.accumulate(w.AsFloats(sum), unsigned, signed, func(r named, dst int) {
		if m.is512() {
			m.avo.VPDPBUSD(r.vector(signed.ID), r.vector(unsigned.ID), r.vector(dst))
		} else {
			m.raw(encodeVPDPBUSD(r.register(dst), r.register(unsigned.ID), r.register(signed.ID)))
		}
	})
}

func (m *machine) MulAddPairs(a, b vec.Words, c vec.Vec) vec.Vec {
	return m.accumulate(c, a, b, func(r named, dst int) { m.raw(encodeVDPBF16PS(r.register(dst), r.register(a.ID), r.register(b.ID))) })
}

// accumulate emits an instruction that can only add to its destination.
func (m *machine) accumulate(sum vec.Vec, a, b vec.Words, emit func(r named, dst int)) vec.Vec {
	dst := m.Value(regalloc.Vector)
	in := m.instr(func(r named) {
		if r.register(dst) != r.register(sum.ID) {
			m.avo.VMOVAPS(r.vector(sum.ID), r.vector(dst))
		}
		emit(r, dst)
	}, sum.ID, a.ID, b.ID)
	in.Def, in.Apart = dst, []int{a.ID, b.ID}
	m.Append(in)
	return vec.Vec{ID: dst}
}

// raw emits an instruction of five or six bytes that Go's assembler does not know.
func (m *machine) raw(code []byte, meaning string) {
	m.avo.Comment(meaning)
	m.avo.Instruction(&ir.Instruction{Opcode: "LONG", Operands: []operand.Op{operand.U32(binary.LittleEndian.Uint32(code))}})
	for _, b := range code[4:] {
		m.avo.Instruction(&ir.Instruction{Opcode: "BYTE", Operands: []operand.Op{operand.U8(b)}})
	}
}

// byPairs multiplies with VPMADDUBSW, which leaves two products in each 16 bits. It widens their
// sums just before they could overflow.
func (w words) byPairs(sums [][]vec.Words, p vec.ByteProduct) {
	avo, digits, largest := w.m.avo, 1, 127
	if p.Bits == 8 {
		digits, largest = 2, 8
	}
	run := min(vec.ProductsInInt16((1<<p.Bits-1)*largest)/2, p.Quads)
	for first := 0; first < digits*p.Quads; first += run {
		narrow := vec.Make(len(sums), func(int) []vec.Words { return make([]vec.Words, len(sums[0])) })
		for q := first; q < first+run; q++ {
			w.eachQuad(p, len(sums[0]), q%p.Quads, 4*q, func(r, v int, codes, x vec.Words) {
				w.addTo(avo.VPADDW, &narrow[r][v], w.binary(avo.VPMADDUBSW, codes, x))
			})
		}
		place := w.Const(0x00010001 << (first / p.Quads * 4)) // of the digit, in each 16 bits
		for r := range sums {
			for v := range sums[r] {
				w.addTo(avo.VPADDD, &sums[r][v], w.binary(avo.VPMADDWD, narrow[r][v], place))
			}
		}
	}
}
