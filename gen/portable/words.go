package portable

import "github.com/heed/heed/gen/vec"

// words implements [vec.WordOps].
type words struct{ m *machine }

func (m *machine) Words() vec.WordOps { return words{m} }

func word(a vec.Words) expression { return variable("w", a.ID) }

func (w words) newWords(format string, args ...any) vec.Words {
	return vec.Words{ID: w.m.newValue("w", compose(format, args...))}
}

func (w words) Bits(a vec.Vec) vec.Words     { return w.newWords("bits(%s)", name(a)) }
func (w words) Truncate(a vec.Vec) vec.Words { return w.newWords("uint32(int32(%s))", name(a)) }
func (w words) AsFloats(a vec.Words) vec.Vec { return w.m.vecOf("float(%s)", word(a)) }
func (w words) Floats(a vec.Words) vec.Vec   { return w.m.vecOf("float32(int32(%s))", word(a)) }
func (w words) Const(x uint32) vec.Words     { return w.newWords("uint32(%#x)", x) }
func (w words) Load(p vec.Ptr) vec.Words     { return w.newWords("uint32(*%s)", address(p)) }
func (w words) And(a, b vec.Words) vec.Words { return w.newWords("%s & %s", word(a), word(b)) }
func (w words) Or(a, b vec.Words) vec.Words  { return w.newWords("%s | %s", word(a), word(b)) }
func (w words) Xor(a, b vec.Words) vec.Words { return w.newWords("%s ^ %s", word(a), word(b)) }
func (w words) Add(a, b vec.Words) vec.Words { return w.newWords("%s + %s", word(a), word(b)) }
func (w words) Sub(a, b vec.Words) vec.Words { return w.newWords("%s - %s", word(a), word(b)) }
func (w words) Mul(a, b vec.Words) vec.Words { return w.newWords("%s * %s", word(a), word(b)) }

func (w words) ShiftLeft(a vec.Words, n int) vec.Words  { return w.newWords("%s << %d", word(a), n) }
func (w words) ShiftRight(a vec.Words, n int) vec.Words { return w.newWords("%s >> %d", word(a), n) }

func (w words) Max(a, b vec.Words) vec.Words {
	return w.newWords("uint32(max(int32(%s), int32(%s)))", word(a), word(b))
}

func (w words) StoreFirst(p vec.Ptr, a vec.Words) { w.Store(p, a) }

func (w words) Store(p vec.Ptr, a vec.Words) {
	w.m.line("*%s = %s(%s)", address(p), goTypes[p.Elem], word(a))
}

func (w words) Lookup(table vec.Ptr) func(vec.Words) vec.Words {
	return func(indexes vec.Words) vec.Words {
		return w.newWords("lookup(at[[16]byte](%s), %s)", place(table), word(indexes))
	}
}

func (w words) Broadcast(p vec.Ptr) vec.Words { return w.Load(p) }

// AddProducts takes the codes apart once, for all rows.
func (w words) AddProducts(sums [][]vec.Words, p vec.ByteProduct) {
	rows := vec.Make(len(sums), func(r int) expression {
		return variable("p", w.m.newValue("p", compose("at[[%d]int8](%s)", 4*p.Quads, place(p.Rows[r]))))
	})
	for v := range sums[0] {
		for q := range p.Quads {
			quad := p.Codes(v, q)
			codes := vec.Make(4, func(i int) vec.Words { return w.newWords("uint32(byte(%s >> %d))", word(quad), 8*i) })
			for r, row := range rows {
				if sums[r][v].ID == 0 {
					sums[r][v] = w.Const(0)
				}
				sum := word(sums[r][v])
				for i, code := range codes {
					sum = compose("%s + %s*uint32(%s[%d])", sum, word(code), row, 4*q+i)
				}
				w.m.assign(word(sums[r][v]), sum)
			}
		}
	}
}
