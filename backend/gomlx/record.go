package gomlx

import (
	"cmp"
	"reflect"
	"runtime"
	"slices"
	"strings"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapes"
)

// A value is what the backend hands out as a compute.Value.
type value struct {
	twin     compute.Value
	shape    shapes.Shape
	node     *node    // that computes it, unless it is a literal
	literal  *literal // the data given to Constant
	constant bool     // the same in every execution, and not heed's to compute
	reshapes *value   // the value whose memory it views, if any
	repeats  *value   // what it is a broadcast of, if anything, with axes of size 1 added
}

func (v *value) beforeBroadcast() *value { return cmp.Or(v.repeats, v) }

// source returns the value that holds v's elements.
func (v *value) source() *value {
	for v.reshapes != nil {
		v = v.reshapes
	}
	return v
}

// kernel returns how heed could compute v, or nil.
func (v *value) kernel() *kernel {
	if v.node == nil {
		return nil
	}
	return v.node.kernel
}

// A node is one call of an operation, kept so that it can be repeated on another builder.
type node struct {
	owner      *recorder
	method     any      // of compute.Function, or a function like one
	args       []any    // its own copies
	inputs     []*value // in args, or captured by a closure in args
	outputs    []*value
	kernel     *kernel // if heed can run it
	annotation any
}

// name returns the name of n's operation.
func (n *node) name() string {
	full := runtime.FuncForPC(reflect.ValueOf(n.method).Pointer()).Name()
	return full[strings.LastIndex(full, ".")+1:]
}

func (n *node) label() string { return cmp.Or(n.kernel.label, n.name()) }

// A recorder has a generated method for each operation, which calls record.
type recorder struct {
	twin       compute.Function
	builder    *builder
	parent     *function
	nodes      []*node
	parameters []*value
	names      []string // of the parameters
	results    []*value
}

// record adds an operation to the twin and to the nodes, and returns its results but for the error.
func (r *recorder) record(method any, args ...any) ([]any, error) {
	if err := r.builder.checkOpen(); err != nil {
		return nil, err
	}
	n := &node{owner: r, method: method, annotation: r.builder.CurrentAnnotation()}
	constant := true
	for _, arg := range args {
		n.args = append(n.args, substitute(arg, func(operand any) any {
			switch operand := operand.(type) {
			case *value:
				n.inputs, constant = append(n.inputs, operand), constant && operand.constant
			case *function:
				n.inputs, constant = append(n.inputs, operand.captures()...), false
			}
			return operand
		}))
	}
	results, err := n.call(r.twin, twinOf, func(twin any) any {
		v := r.builder.values[twin]
		if v == nil {
			shape, _ := r.twin.Shape(twin) // cannot fail for its own result
			v = &value{twin: twin, shape: shape, node: n, constant: constant && !shape.IsDynamic()}
			r.builder.values[twin] = v
		}
		n.outputs = append(n.outputs, v)
		return v
	})
	if err == nil {
		r.nodes = append(r.nodes, n)
	}
	return results, err
}

// captures returns the values from outside a function that it uses.
func (r *recorder) captures() []*value {
	used := slices.Clone(r.results)
	for _, n := range r.nodes {
		used = append(used, n.inputs...)
	}
	return slices.DeleteFunc(used, func(v *value) bool { return v.node == nil || v.node.owner == r })
}

// call applies n's operation to f. It passes the operands through in, and the resulting values through out.
func (n *node) call(f compute.Function, in, out func(any) any) ([]any, error) {
	method := reflect.ValueOf(n.method)
	args := []reflect.Value{reflect.ValueOf(f)}
	for i, arg := range n.args {
		typed := reflect.New(method.Type().In(i + 1)).Elem()
		if arg != nil {
			typed.Set(reflect.ValueOf(arg))
		}
		args = append(args, deepCopy(typed, in))
	}
	call := method.Call
	if method.Type().IsVariadic() {
		call = method.CallSlice
	}
	returned := call(args)
	if err, failed := returned[len(returned)-1].Interface().(error); failed {
		return nil, err
	}
	var results []any
	for _, r := range returned[:len(returned)-1] {
		results = append(results, deepCopy(r, out).Interface())
	}
	return results, nil
}

// result returns one of record's results, or the zero T if it failed.
func result[T any](results []any, i int) (r T) {
	if results != nil {
		r, _ = results[i].(T)
	}
	return r
}

// twinOf leaves what is not ours as it is, for the stock backend to refuse.
func twinOf(operand any) any {
	switch operand := operand.(type) {
	case *value:
		return operand.twin
	case *function:
		return operand.twin
	}
	return operand
}

// substitute returns a copy of arg in which each value and function has passed through replace.
func substitute(arg any, replace func(any) any) any {
	switch arg.(type) {
	case nil:
		return nil
	case *value, *function:
		return replace(arg)
	}
	return deepCopy(reflect.ValueOf(arg), replace).Interface()
}

// deepCopy copies v, and passes whatever it holds in an interface through replace.
// In the arguments of an operation those are the values and functions, however deep in its options.
func deepCopy(v reflect.Value, replace func(any) any) reflect.Value {
	c := reflect.New(v.Type()).Elem()
	c.Set(v)
	switch kind := v.Kind(); {
	case v.IsZero():
	case kind == reflect.Interface:
		c.Set(reflect.ValueOf(replace(v.Interface())))
	case kind == reflect.Pointer && v.Type().Elem().PkgPath() == computePath:
		c.Set(deepCopy(v.Elem(), replace).Addr())
	case kind == reflect.Slice:
		c.Set(reflect.MakeSlice(v.Type(), v.Len(), v.Len()))
		for i := range v.Len() {
			c.Index(i).Set(deepCopy(v.Index(i), replace))
		}
	case kind == reflect.Struct:
		for i := range v.NumField() {
			if c.Field(i).CanSet() {
				c.Field(i).Set(deepCopy(v.Field(i), replace))
			}
		}
	}
	return c
}

// computePath tells pointers to options from those to another backend's values, which are not copied.
var computePath = reflect.TypeFor[compute.Function]().PkgPath()
