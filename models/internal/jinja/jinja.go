// Package jinja runs chat templates as transformers does: Jinja in Python's immutable sandbox, with
// trim_blocks, lstrip_blocks and loop controls.
//
// It is heed's own because a template is a stranger's program that handles strangers' text. Every operation
// must pay for its time and memory, and every string must remember which of its bytes came from outside.
// Neither can be added to an engine through its API.
package jinja

import (
	"errors"
	"fmt"
	"time"
)

// ErrLimit is matched by the error of a template that takes too much time or memory.
var ErrLimit = errors.New("the template is over a limit")

const (
	maxSource = 1 << 20
	maxDepth  = 2000 // of expressions, statements and values within each other
	maxRange  = 100_000

	// A run's allowances grow with its input. Some published templates scan all messages for each one.
	baseSteps     = 4_000_000
	stepsPerValue = 2000
	stepsPerByte  = 4
	maxSteps      = 200_000_000
	baseBytes     = 128 << 20
	bytesPerByte  = 48

	bytesPerStep = 16 // that are searched or compared
	valueBytes   = 64 // that one element of a list is taken to need
)

// A Template is made by [Parse]. It is safe for concurrent use.
type Template struct{ body statement }

// Parse compiles a template.
func Parse(source string) (_ *Template, err error) {
	if len(source) > maxSource {
		return nil, fmt.Errorf("it has %d bytes, over the limit of %d MiB", len(source), maxSource>>20)
	}
	p := new(parser)
	defer catch(&err, &p.line)
	p.tokens = lex(source, &p.line)
	body, _ := p.block()
	return &Template{body}, nil
}

// Render runs the template, in which strftime_now formats the given time.
func (t *Template) Render(variables *Dict, now time.Time) (_ Text, err error) {
	values, bytes := measure(variables)
	r := &run{now: now, stepLimit: min(baseSteps+stepsPerValue*values+stepsPerByte*bytes, maxSteps)}
	r.byteLimit = baseBytes + bytesPerByte*(bytes+8*values)
	defer catch(&err, &r.line)
	top := &scope{run: r}
	for i, key := range variables.keys {
		top.set(r.str(key).s, variables.values[i])
	}
	return r.capture(t.body, top), nil
}

func measure(v Value) (values, bytes int64) {
	var parts [2][]Value
	switch v := v.(type) {
	case Text:
		bytes = int64(len(v.s))
	case *List:
		parts[0] = v.Items
	case *Dict:
		parts = [2][]Value{v.keys, v.values}
	}
	for _, items := range parts {
		for _, item := range items {
			n, size := measure(item)
			values, bytes = values+n, bytes+size
		}
	}
	return values + 1, bytes
}

// A failure is an error on its way up the stack, as a panic.
type failure struct{ error }

// fail ends the parsing or the run. Text from the template or its input must be formatted with %q.
func fail(format string, args ...any) { panic(failure{fmt.Errorf(format, args...)}) }

func catch(err *error, line *int) {
	switch cause := recover().(type) {
	case nil:
	case failure:
		*err = fmt.Errorf("line %d: %w", *line, cause.error)
	default:
		panic(cause)
	}
}

// A run is one rendering, and its accounts. Memory is never given back, so the sum bounds the peak.
type run struct {
	out              *builder
	now              time.Time
	line, depth      int
	steps, stepLimit int64
	bytes, byteLimit int64
}

func (r *run) step(n int) {
	if r.steps += int64(n); r.steps > r.stepLimit {
		fail("%w: it takes more than %d steps", ErrLimit, r.stepLimit)
	}
}

// scan pays for reading a string.
func (r *run) scan(s string) { r.step(1 + len(s)/bytesPerStep) }

// allocate pays for count things of a size, before they are made.
func (r *run) allocate(count, size int) {
	if size > 0 && int64(count) > (r.byteLimit-r.bytes)/int64(size) {
		fail("%w: it takes more than %d MiB", ErrLimit, r.byteLimit>>20)
	}
	r.bytes += int64(count) * int64(size)
}

// enter pays for one level of a recursion, which leave ends.
func (r *run) enter() {
	r.step(1)
	if r.depth++; r.depth > maxDepth {
		fail("%w: it nests more than %d deep", ErrLimit, maxDepth)
	}
}

func (r *run) leave() { r.depth-- }

// capture returns what a statement writes.
func (r *run) capture(body statement, s *scope) Text {
	outer := r.out
	r.out = &builder{run: r}
	body(s)
	written := r.out.text()
	r.out = outer
	return written
}

// A scope holds the variables of the template, of a macro's call, or of one turn of a loop.
type scope struct {
	*run
	parent    *scope
	variables []variable
}

type variable struct {
	name  string
	value Value
}

func (s *scope) child() *scope { return &scope{run: s.run, parent: s} }

func (s *scope) own(name string) *variable {
	s.step(len(s.variables) / 8)
	for i := range s.variables {
		if s.variables[i].name == name {
			return &s.variables[i]
		}
	}
	return nil
}

func (s *scope) set(name string, value Value) {
	if v := s.own(name); v != nil {
		v.value = value
	} else {
		s.variables = append(s.variables, variable{name, value})
	}
}

func (s *scope) get(name string) Value {
	for at, level := s, 0; at != nil; at, level = at.parent, level+1 {
		if v := at.own(name); v != nil {
			s.step(level / 8)
			return v.value
		}
	}
	if f, ok := globals[name]; ok {
		return f
	}
	return undefined{name}
}
