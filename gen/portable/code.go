package portable

import (
	"fmt"
	"slices"
	"strings"
)

// An expression is Go text, and the variables that it reads.
type expression struct {
	text  string
	reads []string
}

func (e expression) String() string { return e.text }

// variable returns the variable that holds a value: see [machine] for the prefixes.
func variable(prefix string, value int) expression {
	name := fmt.Sprint(prefix, value)
	return expression{name, []string{name}}
}

// compose formats an expression, which reads whatever those among its arguments do.
func compose(format string, args ...any) expression {
	whole := expression{text: fmt.Sprintf(format, args...)}
	for _, arg := range args {
		if part, ok := arg.(expression); ok {
			whole.reads = append(whole.reads, part.reads...)
		}
	}
	return whole
}

// A statement gives a value to the variable target. Without a target, the value is the whole line.
type statement struct {
	target   string
	declares bool
	value    expression
}

func (s statement) String() string {
	switch {
	case s.target == "":
		return s.value.text
	case s.declares:
		return s.target + " := " + s.value.text
	}
	return s.target + " = " + s.value.text
}

// A body is the statements of a function.
type body []statement

func (b *body) line(format string, args ...any) {
	*b = append(*b, statement{value: compose(format, args...)})
}

func (b *body) declare(name, value expression) { *b = append(*b, statement{name.text, true, value}) }

// assign sets a variable. If the last statement declares the value, dst takes its place there, and
// the value is declared from dst in case it is read again.
func (b *body) assign(dst, value expression) {
	if last := &(*b)[len(*b)-1]; last.declares && last.target == value.text {
		last.target, last.declares = dst.text, false
		b.declare(value, dst)
		return
	}
	*b = append(*b, statement{dst.text, false, value})
}

// source returns the text, without the variables that nothing reads, which Go would refuse.
func (b body) source() string {
	for before := -1; before != len(b); {
		before = len(b)
		read := map[string]bool{}
		for _, s := range b {
			for _, name := range s.value.reads {
				read[name] = true
			}
		}
		b = slices.DeleteFunc(b, func(s statement) bool { return s.target != "" && !read[s.target] })
	}
	var text strings.Builder
	for _, s := range b {
		fmt.Fprintln(&text, s)
	}
	return text.String()
}
