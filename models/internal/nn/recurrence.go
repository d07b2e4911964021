package nn

import (
	"github.com/heed/heed/models/internal/state"
)

// recur calls step for runs of the batch's rows, in order, with the state that they move on.
func (p *Pass) recur(b *Batch, size int, step func(values []float32, from, to int)) {
	p.InferenceOnly("a recurrent layer")
	states := b.States()
	for i := 0; i < len(b.Lengths) && p.OK(); i++ {
		from, end := b.Bounds[i], b.Bounds[i+1]
		if len(states) == 0 {
			mark := p.Mark()
			if zeros := p.zeros(1, size); p.OK() {
				step(zeros.Data, from, end)
			}
			p.Release(mark)
			continue
		}
		for from < end && p.OK() {
			values, taken, err := states[i].(*state.Recurrent).Advance(end - from)
			if p.Check(err); err == nil {
				step(values, from, from+taken)
			}
			from += taken
		}
	}
}

// alone returns values as the kernels' list of states.
func (b *Batch) alone(values []float32) [][]float32 {
	b.oneState[0] = values
	return b.oneState[:]
}
