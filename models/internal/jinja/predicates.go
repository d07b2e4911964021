package jinja

// tests are what may follow "is".
var tests map[string]func(Value, *call) bool

func init() {
	kind := func(holds func(Value) bool) func(Value, *call) bool {
		return func(v Value, _ *call) bool { return holds(v) }
	}
	leaves := func(v, divisor Value, remainder int64, c *call) bool {
		return c.equal(c.arithmetic("%", v, divisor), remainder)
	}
	isInteger := func(v Value) bool { return is[int64](v) || is[bigInteger](v) }
	isSized := func(v Value) bool { return is[Text](v) || is[*Dict](v) || is[undefined](v) }
	tests = map[string]func(Value, *call) bool{
		"undefined": kind(is[undefined]), "string": kind(is[Text]), "mapping": kind(is[*Dict]),
		"boolean": kind(is[bool]), "float": kind(is[float64]), "integer": kind(isInteger),
		"defined":     kind(func(v Value) bool { return !is[undefined](v) }),
		"none":        kind(func(v Value) bool { return v == nil }),
		"true":        kind(func(v Value) bool { return v == true }),
		"false":       kind(func(v Value) bool { return v == false }),
		"number":      kind(func(v Value) bool { return isInteger(v) || is[float64](v) || is[bool](v) }),
		"callable":    kind(func(v Value) bool { return is[function](v) || is[undefined](v) || is[*loop](v) }),
		"iterable":    kind(func(v Value) bool { return isSized(v) || is[*List](v) }),
		"sequence":    kind(func(v Value) bool { return isSized(v) || is[*List](v) && v.(*List).isSequence() }),
		"escaped":     kind(func(v Value) bool { return is[Text](v) && text(v).markup }),
		"lower":       func(v Value, c *call) bool { return truth(stringMethods["islower"](c.str(v), c)) },
		"upper":       func(v Value, c *call) bool { return truth(stringMethods["isupper"](c.str(v), c)) },
		"even":        func(v Value, c *call) bool { return leaves(v, int64(2), 0, c) },
		"odd":         func(v Value, c *call) bool { return leaves(v, int64(2), 1, c) },
		"divisibleby": func(v Value, c *call) bool { return leaves(v, c.only(), 0, c) },
		"filter":      func(v Value, c *call) bool { return filters[c.hash(c.str(v)).(string)] != nil },
		"test":        func(v Value, c *call) bool { return tests[c.hash(c.str(v)).(string)] != nil },
		"sameas": func(v Value, c *call) bool {
			if t, ok := v.(Text); ok {
				return c.equal(t, c.only())
			}
			return !is[function](v) && v == c.only()
		},
	}
	for op, names := range map[string][]string{
		"==": {"eq", "equalto"}, "!=": {"ne"}, "<": {"lt", "lessthan"}, "<=": {"le"}, ">": {"gt", "greaterthan"}, ">=": {"ge"}, "in": nil,
	} {
		for _, name := range append(names, op) {
			tests[name] = func(v Value, c *call) bool { return c.relate(op, v, c.only()) }
		}
	}
}
