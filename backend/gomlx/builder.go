package gomlx

import (
	"fmt"
	"reflect"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
)

// A builder records a graph while it builds the whole of it on the stock backend too. That twin
// checks the arguments and infers the shapes, and is what runs if there is nothing for heed to take.
type builder struct {
	compute.Builder // the twin
	backend         *backend
	main            *function
	values          map[compute.Value]*value // by their twins, so that what the stock backend merges is one value here too
	compiled        bool
}

func (b *builder) wrap(twin compute.Function, parent *function) *function {
	return &function{recorder{twin: twin, builder: b, parent: parent}}
}

func (b *builder) Main() compute.Function { return b.main }

func (b *builder) NewFunction(name string) (compute.Function, error) {
	if err := b.checkOpen(); err != nil {
		return nil, err
	}
	twin, err := b.Builder.NewFunction(name)
	if err != nil {
		return nil, err
	}
	return b.wrap(twin, nil), nil
}

func (b *builder) OpShape(v compute.Value) (shapes.Shape, error) { return b.Builder.OpShape(twinOf(v)) }

func (b *builder) checkOpen() error {
	if b.compiled {
		return fmt.Errorf("heed: builder %q has already been compiled", b.Name())
	}
	return nil
}

func (b *builder) Compile() (compute.Executable, error) {
	if err := b.checkOpen(); err != nil {
		return nil, err
	}
	if !b.backend.life.Enter() {
		return nil, fmt.Errorf("heed: compiling %q: %w", b.Name(), compute.ErrBackendFinalized)
	}
	defer b.backend.life.Leave()
	if b.main.results == nil {
		return nil, fmt.Errorf("heed: compiling %q: the main function has not called Return", b.Name())
	}
	e, err := compile(b)
	if err != nil {
		return nil, fmt.Errorf("heed: compiling %q: %w", b.Name(), err)
	}
	b.compiled = true
	return e, nil
}

// A function is a recorder whose operations that heed can take are overridden, to offer a kernel.
type function struct{ recorder }

func (f *function) Name() string             { return f.twin.Name() }
func (f *function) Builder() compute.Builder { return f.builder }

func (f *function) Parent() compute.Function {
	if f.parent == nil {
		return nil
	}
	return f.parent
}

func (f *function) Shape(v compute.Value) (shapes.Shape, error) { return f.twin.Shape(twinOf(v)) }

func (f *function) Closure() (compute.Function, error) {
	if err := f.builder.checkOpen(); err != nil {
		return nil, err
	}
	twin, err := f.twin.Closure()
	if err != nil {
		return nil, err
	}
	return f.builder.wrap(twin, f), nil
}

func (f *function) Parameter(name string, shape shapes.Shape, sharding *compute.ShardingSpec) (compute.Value, error) {
	out, err := f.record(compute.Function.Parameter, name, shape, sharding)
	if err != nil {
		return nil, err
	}
	parameter := out[0].(*value)
	parameter.constant = false
	f.parameters, f.names = append(f.parameters, parameter), append(f.names, name)
	return parameter, nil
}

// Constant makes one copy of flat, which the twin, the pieces and the kernels all share.
func (f *function) Constant(flat any, dims ...int) (compute.Value, error) {
	slice := reflect.ValueOf(flat)
	if slice.Kind() != reflect.Slice {
		return nil, fmt.Errorf("heed: a constant must be a slice, not %T", flat)
	}
	dtype := dtypes.FromGoType(slice.Type().Elem())
	if !f.builder.backend.Capabilities().DTypes[dtype] {
		return nil, fmt.Errorf("heed: a constant of type %T is not supported", flat)
	}
	shape := shapes.Make(dtype, dims...)
	if shape.Size() != slice.Len() {
		return nil, fmt.Errorf("heed: a constant of shape %s needs %d elements, not %d", shape, shape.Size(), slice.Len())
	}
	shared, data, err := f.builder.backend.NewSharedBuffer(0, shape)
	if err != nil {
		return nil, err
	}
	dtypes.CopyAnySlice(data, flat)
	return f.ConstantFromBuffer(shared, true)
}

// ConstantFromBuffer only lends the memory to the twin, which would otherwise free it once packed.
// The stock backend's memory is Go's, and outlives the buffer for as long as the constant refers to it.
func (f *function) ConstantFromBuffer(b compute.Buffer, donate bool) (compute.Value, error) {
	if err := f.builder.checkOpen(); err != nil {
		return nil, err
	}
	twin, err := f.twin.ConstantFromBuffer(stockBuffer(b), false)
	if err != nil {
		return nil, err
	}
	if f.builder.values[twin] == nil {
		data, err := load(b)
		if err != nil {
			return nil, err
		}
		f.builder.values[twin] = &value{twin: twin, shape: data.shape, constant: true, literal: newLiteral(data.flat)}
	}
	if donate {
		err = b.Finalize()
	}
	return f.builder.values[twin], err
}

func (f *function) Return(outputs []compute.Value, shardings []*compute.ShardingSpec) error {
	if err := f.twin.Return(substitute(outputs, twinOf).([]compute.Value), shardings); err != nil {
		return err
	}
	for _, output := range outputs {
		f.results = append(f.results, output.(*value))
	}
	return nil
}
