package gomlx

import (
	"errors"
	"slices"
	"sync"

	"github.com/gomlx/compute"
)

// compile turns the recorded graph into steps.
func compile(b *builder) (*executable, error) {
	// Around dynamic reshapes heed can fuse nothing, and the stock backend's vector code is faster.
	if stockHasSIMD && slices.ContainsFunc(b.main.nodes, func(n *node) bool { return n.name() == "DynamicReshape" && isDynamic(n.outputs[0]) }) {
		return compileWhole(b)
	}
	c := newCompiler(b)
	c.fuse()
	if stages := cut(b.main); slices.ContainsFunc(stages, func(s stage) bool { return len(s.kernels) > 0 }) {
		err := c.addStages(stages)
		if err == nil {
			return c.finish(b.main.results), nil
		}
		c.Finalize()
		// A piece may refer by name to an axis that only another piece defines. Such a graph cannot be cut.
		if !slices.ContainsFunc(b.main.nodes, func(n *node) bool { return slices.ContainsFunc(n.outputs, isDynamic) }) {
			return nil, err
		}
	}
	return compileWhole(b)
}

// compileWhole makes the twin the only step.
func compileWhole(b *builder) (*executable, error) {
	whole, err := b.Builder.Compile()
	if err != nil {
		return nil, err
	}
	c := newCompiler(b)
	p := piece{nodes: b.main.nodes, inputs: b.main.parameters}
	for _, v := range b.main.results {
		p.outputs = append(p.outputs, &value{shape: v.shape}) // its own slot, even if it is a parameter or repeated
	}
	c.addPiece(&p, whole)
	return c.finish(p.outputs), nil
}

func isDynamic(v *value) bool { return v.shape.IsDynamic() }

// A compiler gives each value that passes between steps a slot in the executable's frame.
type compiler struct {
	*executable
	builder *builder
	slots   map[*value]int
	folded  map[*value]*literal
	spares  map[string]*sync.Pool // by shape
}

func newCompiler(b *builder) *compiler {
	c := &compiler{
		executable: &executable{backend: b.backend, name: b.Name(), inputNames: b.main.names},
		builder:    b, slots: map[*value]int{}, folded: map[*value]*literal{}, spares: map[string]*sync.Pool{},
	}
	for _, v := range b.main.parameters {
		c.slot(v)
		c.inputShapes = append(c.inputShapes, v.shape)
	}
	return c
}

func (c *compiler) slot(v *value) int {
	if _, ok := c.slots[v]; !ok {
		c.slots[v] = c.newSlot(array{spares: c.sparesLike(v)})
	}
	return c.slots[v]
}

func (c *compiler) sparesLike(v *value) *sync.Pool {
	if isDynamic(v) {
		return nil
	}
	shape := v.shape.String()
	if c.spares[shape] == nil {
		c.spares[shape] = new(sync.Pool)
	}
	return c.spares[shape]
}

func (c *compiler) newSlot(content array) int {
	c.start = append(c.start, content)
	return len(c.start) - 1
}

func (c *compiler) operands(values []*value) (operands []operand) {
	for _, v := range values {
		operands = append(operands, operand{c.slot(v), v.shape})
	}
	return operands
}

var errUnnamedAxis = errors.New("a dynamic axis has no name")

func (c *compiler) addStages(stages []stage) error {
	for _, s := range stages {
		if len(s.nodes) > 0 {
			stock, err := s.compile(c.builder)
			if err != nil {
				return err
			}
			c.addPiece(&s.piece, stock)
		}
		for _, n := range s.kernels {
			if err := c.addKernel(n); err != nil {
				return err
			}
		}
	}
	for v := range c.slots {
		if slices.Contains(dynamicAxes(v), "") {
			return errUnnamedAxis
		}
	}
	for _, v := range c.builder.main.results {
		if v.constant {
			data, err := c.fold(v)
			if err != nil {
				return err
			}
			c.slots[v] = c.newSlot(array{shape: v.shape, flat: data.flat})
		}
	}
	return nil
}

const pieceLabel = "GoBackend"

func (c *compiler) addPiece(p *piece, stock compute.Executable) {
	meta := c.backend.describe(c.name, pieceLabel, p.nodes, p.outputs)
	c.steps = append(c.steps, step{meta: meta, stock: stock, in: c.operands(p.inputs), out: c.operands(p.outputs)})
	for _, v := range p.inputs {
		c.start[c.slot(v)].escapes = true
	}
}

func (c *compiler) addKernel(n *node) error {
	s := step{meta: c.backend.describe(c.name, n.label(), []*node{n}, n.outputs), kernel: n.kernel.run, dims: n.kernel.dims, out: c.operands(n.outputs)}
	if slices.ContainsFunc(slices.Concat(n.kernel.inputs, n.outputs), isHalf) {
		s.kernel = n.kernel.inFloat32()
	}
	for i, v := range n.kernel.inputs {
		switch {
		case v == nil:
			s.in = append(s.in, operand{slot: c.newSlot(array{})})
		case !v.source().constant:
			s.in = append(s.in, operand{c.slot(v.source()), v.shape})
		default:
			data, err := c.fold(v.source())
			if err != nil {
				return err
			}
			content := array{shape: v.shape, flat: data.flat}
			if n.kernel.weights != nil && i == weightsInput {
				content.flat = nil // the executable keeps only the packed copy
				if content.packed, err = c.pack(n.kernel, data); err != nil {
					return err
				}
				delete(c.folded, v.source())
			}
			s.in = append(s.in, operand{c.newSlot(content), v.shape})
		}
	}
	c.steps = append(c.steps, s)
	return nil
}

func (c *compiler) pack(k *kernel, weights *literal) (_ *packedWeights, err error) {
	var scales *literal
	if k.scales != nil {
		if scales, err = c.fold(k.scales); err != nil {
			return nil, err
		}
	}
	return k.weights.packOnce(weights, scales)
}

// fold returns the elements of a constant, which the stock backend computes now if it is not a literal.
func (c *compiler) fold(v *value) (*literal, error) {
	if v.literal != nil {
		return v.literal, nil
	}
	if c.folded[v] == nil {
		stock, err := (&piece{outputs: []*value{v}}).compile(c.builder)
		if err != nil {
			return nil, err
		}
		defer stock.Finalize()
		outputs, err := stock.Execute(nil, nil, 0)
		if err != nil {
			return nil, err
		}
		data, err := load(outputs[0])
		if err != nil {
			return nil, err
		}
		c.folded[v] = newLiteral(data.flat)
	}
	return c.folded[v], nil
}

// finish notes the results, and the step after which each other slot is free.
func (c *compiler) finish(results []*value) *executable {
	c.results = c.operands(results)
	usedLater := map[int]bool{}
	for _, r := range c.results {
		c.start[r.slot].escapes, usedLater[r.slot] = true, true
	}
	for i, s := range slices.Backward(c.steps) {
		for _, o := range slices.Concat(s.in, s.out) {
			if !usedLater[o.slot] {
				c.steps[i].frees, usedLater[o.slot] = append(c.steps[i].frees, o.slot), true
			}
		}
	}
	return c.executable
}
