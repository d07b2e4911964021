package gomlx

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/profile"
	"github.com/gomlx/compute/shapes"
	"github.com/gomlx/compute/support/xsync"
)

// An executable runs its steps in order on a frame, which holds an array in each slot.
// It keeps no part of the recorded graph, so that weights that it has packed can be collected.
type executable struct {
	backend     *backend
	name        string
	inputNames  []string
	inputShapes []shapes.Shape
	start       []array // the frame before an execution: the inputs' slots come first, and constants are in place
	steps       []step
	results     []operand
	life        xsync.Lifecycle
}

// A step is a piece on the stock backend or one of heed's kernels.
type step struct {
	stock   compute.Executable
	kernel  kernelFunc
	dims    func(in []array) ([]int, error) // the kernel's
	in, out []operand
	frees   []int // the slots that nothing later uses
	meta    profile.NodeMeta
}

// An operand is a slot, and the shape in which a step sees it.
type operand struct {
	slot  int
	shape shapes.Shape
}

func (e *executable) Inputs() ([]string, []shapes.Shape) {
	return slices.Clone(e.inputNames), slices.Clone(e.inputShapes)
}

func (e *executable) Outputs() (outputs []shapes.Shape) {
	for _, r := range e.results {
		outputs = append(outputs, r.shape)
	}
	return outputs
}

func (e *executable) Finalize() {
	e.life.Finalize(func() {
		for _, s := range e.steps {
			if s.stock != nil {
				s.stock.Finalize()
			}
		}
		e.start, e.steps = nil, nil
	})
}

func (e *executable) Execute(inputs []compute.Buffer, donate []bool, _ compute.DeviceNum) ([]compute.Buffer, error) {
	outputs, err := e.execute(inputs, donate)
	for i, input := range inputs {
		if i < len(donate) && donate[i] && input != nil {
			err = errors.Join(err, input.Finalize())
		}
	}
	if err != nil {
		return nil, fmt.Errorf("heed: executing %q: %w", e.name, err)
	}
	return outputs, nil
}

func (e *executable) execute(inputs []compute.Buffer, donate []bool) ([]compute.Buffer, error) {
	if !e.backend.life.Enter() {
		return nil, compute.ErrBackendFinalized
	}
	defer e.backend.life.Leave()
	if !e.life.Enter() {
		return nil, errors.New("the executable is finalized")
	}
	defer e.life.Leave()

	frame := slices.Clone(e.start)
	if err := e.loadInputs(frame, inputs, donate); err != nil {
		return nil, err
	}
	watch := e.backend.startStopwatch(e)
	defer watch.stop()
	for i := range e.steps {
		s := &e.steps[i]
		run := e.runKernel
		if s.stock != nil {
			run = runPiece
		}
		if err := run(s, frame); err != nil {
			return nil, fmt.Errorf("%s: %w", s.meta.Label, err)
		}
		for _, slot := range s.frees {
			frame[slot].release()
		}
		watch.lap(i, s)
	}
	return e.handOver(frame)
}

func (e *executable) loadInputs(frame []array, inputs []compute.Buffer, donate []bool) error {
	if len(inputs) != len(e.inputShapes) {
		return fmt.Errorf("expected %d inputs, got %d", len(e.inputShapes), len(inputs))
	}
	if len(donate) != 0 && len(donate) != len(inputs) {
		return fmt.Errorf("donate has %d entries for %d inputs", len(donate), len(inputs))
	}
	sizes, firstUse := shapes.AxisBindings{}, make(map[compute.Buffer]int, len(inputs))
	for i, input := range inputs {
		if input == nil {
			return fmt.Errorf("input #%d is nil", i)
		}
		a, err := load(stockBuffer(input))
		if err != nil {
			return fmt.Errorf("input #%d: %w", i, err)
		}
		if want := e.inputShapes[i]; a.shape.DType != want.DType || sizes.Extract(want, a.shape) != nil {
			return fmt.Errorf("parameter %q (input #%d): expected shape %s, got %s", e.inputNames[i], i, want, a.shape)
		}
		a.donatable = len(donate) > 0 && donate[i]
		if first, again := firstUse[a.buffer]; !again {
			firstUse[a.buffer] = i
		} else if a.donatable || frame[first].donatable {
			return fmt.Errorf("inputs #%d and #%d are the same buffer, so it cannot be donated", first, i)
		}
		frame[i] = a
	}
	return nil
}

func runPiece(s *step, frame []array) error {
	inputs, donate := make([]compute.Buffer, len(s.in)), make([]bool, len(s.in))
	for i, in := range s.in {
		inputs[i] = frame[in.slot].buffer
		donate[i] = frame[in.slot].donatable && slices.Contains(s.frees, in.slot)
	}
	outputs, err := s.stock.Execute(inputs, donate, 0)
	if err != nil {
		return err
	}
	for i, in := range s.in {
		frame[in.slot].ours = frame[in.slot].ours && !donate[i]
	}
	for i, output := range outputs {
		a, err := load(output)
		if err != nil {
			return err
		}
		a.ours, a.donatable, a.spares = true, true, frame[s.out[i].slot].spares
		frame[s.out[i].slot] = a
	}
	return nil
}

func (e *executable) runKernel(s *step, frame []array) error {
	in, out := make([]array, len(s.in)), make([]array, len(s.out))
	sizes := shapes.AxisBindings{}
	for i, o := range s.in {
		in[i] = frame[o.slot]
		if !o.shape.IsDynamic() {
			in[i].shape = o.shape
		} else if err := sizes.Extract(o.shape, in[i].shape); err != nil {
			return err
		}
	}
	for i, o := range s.out {
		shape, err := s.resolve(o.shape, in, sizes)
		if err != nil {
			return err
		}
		if s.dims != nil && slices.Contains(s.frees, s.in[0].slot) && frame[o.slot].takeOver(&frame[s.in[0].slot], shape) {
			return nil
		}
		if err := frame[o.slot].allocate(e.backend.Backend, shape); err != nil {
			return err
		}
		out[i] = frame[o.slot]
	}
	if out[0].shape.IsZeroSize() {
		for _, sumOfNothing := range out[1:] {
			reflect.ValueOf(sumOfNothing.flat).Clear()
		}
		return nil
	}
	return s.kernel(out, in, e.backend.threads)
}

// resolve returns an output's shape in this execution.
func (s *step) resolve(shape shapes.Shape, in []array, sizes shapes.AxisBindings) (shapes.Shape, error) {
	if s.dims == nil {
		return shape.Resolve(sizes)
	}
	dims, err := s.dims(in)
	if err != nil {
		return shape, err
	}
	return shapes.Make(shape.DType, dims...), nil
}

// handOver returns a buffer of its own for each result, so it copies inputs, constants and repeats.
func (e *executable) handOver(frame []array) ([]compute.Buffer, error) {
	outputs := make([]compute.Buffer, len(e.results))
	for i, r := range e.results {
		var err error
		if a := &frame[r.slot]; a.ours {
			outputs[i], a.ours = &buffer{a.buffer, e.backend}, false
		} else if outputs[i], err = e.backend.BufferFromFlatData(0, a.flat, a.shape); err != nil {
			return nil, err
		}
	}
	return outputs, nil
}
