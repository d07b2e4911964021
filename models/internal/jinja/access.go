package jinja

import "slices"

// attribute is v.name, which prefers a method to an item.
func (r *run) attribute(v Value, name string) Value {
	if found, ok := r.member(v, name); ok {
		return found
	}
	if d, ok := v.(*Dict); ok {
		if found, ok := d.find(name); ok {
			return found
		}
	}
	return undefined{name}
}

// item is v[key], which prefers an item to a method.
func (r *run) item(v, key Value) Value {
	at, isIndex := asInteger(key)
	within := func(length int) bool {
		if at < 0 {
			at += int64(length)
		}
		return isIndex && 0 <= at && at < int64(length)
	}
	switch v := v.(type) {
	case undefined:
		fail("%s has no items", describe(v))
	case *Dict:
		if found, ok := v.find(r.hash(key)); ok {
			return found
		}
	case *List:
		if v.isSequence() && within(len(v.Items)) {
			return v.Items[at]
		}
	case Text:
		if isIndex && within(r.length(v)) {
			return v.between(int(at), int(at)+1)
		}
	}
	name, ok := key.(Text)
	if !ok {
		return undefined{"item"}
	}
	r.scan(name.s)
	if found, ok := r.member(v, name.s); ok {
		return found
	}
	return undefined{name.s}
}

// member returns what Python calls an attribute.
func (r *run) member(v Value, name string) (Value, bool) {
	switch v := v.(type) {
	case undefined:
		fail("%s has no attribute %s", describe(v), quoted(name))
	case *namespace:
		return v.find(name)
	case *loop:
		return v.attribute(name), true
	case Text:
		return bind(stringMethods, name, v)
	case *List:
		return bind(listMethods, name, v)
	case *Dict:
		if slices.Contains([]string{"clear", "pop", "popitem", "setdefault", "update"}, name) {
			return undefined{name}, true // the sandbox hides what changes a dict
		}
		return bind(dictMethods, name, v)
	}
	return nil, false
}

type methods[T any] map[string]func(receiver T, c *call) Value

func bind[T any](table methods[T], name string, receiver T) (Value, bool) {
	method, ok := table[name]
	if !ok {
		return nil, false
	}
	return function(func(c *call) Value {
		c.name = name
		return method(receiver, c)
	}), true
}

var dictMethods methods[*Dict]

var listMethods methods[*List]

func init() {
	dictMethods = methods[*Dict]{
		"keys":   func(d *Dict, c *call) Value { return c.list(keysView, d.keys...) },
		"values": func(d *Dict, c *call) Value { return c.list(valueView, d.values...) },
		"items":  func(d *Dict, c *call) Value { return c.list(itemsView, c.pairs(d)...) },
		"copy":   func(d *Dict, _ *call) Value { return d },
		"get": func(d *Dict, c *call) Value {
			args := c.takes("key", required, "default", nil)
			if found, ok := d.find(c.hash(args[0])); ok {
				return found
			}
			return args[1]
		},
	}
	listMethods = methods[*List]{
		"copy": func(l *List, _ *call) Value { return l },
		"index": func(l *List, c *call) Value {
			sought := c.only()
			at := slices.IndexFunc(l.Items, func(item Value) bool { return c.equal(item, sought) })
			if at < 0 {
				fail("index: the value is not in the list")
			}
			return int64(at)
		},
		"count": func(l *List, c *call) Value {
			sought, count := c.only(), int64(0)
			for _, item := range l.Items {
				if c.equal(item, sought) {
					count++
				}
			}
			return count
		},
	}
}

// bounds returns the first index of a slice and the one that it stops at, by Python's rules.
func bounds(length int, start, stop Value, stride int) (first, end int) {
	low, high := 0, length
	if first, end = low, high; stride < 0 {
		low, high = -1, length-1
		first, end = high, low
	}
	place := func(v Value, otherwise int) int {
		if v == nil {
			return otherwise
		}
		at := integer(v)
		if at < 0 {
			at += length
		}
		return min(max(at, low), high)
	}
	return place(start, first), place(stop, end)
}

// slice is v[start:stop:step].
func (r *run) slice(v, start, stop, step Value) Value {
	stride := 1
	if step != nil {
		stride = integer(step)
	}
	if stride == 0 {
		fail("a slice has the step 0")
	}
	pick := func(items []Value) (picked []Value) {
		first, end := bounds(len(items), start, stop, stride)
		if stride == 1 {
			return items[first:max(first, end)]
		}
		for at := first; at < end && stride > 0 || at > end && stride < 0; at += stride {
			picked = append(picked, items[at])
		}
		return picked
	}
	if l, ok := v.(*List); ok && l.isSequence() {
		if stride == 1 {
			r.allocate(1, valueBytes)
			return &List{pick(l.Items), l.kind}
		}
		return r.list(l.kind, pick(l.Items)...)
	}
	t, ok := v.(Text)
	if !ok {
		fail("cannot slice %s", describe(v))
	}
	if stride == 1 {
		first, end := bounds(r.length(t), start, stop, stride)
		return t.between(first, max(first, end))
	}
	return r.concat(each(pick(r.characters(t)), text)...)
}

func each[From, To any](items []From, f func(From) To) []To {
	results := make([]To, len(items))
	for i, item := range items {
		results[i] = f(item)
	}
	return results
}
