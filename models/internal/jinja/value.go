package jinja

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode/utf8"
)

// A Value is nil for None, a bool, an int64, a float64, a [Text], a [*List] or a [*Dict].
// Templates also make values of some unexported types.
type Value = any

// An undefined is what a missing variable, attribute or item gives. It is empty, and fails if it is looked into.
type undefined struct{ name string }

// A bigInteger holds the digits of a number from JSON that is too large to compute with.
type bigInteger string

type namespace struct{ Dict }

// A List is Python's list, or another of its series of values.
type List struct {
	Items []Value
	kind  listKind
}

type listKind string

const (
	plainList listKind = ""
	tuple     listKind = "tuple"
	generator listKind = "generator" // is always true, and can be read once
	keysView  listKind = "dict_keys"
	valueView listKind = "dict_values"
	itemsView listKind = "dict_items"
)

func (l *List) isSequence() bool { return l.kind == plainList || l.kind == tuple }

func (r *run) list(kind listKind, items ...Value) *List {
	r.allocate(len(items)+1, valueBytes)
	return &List{items, kind}
}

// A Dict is Python's: it keeps its keys in the order of their first use. The zero value is empty.
type Dict struct {
	keys, values []Value
	places       map[any]int
}

// Get returns the value of a key.
func (d *Dict) Get(key string) (Value, bool) { return d.find(key) }

// Set gives a key a value. The key counts as the template's own text.
func (d *Dict) Set(key string, value Value) { d.put(key, Own(key), value) }

// Update copies the entries of another, whose keys must be strings. Unless keep is nil, it chooses which.
func (d *Dict) Update(from *Dict, keep func(key string, value Value) bool) {
	for i, key := range from.keys {
		if name := key.(Text).s; keep == nil || keep(name, from.values[i]) {
			d.put(name, key, from.values[i])
		}
	}
}

func (d *Dict) find(hash any) (Value, bool) {
	if at, ok := d.places[hash]; ok {
		return d.values[at], true
	}
	return nil, false
}

func (d *Dict) put(hash any, key, value Value) {
	if at, ok := d.places[hash]; ok {
		d.values[at] = value
		return
	}
	if d.places == nil {
		d.places = map[any]int{}
	}
	d.places[hash] = len(d.keys)
	d.keys, d.values = append(d.keys, key), append(d.values, value)
}

func (r *run) put(d *Dict, key, value Value) {
	hash := r.hash(key)
	if _, ok := d.places[hash]; !ok {
		r.allocate(4, valueBytes)
	}
	d.put(hash, key, value)
}

// hash returns a key for a Go map, which is the same for equal values.
func (r *run) hash(key Value) any {
	switch key := key.(type) {
	case Text:
		r.scan(key.s)
		return key.s
	case bigInteger:
		r.scan(string(key))
	case bool:
		n, _ := asInteger(key)
		return n
	case float64:
		if key == math.Trunc(key) && math.Abs(key) < 1<<63 {
			return int64(key)
		}
	case *List, *Dict:
		return [1]string{r.str(key).s}
	case function:
		fail("a function cannot be a key")
	case undefined:
		return undefined{}
	}
	return key
}

func (r *run) pairs(d *Dict) []Value {
	r.step(len(d.keys))
	pairs := make([]Value, len(d.keys))
	for i, key := range d.keys {
		pairs[i] = r.list(tuple, key, d.values[i])
	}
	return pairs
}

// describe names a value's type for an error.
func describe(v Value) string {
	switch v := v.(type) {
	case nil:
		return "none"
	case undefined:
		return "the undefined " + quoted(v.name)
	case bool:
		return "a boolean"
	case int64, float64:
		return "a number"
	case bigInteger:
		return "an integer of over 64 bits"
	case Text:
		return "a string"
	case *List:
		return "a " + string(cmp.Or(v.kind, "list"))
	case *Dict:
		return "a dict"
	case function:
		return "a function"
	}
	return "an object"
}

func is[T any](v Value) bool {
	_, ok := v.(T)
	return ok
}

