package neon

import (
	"github.com/heed/heed/gen/regalloc"
	"github.com/heed/heed/gen/vec"
)

func (w words) Broadcast(p vec.Ptr) vec.Words { return w.Bits(w.m.Broadcast(p)) }

// AddProducts multiplies signed bytes, which codes of fewer than 8 bits already are.
func (w words) AddProducts(sums [][]vec.Words, p vec.ByteProduct) {
	if w.m.shape.DotProducts {
		w.byFours(sums, p)
		return
	}
	for r, row := range p.Rows {
		for v, term := range w.byWidening(p, len(sums[r]), row) {
			if sums[r][v].ID == 0 {
				sums[r][v] = term
			} else {
				w.m.Set(w.AsFloats(sums[r][v]), w.AsFloats(w.Add(sums[r][v], term)))
			}
		}
	}
}

// byFours multiplies with SDOT, which takes a row's four bytes from any lane.
func (w words) byFours(sums [][]vec.Words, p vec.ByteProduct) {
	m := w.m
	for first := 0; first < p.Quads; first += lanes {
		xs := vec.Make(len(sums), func(r int) vec.Vec { return m.Load(p.Rows[r].As(vec.Word).At(first)) })
		for lane := range lanes {
			op := func(d, n, m vector) word { return sdotByLane(d, n, m, lane) }
			for v := range sums[0] {
				codes := p.Codes(v, first+lane)
				for r, x := range xs {
					if sums[r][v].ID == 0 {
						sums[r][v] = w.Const(0)
					}
					sum := w.AsFloats(sums[r][v])
					m.Set(sum, m.accumulate(op, codes.ID, x, sum))
				}
			}
		}
	}
}

// byWidening multiplies each half of a vector into 16 bits, and widens the sums just before they
// could overflow. That leaves two lanes for each series, which the last step adds.
func (w words) byWidening(p vec.ByteProduct, vectors int, row vec.Ptr) []vec.Words {
	largest := 127
	if p.Lowest {
		largest = 128
	}
	m, run := w.m, min(vec.ProductsInInt16(min(1<<p.Bits-1, 128)*largest), p.Quads)
	narrow, wide := make([][2]vec.Vec, vectors), make([][2]vec.Vec, vectors)
	for q := range p.Quads {
		x := m.Broadcast(row.As(vec.Word).At(q))
		for v := range vectors {
			codes := p.Codes(v, q)
			for half := range 2 {
				part, total := &narrow[v][half], &wide[v][half]
				if q%run == 0 {
					*part = m.newVec(plain, func(r named, dst vector) { m.word(smull[half].of(dst, r.vector(codes.ID), r.vector(x.ID))) }, codes.ID, x.ID)
				} else {
					*part = m.accumulate(smlal[half].of, codes.ID, x, *part)
				}
				if (q+1)%run == 0 {
					*total = m.addPairs(*total, *part)
				}
			}
		}
	}
	return vec.Make(vectors, func(v int) vec.Words { return w.Bits(m.known("VADDP", "S4", wide[v][0], wide[v][1])) })
}

func (m *machine) MulAddBytes(a, b, c vec.Words) vec.Words {
	w := words{m}
	return w.Bits(m.accumulate(smmla, a.ID, w.AsFloats(b), w.AsFloats(c)))
}

func (m *machine) Zip(a, b vec.Words, lanes int) (low, high vec.Words) {
	w, arrangement := words{m}, map[int]string{1: "S4", 2: "D2"}[lanes]
	return w.known("VZIP1", arrangement, a, b), w.known("VZIP2", arrangement, a, b)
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
