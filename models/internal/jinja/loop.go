package jinja

// A forLoop is the statement.
type forLoop struct {
	assign          target
	condition       expression // or nil
	body, otherwise statement  // the second may be nil
	recursive       bool
}

func (p *parser) loop() statement {
	f := &forLoop{assign: p.target()}
	p.expect("in")
	source := p.tuple(p.or)
	if p.accept("if") {
		f.condition = p.expression()
	}
	f.recursive = p.accept("recursive")
	inLoop, end := p.inLoop, ""
	p.inLoop = true
	f.body, end = p.body("else", "endfor")
	if p.inLoop = inLoop; end == "else" {
		f.otherwise, _ = p.body("endfor")
	}
	return func(s *scope) flow { return f.run(s, source(s), 0) }
}

func (f *forLoop) run(s *scope, source Value, depth int) flow {
	l := &loop{forLoop: f, outer: s, depth: depth}
	if l.items = s.iterate(source); f.condition != nil {
		l.items, l.untested = nil, l.items
	}
	if f.recursive {
		l.recurse = func(source Value) Value {
			return s.capture(func(s *scope) flow { return f.run(s, source, depth+1) }, s)
		}
	}
	for ; l.reaches(l.index); l.index++ {
		s.step(6) // a turn allocates a scope, which takes as long as several steps
		turn := s.child()
		turn.variables = append(make([]variable, 0, 2), variable{"loop", l})
		if f.assign(turn, l.items[l.index]); f.body(turn) == leaveLoop {
			break
		}
	}
	if len(l.items) == 0 && f.otherwise != nil {
		return f.otherwise(s.child())
	}
	return onward
}

// A loop is the variable of that name.
type loop struct {
	*forLoop
	outer           *scope
	items, untested []Value
	index, depth    int
	previous        Value // the arguments of changed
	recurse         func(source Value) Value
}

// reaches reports whether there is an item at an index. The condition is tested no sooner than
// that is asked, since the loop's body may change what it reads.
func (l *loop) reaches(index int) bool {
	for index >= len(l.items) && len(l.untested) > 0 {
		item, s := l.untested[0], l.outer.child()
		l.untested = l.untested[1:]
		s.step(6)
		if l.assign(s, item); truth(l.condition(s)) {
			l.items = append(l.items, item)
		}
	}
	return 0 <= index && index < len(l.items)
}

func (l *loop) length() int {
	l.reaches(len(l.items) + len(l.untested))
	return len(l.items)
}

func (l *loop) attribute(name string) Value {
	switch name {
	case "index":
		return int64(l.index + 1)
	case "index0":
		return int64(l.index)
	case "revindex":
		return int64(l.length() - l.index)
	case "revindex0":
		return int64(l.length() - l.index - 1)
	case "length":
		return int64(l.length())
	case "depth":
		return int64(l.depth + 1)
	case "depth0":
		return int64(l.depth)
	case "first":
		return l.index == 0
	case "last":
		return !l.reaches(l.index + 1)
	case "previtem":
		if l.reaches(l.index - 1) {
			return l.items[l.index-1]
		}
	case "nextitem":
		if l.reaches(l.index + 1) {
			return l.items[l.index+1]
		}
	case "cycle":
		return function(func(c *call) Value {
			if len(c.args) == 0 {
				fail("cycle needs values")
			}
			return c.args[l.index%len(c.args)]
		})
	case "changed":
		return function(func(c *call) Value {
			before := l.previous
			l.previous = c.list(tuple, c.args...)
			return !c.equal(before, l.previous)
		})
	}
	return undefined{name}
}
