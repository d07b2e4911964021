package jinja

import (
	"slices"
	"strconv"
	"strings"
)

func first(v Value, c *call) Value {
	if l, ok := v.(*List); ok && l.kind == generator && len(l.Items) > 0 {
		item := l.Items[0]
		l.Items = l.Items[1:]
		return item
	}
	return c.item(&List{Items: c.iterate(v)}, int64(0))
}

func last(v Value, c *call) Value { return c.item(&List{Items: c.iterate(v)}, int64(-1)) }

func reverse(v Value, c *call) Value {
	if is[Text](v) {
		return c.slice(v, nil, nil, int64(-1))
	}
	kind := generator
	if l, ok := v.(*List); ok && l.kind == generator {
		kind = plainList
	}
	return c.slice(&List{Items: c.iterate(v)}, nil, nil, int64(-1)).(*List).as(kind)
}

func (l *List) as(kind listKind) *List { return &List{l.Items, kind} }

func items(v Value, c *call) Value {
	if is[undefined](v) {
		return c.list(generator)
	}
	d, ok := v.(*Dict)
	if !ok {
		fail("%s needs a dict, not %s", c.name, describe(v))
	}
	return c.list(generator, c.pairs(d)...)
}

func pathKey(part string) Value {
	if n, err := strconv.ParseUint(part, 10, 63); err == nil {
		return int64(n)
	}
	return Own(part)
}

// getter returns the function that follows a path such as "function.name". With nil, it goes nowhere.
func (r *run) getter(path Value) func(Value) Value {
	return func(v Value) Value {
		r.step(1)
		switch path := path.(type) {
		case nil:
		case Text:
			for part := range strings.SplitSeq(path.s, ".") {
				r.step(4)
				v = r.item(v, pathKey(part))
			}
		default:
			v = r.item(v, path)
		}
		return v
	}
}

// sortKey is like getter, but unless case counts it gives strings in lower case.
func (r *run) sortKey(path, caseSensitive Value) func(Value) Value {
	get := r.getter(path)
	return func(v Value) Value {
		if v = get(v); is[Text](v) && !truth(caseSensitive) {
			return r.convert(text(v), lower)
		}
		return v
	}
}

func join(v Value, c *call) Value {
	args := c.takes("d", Text{}, "attribute", nil)
	return c.join(c.str(args[0]), each(each(c.iterate(v), c.getter(args[1])), c.str))
}

func sum(v Value, c *call) Value {
	args := c.takes("attribute", nil, "start", int64(0))
	total := args[1]
	for _, item := range each(c.iterate(v), c.getter(args[0])) {
		total = c.arithmetic("+", total, item)
	}
	return total
}

func batch(v Value, c *call) Value {
	args := c.takes("linecount", required, "fill_with", nil)
	count := max(integer(args[0]), 1)
	var batches []Value
	for chunk := range slices.Chunk(c.iterate(v), count) {
		if args[1] != nil {
			c.allocate(count, valueBytes)
			chunk = append(chunk, slices.Repeat(args[1:], count-len(chunk))...)
		}
		batches = append(batches, c.list(plainList, chunk...))
	}
	return c.list(generator, batches...)
}

// forward returns the call of the filter or test that an argument names, with the arguments after it.
func (c *call) forward(at int) *call {
	if at >= len(c.args) {
		fail("%s needs more arguments", c.name)
	}
	c.step(2 + len(c.args) + len(c.named))
	return &call{run: c.run, name: text(c.args[at]).s, args: c.args[at+1:], named: c.named}
}

// orNothing is for the filters that take any false value, such as none, for an empty list.
func (r *run) orNothing(v Value) []Value {
	if !truth(v) {
		return nil
	}
	return r.iterate(v)
}

func mapItems(v Value, c *call) Value {
	c.enter()
	defer c.leave()
	return c.list(generator, each(c.orNothing(v), func(item Value) Value {
		if len(c.args) > 0 {
			inner := c.forward(0)
			return lookUp(filters, "filter", inner.name)(item, inner)
		}
		args := c.takes("attribute", required, "default", nil)
		if item = c.getter(args[0])(item); is[undefined](item) && args[1] != nil {
			return args[1]
		}
		return item
	})...)
}

// choose is select, reject, selectattr and rejectattr.
func choose(v Value, c *call) Value {
	get, testAt := c.getter(nil), 0
	if strings.HasSuffix(c.name, "attr") {
		get, testAt = c.getter(c.item(&List{Items: c.args}, int64(0))), 1
	}
	var chosen []Value
	for _, item := range c.orNothing(v) {
		subject := get(item)
		passes := truth(subject)
		if testAt < len(c.args) {
			inner := c.forward(testAt)
			passes = lookUp(tests, "test", inner.name)(subject, inner)
		}
		if passes == strings.HasPrefix(c.name, "select") {
			chosen = append(chosen, item)
		}
	}
	return c.list(generator, chosen...)
}

func (r *run) sorted(items []Value, key func(Value) Value, descending bool) *List {
	keyed := each(items, func(item Value) [2]Value { return [2]Value{key(item), item} })
	slices.SortStableFunc(keyed, func(a, b [2]Value) int {
		if descending {
			a, b = b, a
		}
		return r.compare(a[0], b[0])
	})
	return r.list(plainList, each(keyed, func(pair [2]Value) Value { return pair[1] })...)
}

func sortItems(v Value, c *call) Value {
	args := c.takes("reverse", false, "case_sensitive", false, "attribute", nil)
	paths := args[2:]
	if t, ok := args[2].(Text); ok {
		paths = split(t, &call{run: c.run, args: []Value{Own(",")}}).(*List).Items
	}
	return c.sorted(c.iterate(v), func(item Value) Value {
		return c.list(plainList, each(paths, func(path Value) Value { return c.sortKey(path, args[1])(item) })...)
	}, truth(args[0]))
}

func sortDict(v Value, c *call) Value {
	args, by := c.takes("case_sensitive", false, "by", Own("key"), "reverse", false), int64(0)
	if text(args[1]).s == "value" {
		by = 1
	}
	if is[undefined](v) {
		fail("cannot sort %s", describe(v))
	}
	return c.sorted(c.iterate(items(v, c)), c.sortKey(by, args[0]), truth(args[2]))
}

func unique(v Value, c *call) Value {
	args := c.takes("case_sensitive", false, "attribute", nil)
	key, seen := c.sortKey(args[1], args[0]), new(Dict)
	for _, item := range c.iterate(v) {
		k := key(item)
		if _, ok := seen.find(c.hash(k)); !ok {
			c.put(seen, k, item)
		}
	}
	return c.list(generator, seen.values...)
}

// extreme is min and max.
func extreme(v Value, c *call) Value {
	args := c.takes("case_sensitive", false, "attribute", nil)
	return first(c.sorted(c.iterate(v), c.sortKey(args[1], args[0]), c.name == "max"), c)
}
