package nn

// NoGrad runs steps as training would, dropout included, but gives them no backward pass. Their Scratch ends with it.
func (p *Pass) NoGrad(steps func()) {
	if t := p.Tape; t != nil {
		defer func(before bool) { t.noGrad = before }(t.noGrad)
		t.noGrad = true
	}
	p.ForwardBackward(steps)
}

// ForwardBackward runs steps and then their backward pass, so the gradients of their results must be known by their end.
// Their Scratch ends with it.
func (p *Pass) ForwardBackward(steps func()) {
	defer p.Release(p.Mark())
	if t := p.Tape; t != nil {
		defer t.unwind(len(t.steps))
	}
	steps()
}

// Repeatable returns what runs steps with the same dropout each time. Only the first run moves the seed on.
func (p *Pass) Repeatable(steps func()) func() {
	var seed uint64
	ran := false
	return func() {
		switch t := p.Tape; {
		case t == nil:
		case ran:
			defer func(present uint64) { t.Seed = present }(t.Seed)
			t.Seed = seed
		default:
			seed, ran = t.Seed, true
		}
		steps()
	}
}

// recomputed is forward that keeps only the block's input, and runs again in the backward pass.
func (block Block) recomputed(p *Pass, x Matrix, b *Batch) {
	input, layer := p.snapshot(x), b.layer
	run := p.Repeatable(func() {
		b.layer = layer
		block.forward(p, x, b, nil)
	})
	p.NoGrad(run)
	p.OnBackward(func() {
		copy(x.Data[:x.Rows*x.Cols], input.Data)
		p.ForwardBackward(run)
	})
}
