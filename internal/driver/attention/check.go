package attention

import (
	"errors"
	"fmt"
	"math"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/tensor"
)

// prepare checks everything that AddKeys has not, and fills in defaults. Out must have the given
// tokens and dim, for the reason given.
func (p *Problem) prepare(outTokens, outDim int, reason string) error {
	if p.err != nil {
		return p.err
	}
	q := &p.Q
	if got, want := shapeOf(&p.Out), [4]int{q.Batch, q.Heads, outTokens, outDim}; got != want {
		return fmt.Errorf("out has [batch, head, token, dim] %v, but must have %v: %s", got, want, reason)
	}
	p.masked, p.biased = given(&p.Mask), given(&p.Bias)
	p.relative = given(&p.Distances) || p.ContentBias != nil || p.PositionBias != nil
	err := p.checkMemory()
	if err == nil {
		err = p.checkNumbers()
	}
	if err == nil {
		err = p.checkSequences()
	}
	if err == nil && p.masked {
		err = broadcast("Mask", &p.Mask, p)
	}
	if err == nil && p.biased {
		err = broadcast("Bias", &p.Bias, p)
	}
	if err == nil && p.DistanceBias != nil {
		err = p.checkDistanceBias()
	}
	if err == nil && p.relative {
		err = p.checkRelative()
	}
	if p.Scale == 0 {
		p.Scale = float32(1 / math.Sqrt(float64(max(q.Dim, 1))))
	}
	if p.groups, p.groupSize = q.Heads, 1; !p.relative && p.kvHeads > 0 {
		p.groups, p.groupSize = p.kvHeads, q.Heads/p.kvHeads
	}
	p.Left, p.Right = min(p.Left, Unlimited), min(p.Right, Unlimited)
	return err
}

func shapeOf[T tensor.Element](v *tensor.View[T]) [4]int {
	return [4]int{v.Batch, v.Heads, v.Tokens, v.Dim}
}

// given tells an optional view from the zero value.
func given[T tensor.Element](v *tensor.View[T]) bool {
	return v.Data != nil || v.Batch|v.Heads|v.Tokens|v.Dim != 0 || v.Err() != nil
}

// checkMemory checks the layout of the options' tensors, and that no output overlaps them.
func (p *Problem) checkMemory() error {
	if !p.masked && !p.biased && !p.relative && p.ALiBi == nil && p.DistanceBias == nil && p.Sinks == nil && p.LogSumExp == nil {
		return nil
	}
	out := check.View("out", p.Out)
	inputs := []check.Region{
		check.View("Mask", p.Mask), check.View("Bias", p.Bias), check.Slice("ALiBi", p.ALiBi), check.Slice("Sinks", p.Sinks),
		check.View("Relative.Distances", p.Distances), check.Slice("DistanceBias", p.DistanceBias),
		check.Slice("Relative.ContentBias", p.ContentBias), check.Slice("Relative.PositionBias", p.PositionBias),
		check.View("q", p.Q), out,
	}
	if err := check.Write(out, inputs[:len(inputs)-1]...); err != nil {
		return err
	}
	return check.Write(check.Slice("LogSumExp", p.LogSumExp), inputs...)
}

func (p *Problem) checkNumbers() error {
	q := &p.Q
	switch {
	case q.Tokens > maxPosition:
		return fmt.Errorf("q has %d tokens, but the limit is %d", q.Tokens, maxPosition)
	case p.HasOffset && (p.Offset < -maxPosition || p.Offset > maxPosition):
		return fmt.Errorf("option Offset is %d, but must lie within ±%d", p.Offset, maxPosition)
	case p.Softcap != 0 && !(p.Softcap >= 0x1p-126 && p.Softcap <= math.MaxFloat32):
		return fmt.Errorf("option Softcap is %v, but must be 0 (for none) or a positive normal number", p.Softcap)
	case p.ALiBi != nil && len(p.ALiBi) != q.Heads:
		return fmt.Errorf("option ALiBi has %d slopes, but needs one for each of q's %d heads", len(p.ALiBi), q.Heads)
	case p.Sinks != nil && len(p.Sinks) != q.Heads:
		return fmt.Errorf("option Sinks has %d scores, but needs one for each of q's %d heads", len(p.Sinks), q.Heads)
	case p.LogSumExp != nil && len(p.LogSumExp) != q.Batch*q.Heads*q.Tokens:
		return fmt.Errorf("option LogSumExp has %d elements, but needs %d for [batch, head, query] %v",
			len(p.LogSumExp), q.Batch*q.Heads*q.Tokens, leading(q))
	}
	for _, slope := range p.ALiBi {
		if err := check.Finite("ALiBi", slope); err != nil {
			return err
		}
	}
	if err := check.Finite("Scale", p.Scale); err != nil {
		return err
	}
	if err := p.Dropout.Check("option Dropout"); err != nil {
		return err
	}
	return check.Threads(p.Threads)
}

