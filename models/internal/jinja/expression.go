package jinja

import "slices"

// An expression is compiled to the function that evaluates it.
type expression func(*scope) Value

// metered makes an expression pay for its step and its depth.
func metered(e expression) expression {
	return func(s *scope) Value {
		s.enter()
		v := e(s)
		s.leave()
		return v
	}
}

func fixed(v Value) expression { return func(*scope) Value { return v } }

func evaluate(s *scope, list []expression) []Value {
	s.step(len(list))
	return each(list, func(e expression) Value { return e(s) })
}

// tuple reads one element, or several between commas.
func (p *parser) tuple(element func() expression) expression {
	elements := []expression{element()}
	if !p.sees(",") {
		return elements[0]
	}
	for p.accept(",") && !p.sees(")", "}}", "%}") {
		elements = append(elements, element())
	}
	return sequence(tuple, elements)
}

func sequence(kind listKind, elements []expression) expression {
	return metered(func(s *scope) Value { return s.list(kind, evaluate(s, elements)...) })
}

// expression reads all that an argument may be. The methods after it bind ever more tightly.
func (p *parser) expression() expression {
	defer p.nest()()
	e := p.or()
	for p.accept("if") {
		yes, test, no := e, p.or(), fixed(undefined{"else"})
		if p.accept("else") {
			no = p.expression()
		}
		e = metered(func(s *scope) Value {
			if truth(test(s)) {
				return yes(s)
			}
			return no(s)
		})
	}
	return e
}

func (p *parser) or() expression  { return p.logical("or", p.and) }
func (p *parser) and() expression { return p.logical("and", p.not) }

func (p *parser) logical(op string, operand func() expression) expression {
	e := operand()
	for p.accept(op) {
		left, right, decisive := e, operand(), op == "or"
		e = metered(func(s *scope) Value {
			if v := left(s); truth(v) == decisive {
				return v
			}
			return right(s)
		})
	}
	return e
}

func (p *parser) not() expression {
	if !p.accept("not") {
		return p.comparison()
	}
	defer p.nest()()
	return negate(p.not())
}

func negate(e expression) expression { return metered(func(s *scope) Value { return !truth(e(s)) }) }

func (p *parser) comparison() expression {
	first := p.sum()
	var ops []string
	var operands []expression
	for p.sees("==", "!=", "<", "<=", ">", ">=", "in") || p.sees("not") && p.tokens[1].text == "in" {
		op := p.next().text
		if op == "not" {
			op += " " + p.next().text
		}
		ops, operands = append(ops, op), append(operands, p.sum())
	}
	if ops == nil {
		return first
	}
	return metered(func(s *scope) Value {
		left := first(s)
		for i, op := range ops {
			right := operands[i](s)
			if s.step(1); !s.relate(op, left, right) {
				return false
			}
			left = right
		}
		return true
	})
}

func (p *parser) sum() expression     { return p.binary(p.concat, "+", "-") }
func (p *parser) concat() expression  { return p.binary(p.product, "~") }
func (p *parser) product() expression { return p.binary(p.power, "*", "/", "//", "%") }
func (p *parser) power() expression {
	return p.binary(func() expression { return p.filtered(p.unary()) }, "**")
}

func (p *parser) binary(operand func() expression, ops ...string) expression {
	e := operand()
	for p.sees(ops...) {
		left, op := e, p.next().text
		right := operand()
		e = metered(func(s *scope) Value {
			if op == "~" {
				return s.concat(s.str(left(s)), s.str(right(s)))
			}
			return s.arithmetic(op, left(s), right(s))
		})
	}
	return e
}

func (p *parser) unary() expression {
	if !p.sees("-", "+") {
		return p.postfix(p.primary())
	}
	defer p.nest()()
	op := p.next().text
	operand := p.unary()
	return metered(func(s *scope) Value {
		v := operand(s)
		if x, ok := v.(float64); ok && op == "-" {
			return -x
		}
		return s.arithmetic(op, int64(0), v)
	})
}

var keywords = map[string]Value{"true": true, "True": true, "false": false, "False": false, "none": nil, "None": nil}

func (p *parser) primary() expression {
	switch {
	case p.tokens[0].kind == constant:
		return fixed(p.constant())
	case p.tokens[0].kind == word:
		name := p.name()
		if v, ok := keywords[name]; ok {
			return fixed(v)
		}
		if p.mentions != nil && (name == "varargs" || name == "kwargs") {
			p.mentions[name] = true
		}
		return func(s *scope) Value { return s.get(name) }
	case p.accept("("):
		if p.accept(")") {
			return sequence(tuple, nil)
		}
		e := p.tuple(p.expression)
		p.expect(")")
		return e
	case p.accept("["):
		var elements []expression
		p.commas("]", func() { elements = append(elements, p.expression()) })
		return sequence(plainList, elements)
	case p.accept("{"):
		return p.dict()
	}
	p.unexpected("a value")
	return nil
}

