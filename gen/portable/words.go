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

// Multiplier takes the codes apart once, for all rows.
func (w words) Multiplier(codes [][]vec.Words, _ int) vec.Multiplier {
	n := 4 * len(codes[0])
	series := vec.Make(len(codes), func(v int) []vec.Words {
		return vec.Make(n, func(k int) vec.Words { return w.newWords("uint32(byte(%s >> %d))", word(codes[v][k/4]), k%4*8) })
	})
	return func(rows, starts []vec.Ptr) [][]vec.Words {
		return vec.Make(len(rows), func(r int) []vec.Words {
			row := variable("p", w.m.newValue("p", compose("at[[%d]int8](%s)", n, place(rows[r]))))
			return vec.Make(len(series), func(v int) vec.Words {
				sum := w.Const(0)
				if starts != nil {
					sum = w.Load(starts[r])
				}
				for k, code := range series[v] {
					sum = w.newWords("%s + %s*uint32(%s[%d])", word(sum), word(code), row, k)
				}
				return sum
			})
		})
	}
}