func (p *Problem) checkSequences() error {
	if p.QueryStarts != nil || p.KeyStarts != nil {
		if p.KeyStarts == nil {
			p.KeyStarts = p.QueryStarts
		}
		if err := p.checkPacking(); err != nil {
			return err
		}
	}
	if p.KeyLengths == nil {
		return nil
	}
	if len(p.KeyLengths) != p.sequenceCount() {
		return fmt.Errorf("option KeyLengths has %d lengths, but needs one for each of the %d sequences", len(p.KeyLengths), p.sequenceCount())
	}
	for i, length := range p.KeyLengths {
		room := p.keys
		if p.KeyStarts != nil {
			room = p.KeyStarts[i+1] - p.KeyStarts[i]
		}
		if length < 0 || length > room {
			return fmt.Errorf("option KeyLengths[%d] is %d, but must lie from 0 to the %d keys there are", i, length, room)
		}
	}
	return nil
}

func (p *Problem) checkPacking() error {
	if p.Q.Batch != 1 {
		return fmt.Errorf("option Packed needs one batch row, but q has %d", p.Q.Batch)
	}
	if len(p.KeyStarts) != len(p.QueryStarts) {
		return fmt.Errorf("option Packed has %d boundaries of keys, but %d of queries", len(p.KeyStarts), len(p.QueryStarts))
	}
	if err := check.Boundaries("option Packed.Queries", p.QueryStarts, "q", p.Q.Tokens); err != nil {
		return err
	}
	return check.Boundaries("option Packed.Keys", p.KeyStarts, "k", p.keys)
}

// broadcast checks the shape of a mask or bias, and makes its axes of size 1 repeat.
func broadcast[T tensor.Element](option string, v *tensor.View[T], p *Problem) error {
	q := &p.Q
	if !repeats(v.Batch, q.Batch, &v.BatchStride) || !repeats(v.Heads, q.Heads, &v.HeadStride) ||
		!repeats(v.Tokens, q.Tokens, &v.TokenStride) || v.Dim != p.keys {
		return fmt.Errorf("option %s has [batch, head, query, key] %v, but must have %v, or 1 on any of the first three",
			option, shapeOf(v), [4]int{q.Batch, q.Heads, q.Tokens, p.keys})
	}
	return nil
}

// repeats reports whether an axis serves the wanted size, and zeroes its stride if it must repeat.
func repeats(size, want int, stride *int) bool {
	if size == 1 {
		*stride = 0
	}
	return size == 1 || size == want
}

func (p *Problem) checkRelative() error {
	q, r := &p.Q, &p.Distances
	switch biases := q.Heads * q.Dim; {
	case p.Right != 0:
		return errors.New("option Relative needs Causal, or a window with nothing to its right")
	case r.Batch != 1 || r.Heads != q.Heads || r.Dim != q.Dim:
		return fmt.Errorf("option Relative.Distances has [batch, head, distance, dim] %v, but must have [1 %d any %d]",
			shapeOf(r), q.Heads, q.Dim)
	case p.ContentBias != nil && len(p.ContentBias) != biases:
		return fmt.Errorf("option Relative.ContentBias has %d elements, but needs %d for q's heads", len(p.ContentBias), biases)
	case p.PositionBias != nil && len(p.PositionBias) != biases:
		return fmt.Errorf("option Relative.PositionBias has %d elements, but needs %d for q's heads", len(p.PositionBias), biases)
	case p.nothingToWrite():
		return nil
	}
	for i := range p.sequenceCount() {
		s := p.sequence(i)
		if farthest := min(s.position(s.queries-1), p.Left); s.queries > 0 && s.keys > 0 && farthest >= r.Tokens {
			return fmt.Errorf("option Relative.Distances has %d distances, but a query can see a key %d back, which needs %d",
				r.Tokens, farthest, farthest+1)
		}
	}
	return nil
}

// nothingToWrite reports whether the outputs are empty. Only then can the other sizes exceed memory.
func (p *Problem) nothingToWrite() bool {
	return p.Out.Batch == 0 || p.Out.Heads == 0 || p.Out.Tokens == 0 || p.Out.Dim == 0 && p.LogSumExp == nil
}
