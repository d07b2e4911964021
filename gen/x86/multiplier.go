package x86

import (
	"encoding/binary"

	"github.com/mmcloughlin/avo/ir"
	"github.com/mmcloughlin/avo/operand"

	"github.com/heed/heed/gen/regalloc"
	"github.com/heed/heed/gen/vec"
)

func (w words) Multiplier(codes [][]vec.Words, bits int) vec.Multiplier {
	if w.m.shape.DotProducts {
		return func(rows, starts []vec.Ptr) [][]vec.Words { return w.byFours(codes, rows, starts) }
	}
	return func(rows, starts []vec.Ptr) [][]vec.Words { return w.byPairs(codes, bits, rows, starts) }
}

// broadcast loads a word into every lane. The form for floats would cost a tenth of the speed on Zen 4.
func (w words) broadcast(p vec.Ptr) vec.Words {
	m := w.m
	p = m.addressable(p)
	return w.Bits(m.vector(func(r named, dst int) { m.avo.VPBROADCASTD(r.memory(p), r.vector(dst)) }, p.ID, p.Index.ID))
}

// byFours multiplies with VNNI. Its instruction is slow to give its result, so all the sums take turns.
func (w words) byFours(codes [][]vec.Words, rows, starts []vec.Ptr) [][]vec.Words {
	sums := vec.Make(len(rows), func(r int) []vec.Words {
		return vec.Make(len(codes), func(int) vec.Words {
			if starts == nil {
				return w.Const(0)
			}
			return w.broadcast(starts[r])
		})
	})
	for q := range codes[0] {
		for r, row := range rows {
			x := w.broadcast(row.At(4 * q))
			for v := range codes {
				sums[r][v] = w.addFours(sums[r][v], codes[v][q], x)
			}
		}
	}
	return sums
}

// addFours adds to each lane of sum the four products of its unsigned and its signed bytes.
func (w words) addFours(sum, unsigned, signed vec.Words) vec.Words {
	m := w.m
	dst := m.Value(regalloc.Vector)
	in := m.instr(func(r named) {
		if r.register(dst) != r.register(sum.ID) {
			m.avo.VMOVAPS(r.vector(sum.ID), r.vector(dst))
		}
		if m.is512() {
			m.avo.VPDPBUSD(r.vector(signed.ID), r.vector(unsigned.ID), r.vector(dst))
			return
		}
		code, meaning := encodeVPDPBUSD(r.register(dst), r.register(unsigned.ID), r.register(signed.ID))
		m.avo.Comment(meaning)
		m.avo.Instruction(&ir.Instruction{Opcode: "LONG", Operands: []operand.Op{operand.U32(binary.LittleEndian.Uint32(code[:]))}})
		m.avo.Instruction(&ir.Instruction{Opcode: "BYTE", Operands: []operand.Op{operand.U8(code[4])}})
	}, sum.ID, unsigned.ID, signed.ID)
	in.Def, in.Apart = dst, []int{unsigned.ID, signed.ID}
	m.Append(in)
	return vec.Words{ID: dst}
}

// byPairs multiplies with VPMADDUBSW, which leaves two products in each 16 bits. It widens their
// sums just before they could overflow.
func (w words) byPairs(codes [][]vec.Words, bits int, rows, starts []vec.Ptr) [][]vec.Words {
	avo, quads, digits, largest := w.m.avo, len(codes[0]), 1, 127
	if bits == 8 {
		digits, largest = 2, 8
	}
	run := min(vec.ProductsInInt16((1<<bits-1)*largest)/2, quads)
	grid := func() [][]vec.Words {
		return vec.Make(len(rows), func(int) []vec.Words { return make([]vec.Words, len(codes)) })
	}
	addTo := func(op opcode, total *vec.Words, term vec.Words) {
		if total.ID != 0 {
			term = w.binary(op, *total, term)
		}
		*total = term
	}
	sums := grid()
	for first := 0; first < digits*quads; first += run {
		narrow := grid()
		for q := first; q < first+run; q++ {
			for r, row := range rows {
				x := w.broadcast(row.At(4 * q))
				for v := range codes {
					addTo(avo.VPADDW, &narrow[r][v], w.binary(avo.VPMADDUBSW, codes[v][q%quads], x))
				}
			}
		}
		place := w.Const(0x00010001 << (first / quads * 4)) // of the digit, in each 16 bits
		for r := range rows {
			for v := range codes {
				addTo(avo.VPADDD, &sums[r][v], w.binary(avo.VPMADDWD, narrow[r][v], place))
			}
		}
	}
	for r, p := range starts {
		start := w.broadcast(p)
		for v := range codes {
			addTo(avo.VPADDD, &sums[r][v], start)
		}
	}
	return sums
}
