package jinja

import (
	"slices"
	"strings"

	"github.com/ncruces/go-strftime"
)

// A function is a global, a macro or a bound method.
type function func(*call) Value

// A call holds the arguments of a function, a filter or a test.
type call struct {
	*run
	name  string
	args  []Value
	named []variable
}

// required stands in place of a default.
var required Value = new(int)

// takes returns an argument for each parameter. A parameter is a name, followed by its default.
func (c *call) takes(parameters ...Value) []Value {
	count := len(parameters) / 2
	if len(c.args) > count {
		fail("%s is given %d arguments, but takes at most %d", c.name, len(c.args), count)
	}
	args, used := slices.Clone(c.args), 0
	for i := len(args); i < count; i++ {
		name, value := parameters[2*i].(string), parameters[2*i+1]
		if given, ok := c.keyword(name); ok {
			value, used = given, used+1
		} else if _, ok := value.(*int); ok {
			fail("%s needs the argument %s", c.name, name)
		}
		args = append(args, value)
	}
	if used < len(c.named) {
		fail("%s is given a named argument that it does not take", c.name)
	}
	return args
}

func (c *call) only() Value { return c.takes("value", required)[0] }

func (c *call) keyword(name string) (Value, bool) {
	c.step(len(c.named) / 8)
	for _, v := range c.named {
		if v.name == name {
			return v.value, true
		}
	}
	return nil, false
}

func (c *call) invoke(callee Value) Value {
	switch f := callee.(type) {
	case function:
		return f(c)
	case *loop:
		if f.recurse != nil {
			return f.recurse(c.only())
		}
	}
	fail("cannot call %s", describe(callee))
	return nil
}

var globals map[string]function

func init() {
	globals = map[string]function{
		"raise_exception": func(c *call) Value {
			fail("the template refuses the conversation: %.1000q", c.str(c.takes("message", required)[0]).s)
			return nil
		},
		"strftime_now": func(c *call) Value {
			format := text(c.takes("format", required)[0])
			c.step(len(format.s))
			c.allocate(len(format.s), 32)
			return format.derive(strftime.Format(format.s, c.now))
		},
		"range": numbers,
		"dict":  func(c *call) Value { return c.dict() },
		"namespace": func(c *call) Value {
			return &namespace{*c.dict()}
		},
		"joiner": func(c *call) Value {
			separator, next := c.takes("sep", Own(", "))[0], Value(Text{})
			return function(func(*call) Value {
				current := next
				next = separator
				return current
			})
		},
	}
}

func (c *call) dict() *Dict {
	c.allocate(1, valueBytes)
	d := new(Dict)
	for _, source := range c.args {
		if other, ok := source.(*Dict); ok {
			source = &List{Items: c.pairs(other)}
		}
		for _, pair := range c.iterate(source) {
			entry := c.unpack(pair, 2)
			c.put(d, entry[0], entry[1])
		}
	}
	for _, v := range c.named {
		c.put(d, Foreign(v.name), v.value) // with **, a name may come from outside
	}
	return d
}

func (r *run) unpack(v Value, count int) []Value {
	items := r.iterate(v)
	if len(items) != count {
		fail("cannot unpack %d values into %d", len(items), count)
	}
	return items
}

func numbers(c *call) Value {
	if len(c.args) == 1 {
		c.args = []Value{int64(0), c.args[0]}
	}
	args := c.takes("start", required, "stop", required, "step", int64(1))
	direction := integer(args[2])
	if integer(args[0]); direction == 0 {
		fail("range has the step 0")
	}
	var items []Value
	for n := args[0]; c.compare(args[1], n)*direction > 0; n = c.arithmetic("+", n, args[2]) {
		if items = append(items, n); len(items) > maxRange {
			fail("%w: a range has more than %d numbers", ErrLimit, maxRange)
		}
	}
	c.allocate(len(items), 8) // little, as templates make a range for each message
	return &List{Items: items}
}

// A macro is a function that the template defines.
type macro struct {
	name       string
	parameters []string
	defaults   []expression // nil where there is none
	body       statement
	mentions   map[string]bool // which of varargs and kwargs its body names
}

func (m *macro) define(outer *scope) function {
	outer.allocate(len(outer.variables)+4, valueBytes) // it keeps its scope alive
	return func(c *call) Value {
		s, count := outer.child(), len(m.parameters)
		for i, name := range m.parameters {
			value, named := c.keyword(name)
			switch {
			case i < len(c.args):
				value = c.args[i]
			case named:
			case m.defaults[i] != nil:
				value = m.defaults[i](s)
			default:
				value = undefined{name}
			}
			s.set(name, value)
		}
		others := &call{run: c.run}
		for _, v := range c.named {
			if c.step(count / 8); v.name == "caller" {
				s.set(v.name, v.value)
			} else if slices.Index(m.parameters, v.name) < len(c.args) {
				others.named = append(others.named, v)
			}
		}
		if len(c.args) > count && !m.mentions["varargs"] || others.named != nil && !m.mentions["kwargs"] {
			fail("the macro %s takes only (%s)", quoted(m.name), quoted(strings.Join(m.parameters, ", ")))
		}
		if m.mentions["varargs"] {
			s.set("varargs", c.list(tuple, c.args[min(count, len(c.args)):]...))
		}
		if m.mentions["kwargs"] {
			s.set("kwargs", others.dict())
		}
		return c.capture(m.body, s)
	}
}
