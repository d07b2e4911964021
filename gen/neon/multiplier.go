package neon

import (
	"github.com/heed/heed/gen/regalloc"
	"github.com/heed/heed/gen/vec"
)

// Multiplier multiplies signed bytes, which codes of fewer than 8 bits already are.
func (w words) Multiplier(codes [][]vec.Words, bits int) vec.Multiplier {
	if bits == 8 {
		codes = w.centred(codes)
	}
	return func(rows, starts []vec.Ptr) [][]vec.Words {
		if bits == 8 {
			starts = nil
		}
		if w.m.shape.DotProducts {
			return w.byFours(codes, rows, starts)
		}
		return vec.Make(len(rows), func(r int) []vec.Words {
			sums := w.byWidening(codes, bits, rows[r])
			if starts == nil {
				return sums
			}
			start := w.Bits(w.m.Broadcast(starts[r]))
			return vec.Make(len(sums), func(v int) vec.Words { return w.Add(sums[v], start) })
		})
	}
}

// centred returns codes of 8 bits less 128, as signed bytes.
func (w words) centred(codes [][]vec.Words) [][]vec.Words {
	signs := w.Const(0x80808080)
	return vec.Make(len(codes), func(v int) []vec.Words {
		return vec.Make(len(codes[v]), func(q int) vec.Words { return w.Xor(codes[v][q], signs) })
	})
}

// byFours multiplies with SDOT, which takes a row's four bytes from any lane.
func (w words) byFours(codes [][]vec.Words, rows, starts []vec.Ptr) [][]vec.Words {
	m := w.m
	sums := vec.Make(len(rows), func(r int) []vec.Words {
		return vec.Make(len(codes), func(int) vec.Words {
			if starts == nil {
				return w.Const(0)
			}
			return w.Bits(m.Broadcast(starts[r]))
		})
	})
	for first := 0; first < len(codes[0]); first += lanes {
		xs := vec.Make(len(rows), func(r int) vec.Vec { return m.Load(rows[r].As(vec.Word).At(first)) })
		for lane := range lanes {
			op := func(d, n, m vector) word { return sdotByLane(d, n, m, lane) }
			for r, x := range xs {
				for v := range codes {
					sums[r][v] = w.Bits(m.accumulate(op, codes[v][first+lane].ID, x, w.AsFloats(sums[r][v])))
				}
			}
		}
	}
	return sums
}

// byWidening multiplies each half of a vector into 16 bits, and widens the sums just before they
// could overflow. That leaves two lanes for each series, which the last step adds.
func (w words) byWidening(codes [][]vec.Words, bits int, row vec.Ptr) []vec.Words {
	m, run := w.m, min(vec.ProductsInInt16(min(1<<bits-1, 128)*127), len(codes[0]))
	narrow, wide := make([][2]vec.Vec, len(codes)), make([][2]vec.Vec, len(codes))
	for q := range codes[0] {
		x := m.Broadcast(row.As(vec.Word).At(q))
		for v := range codes {
			for half := range 2 {
				part, total := &narrow[v][half], &wide[v][half]
				if q%run == 0 {
					*part = m.newVec(plain, func(r named, dst vector) {
						m.word(smull[half].of(dst, r.vector(codes[v][q].ID), r.vector(x.ID)))
					}, codes[v][q].ID, x.ID)
				} else {
					*part = m.accumulate(smlal[half].of, codes[v][q].ID, x, *part)
				}
				if (q+1)%run == 0 {
					*total = m.addPairs(*total, *part)
				}
			}
		}
	}
	return vec.Make(len(codes), func(v int) vec.Words { return w.Bits(m.known("VADDP", "S4", wide[v][0], wide[v][1])) })
}

// addPairs adds each two 16-bit numbers to a lane of total, which may be no value yet.
func (m *machine) addPairs(total, pairs vec.Vec) vec.Vec {
	if total.ID == 0 {
		return m.unary(saddlp, pairs)
	}
	return m.newVec(regalloc.Instr{Apart: []int{pairs.ID}}, func(r named, dst vector) {
		m.move(dst, r.vector(total.ID))
		m.word(sadalp.of(dst, r.vector(pairs.ID)))
	}, total.ID, pairs.ID)
}