// constant reads a number, or strings that stand side by side.
func (p *parser) constant() Value {
	if !is[Text](p.tokens[0].value) {
		return p.next().value
	}
	var joined []byte
	for is[Text](p.tokens[0].value) {
		joined = append(joined, text(p.next().value).s...)
	}
	return Own(string(joined))
}

func (p *parser) dict() expression {
	var keys, values []expression
	p.commas("}", func() {
		keys = append(keys, p.expression())
		p.expect(":")
		values = append(values, p.expression())
	})
	return metered(func(s *scope) Value {
		s.allocate(1, valueBytes)
		d := new(Dict)
		for i, key := range keys {
			s.put(d, key(s), values[i](s))
		}
		return d
	})
}

func (p *parser) postfix(e expression) expression {
	for {
		base := e
		switch {
		case p.sees(".") && p.tokens[1].kind == constant:
			p.next()
			index := p.next().value
			e = metered(func(s *scope) Value { return s.item(base(s), index) })
		case p.accept("."):
			name := p.name()
			e = metered(func(s *scope) Value { return s.attribute(base(s), name) })
		case p.accept("["):
			e = metered(p.subscript(base))
		case p.sees("("):
			args := p.arguments("the function")
			e = metered(func(s *scope) Value {
				callee := base(s)
				return args(s).invoke(callee)
			})
		default:
			return e
		}
	}
}

func (p *parser) subscript(base expression) expression {
	parts, colons := slices.Repeat([]expression{fixed(nil)}, 3), 0
	for ; ; colons++ {
		if !p.sees(":", "]") {
			parts[colons] = p.expression()
		}
		if colons == 2 || !p.accept(":") {
			break
		}
	}
	if p.expect("]"); colons == 0 {
		return func(s *scope) Value { return s.item(base(s), parts[0](s)) }
	}
	return func(s *scope) Value { return s.slice(base(s), parts[0](s), parts[1](s), parts[2](s)) }
}

// arguments reads a list of them in brackets, if there is one.
func (p *parser) arguments(callee string) func(*scope) *call {
	var steps []func(*scope, *call)
	if p.accept("(") {
		p.commas(")", func() { steps = append(steps, p.argument()) })
	}
	return func(s *scope) *call {
		s.step(2 + len(steps))
		c := &call{run: s.run, name: callee}
		for _, step := range steps {
			step(s, c)
		}
		return c
	}
}

func (p *parser) argument() func(*scope, *call) {
	switch {
	case p.accept("*"):
		list := p.expression()
		return func(s *scope, c *call) { c.args = append(c.args, s.iterate(list(s))...) }
	case p.accept("**"):
		dict := p.expression()
		return func(s *scope, c *call) {
			d := dict(s)
			for _, key := range s.iterate(d) {
				c.named = append(c.named, variable{text(key).s, s.item(d, key)})
			}
		}
	case p.tokens[0].kind == word && p.tokens[1].text == "=":
		name := p.name()
		p.next()
		value := p.expression()
		return func(s *scope, c *call) { c.named = append(c.named, variable{name, value(s)}) }
	}
	value := p.expression()
	return func(s *scope, c *call) { c.args = append(c.args, value(s)) }
}

// filtered reads the filters and tests that follow an expression.
func (p *parser) filtered(e expression) expression {
	for {
		switch {
		case p.accept("|"):
			e = p.filter(e)
		case p.accept("is"):
			e = p.test(e)
		default:
			return e
		}
	}
}

func (p *parser) filter(input expression) expression {
	name := p.name()
	args := p.arguments(name)
	return metered(func(s *scope) Value { return lookUp(filters, "filter", name)(input(s), args(s)) })
}

func (p *parser) test(input expression) expression {
	negated, name := p.accept("not"), p.name()
	bare := p.tokens[0].kind == constant || p.sees("[", "{") || p.tokens[0].kind == word && !p.sees("else", "or", "and", "if")
	args := p.arguments(name)
	if bare {
		argument := p.postfix(p.primary())
		args = func(s *scope) *call { return &call{run: s.run, name: name, args: []Value{argument(s)}} }
	}
	return metered(func(s *scope) Value { return lookUp(tests, "test", name)(input(s), args(s)) != negated })
}

// lookUp fails only when it is run, as Jinja does in a branch: templates name other engines' filters there.
func lookUp[T any](table map[string]T, what, name string) T {
	f, ok := table[name]
	if !ok {
		fail("the %s %s is not supported", what, quoted(name))
	}
	return f
}