func truth(v Value) bool {
	switch v := v.(type) {
	case nil, undefined:
		return false
	case bool:
		return v
	case int64:
		return v != 0
	case float64:
		return v != 0
	case Text:
		return v.s != ""
	case *List:
		return len(v.Items) > 0 || v.kind == generator
	case *Dict:
		return len(v.keys) > 0
	}
	return true
}

func asInteger(v Value) (int64, bool) {
	if v == true {
		return 1, true
	}
	n, ok := v.(int64)
	return n, ok || v == false
}

func asFloat(v Value) (float64, bool) {
	if n, ok := asInteger(v); ok {
		return float64(n), true
	}
	x, ok := v.(float64)
	return x, ok
}

// integer returns a count or an index. One of over 30 bits is as good as any other.
func integer(v Value) int {
	n, ok := asInteger(v)
	if !ok {
		fail("%s stands where an integer is needed", describe(v))
	}
	return int(min(max(n, -1<<30), 1<<30))
}

func text(v Value) Text {
	t, ok := v.(Text)
	if !ok {
		fail("%s stands where a string is needed", describe(v))
	}
	return t
}

// iterate returns the values that a loop would see, which the caller must not change.
func (r *run) iterate(v Value) (items []Value) {
	switch v := v.(type) {
	case undefined:
	case Text:
		items = r.characters(v)
	case *Dict:
		items = v.keys
	case *List:
		if items = v.Items; v.kind == generator {
			v.Items = nil
		}
	default:
		fail("cannot loop over %s", describe(v))
	}
	r.step(len(items))
	return items
}

func (r *run) length(v Value) int {
	switch v := v.(type) {
	case undefined:
	case Text:
		r.scan(v.s)
		return utf8.RuneCountInString(v.s)
	case *Dict:
		return len(v.keys)
	case *List:
		return len(v.Items)
	default:
		fail("%s has no length", describe(v))
	}
	return 0
}

func (r *run) equal(a, b Value) bool {
	r.enter()
	defer r.leave()
	switch a := a.(type) {
	case Text:
		b, ok := b.(Text)
		r.scan(a.s[:min(len(a.s), len(b.s))])
		return ok && a.s == b.s
	case *List:
		b, ok := b.(*List)
		return ok && a.kind == b.kind && slices.EqualFunc(a.Items, b.Items, r.equal)
	case *Dict:
		b, ok := b.(*Dict)
		if !ok || len(a.keys) != len(b.keys) {
			return false
		}
		for i, key := range a.keys {
			if other, ok := b.find(r.hash(key)); !ok || !r.equal(a.values[i], other) {
				return false
			}
		}
		return true
	case function:
		return false
	}
	return !is[function](b) && !is[*List](b) && !is[*Dict](b) && r.hash(a) == r.hash(b)
}

// compare orders two numbers, strings or lists.
func (r *run) compare(a, b Value) int {
	r.enter()
	defer r.leave()
	x, xOK := asFloat(a)
	y, yOK := asFloat(b)
	switch {
	case is[int64](a) && is[int64](b):
		return cmp.Compare(a.(int64), b.(int64))
	case xOK && yOK:
		return cmp.Compare(x, y)
	case is[Text](a) && is[Text](b):
		r.scan(text(a).s)
		return strings.Compare(text(a).s, text(b).s)
	case !is[*List](a) || !is[*List](b):
		fail("cannot order %s and %s", describe(a), describe(b))
	}
	return slices.CompareFunc(a.(*List).Items, b.(*List).Items, func(a, b Value) int {
		if r.equal(a, b) {
			return 0
		}
		return r.compare(a, b)
	})
}

func (r *run) contains(whole, part Value) bool {
	switch whole := whole.(type) {
	case Text:
		r.scan(whole.s)
		return strings.Contains(whole.s, text(part).s)
	case *Dict:
		_, ok := whole.find(r.hash(part))
		return ok
	}
	return slices.ContainsFunc(r.iterate(whole), func(item Value) bool { return r.equal(item, part) })
}
