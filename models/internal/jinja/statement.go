package jinja

import "maps"

// A statement is compiled to the function that runs it.
type statement func(*scope) flow

// A flow says where a loop goes on.
type flow uint8

const (
	onward flow = iota
	nextTurn
	leaveLoop
)

// block reads statements up to a tag that begins with one of some words, and returns that word.
// Without any, it reads to the template's end.
func (p *parser) block(ends ...string) (body statement, end string) {
	defer p.nest()()
	var list []statement
	var lines []int
	for end == "" && (ends != nil || p.tokens[0].kind != endOfTemplate) {
		var next statement
		switch t := p.next(); {
		case t.kind == endOfTemplate:
			p.unexpected(ends[len(ends)-1])
		case t.kind == plainText && t.text == "":
			continue
		case t.kind == plainText:
			next = output(fixed(Own(t.text)))
		case t.text == "{{":
			next = output(p.tuple(p.expression))
			p.expect("}}")
		case p.sees(ends...):
			end = p.name()
			continue
		default:
			lines = append(lines, t.line)
			list = append(list, p.statement())
			p.expect("%}")
			continue
		}
		list, lines = append(list, next), append(lines, p.line)
	}
	return func(s *scope) (f flow) {
		s.enter()
		for i := 0; i < len(list) && f == onward; i++ {
			s.step(1)
			s.line = lines[i]
			f = list[i](s)
		}
		s.leave()
		return f
	}, end
}

// body reads the end of a tag, and the block that it opens.
func (p *parser) body(ends ...string) (statement, string) {
	p.expect("%}")
	return p.block(ends...)
}

func output(e expression) statement {
	return func(s *scope) flow {
		t := s.str(e(s))
		s.out.write(t)
		return onward
	}
}

// statement reads all of one but its last "%}".
func (p *parser) statement() statement {
	switch name := p.name(); name {
	case "if":
		return p.conditional()
	case "for":
		return p.loop()
	case "set":
		return p.assignment()
	case "with":
		return p.with()
	case "generation": // marks the assistant's text for training
		return output(p.captured("endgeneration"))
	case "filter":
		return output(p.filteredBody("endfilter", true))
	case "macro":
		m := &macro{name: p.name()}
		p.parameters(m)
		p.macroBody(m, "endmacro")
		return func(s *scope) flow {
			s.set(m.name, m.define(s))
			return onward
		}
	case "call":
		return p.callBlock()
	case "break", "continue":
		if !p.inLoop {
			fail("%s is outside a loop", name)
		}
		f := map[string]flow{"break": leaveLoop, "continue": nextTurn}[name]
		return func(*scope) flow { return f }
	default:
		fail("the tag %s is out of place, or not supported", quoted(name))
		return nil
	}
}

func (p *parser) conditional() statement {
	var conditions []expression
	var branches []statement
	for end := "elif"; end != "endif"; {
		var branch statement
		if end == "elif" {
			conditions = append(conditions, p.tuple(p.or))
			branch, end = p.body("elif", "else", "endif")
		} else {
			conditions = append(conditions, fixed(true))
			branch, end = p.body("endif")
		}
		branches = append(branches, branch)
	}
	return func(s *scope) flow {
		for i, condition := range conditions {
			if s.step(1); truth(condition(s)) {
				return branches[i](s)
			}
		}
		return onward
	}
}

// A target is where a value is assigned.
type target func(*scope, Value)

func (p *parser) target() target {
	defer p.nest()()
	targets := []target{p.singleTarget()}
	if !p.sees(",") {
		return targets[0]
	}
	for p.accept(",") && !p.sees("in", "=", ")") {
		targets = append(targets, p.singleTarget())
	}
	return func(s *scope, v Value) {
		for i, item := range s.unpack(v, len(targets)) {
			targets[i](s, item)
		}
	}
}

func (p *parser) singleTarget() target {
	if p.accept("(") {
		inner := p.target()
		p.expect(")")
		return inner
	}
	name := p.name()
	if !p.accept(".") {
		return func(s *scope, v Value) { s.set(name, v) }
	}
	field := Value(Own(p.name()))
	return func(s *scope, v Value) {
		space, ok := s.get(name).(*namespace)
		if !ok {
			fail("%s is not a namespace, so its attributes cannot be set", quoted(name))
		}
		s.put(&space.Dict, field, v)
	}
}

func (p *parser) assignment() statement {
	assign := p.target()
	var value expression
	if p.accept("=") {
		value = p.tuple(p.expression)
	} else {
		value = p.filteredBody("endset", false)
	}
	return func(s *scope) flow {
		assign(s, value(s))
		return onward
	}
}

// sealedBody reads a block that break and continue cannot leave.
func (p *parser) sealedBody(end string) statement {
	inLoop := p.inLoop
	p.inLoop = false
	body, _ := p.body(end)
	p.inLoop = inLoop
	return body
}

// captured reads a block, whose value is what it writes.
func (p *parser) captured(end string) expression {
	body := p.sealedBody(end)
	return func(s *scope) Value { return s.capture(body, s.child()) }
}

// filteredBody reads filters, of which the first may lack its bar, and the block that they apply to.
func (p *parser) filteredBody(end string, barless bool) expression {
	var written expression
	e := expression(func(s *scope) Value { return written(s) })
	for ; barless || p.accept("|"); barless = false {
		e = p.filter(e)
	}
	written = p.captured(end)
	return e
}

func (p *parser) with() statement {
	var targets []target
	var values []expression
	for !p.sees("%}") {
		targets = append(targets, p.target())
		p.expect("=")
		values = append(values, p.expression())
		p.accept(",")
	}
	body, _ := p.body("endwith")
	return func(s *scope) flow {
		inner := s.child()
		for i, v := range evaluate(s, values) {
			targets[i](inner, v)
		}
		return body(inner)
	}
}

func (p *parser) parameters(m *macro) {
	p.expect("(")
	p.commas(")", func() {
		m.parameters = append(m.parameters, p.name())
		var otherwise expression
		if p.accept("=") {
			otherwise = p.expression()
		}
		m.defaults = append(m.defaults, otherwise)
	})
}

func (p *parser) macroBody(m *macro, end string) {
	outer := p.mentions
	m.mentions = map[string]bool{}
	p.mentions = m.mentions
	m.body = p.sealedBody(end)
	if p.mentions = outer; outer != nil {
		maps.Copy(outer, m.mentions)
	}
}

func (p *parser) callBlock() statement {
	caller := &macro{name: "caller"}
	if p.sees("(") {
		p.parameters(caller)
	}
	callee := p.primary()
	args := p.arguments("the macro")
	p.macroBody(caller, "endcall")
	return output(func(s *scope) Value {
		c := args(s)
		c.named = append(c.named, variable{caller.name, caller.define(s)})
		return c.invoke(callee(s))
	})
}
