package checkpoint

import (
	"io"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/files"
)

// A Role is what a tensor is to its model. Training starts a bias at zero and a norm at one, and decays neither.
type Role = files.Role

// The roles. A tensor is a Matrix unless [Scope.As] says otherwise.
const (
	Matrix    = files.Matrix
	Bias      = files.Bias
	Norm      = files.Norm
	Embedding = files.Embedding
)

// As returns s for tensors of a role.
func (s Scope) As(role Role) Scope {
	s.role = role
	return s
}

// Frozen returns s for tensors that training leaves as they are.
func (s Scope) Frozen() Scope {
	s.frozen = true
	return s
}

// trainableWeights is pack for weights that are to be trained. It reads them as float32, and leaves the
// packing to the trainer.
func (s Scope) trainableWeights(run []matrix, rows, cols int) (*kernels.Weights, error) {
	if err := s.c.trainable.Fits(float64(rows) * float64(cols)); err != nil {
		return nil, err
	}
	packed, err := kernels.NewWeights[float32](rows, cols)
	if err != nil {
		return nil, err
	}
	p, start := &files.Parameter{Values: make([]float32, rows*cols), Packed: packed, Role: s.role, Frozen: s.frozen}, 0
	for _, m := range run {
		piece := files.Piece{Name: m.Asked, Shape: []int{m.rows, cols}, Start: start, End: start + m.rows*cols, Fresh: m.Data == nil, Transposed: m.transposed}
		own := p.Values[piece.Start:piece.End]
		if !piece.Fresh {
			if err := readWidened(own, m.Tensor, int64(m.first)*int64(cols)); err != nil {
				return nil, err
			}
		}
		if m.transposed && !piece.Fresh {
			copy(own, files.Transpose(own, cols, m.rows))
		}
		p.Pieces, start = append(p.Pieces, piece), piece.End
	}
	return packed, s.c.trainable.Add(p)
}

// freshLowRank gives a layer the adapter that is to be trained, if any. Its B stays zero, so that it changes nothing yet.
func (s Scope) freshLowRank(layer string, rows, cols int) *LowRank {
	d := s.c.trainable
	if d.Rank == 0 || !d.Adapts(layer) {
		return nil
	}
	fresh := func(name string, rows, cols int) []matrix {
		return []matrix{{Tensor: &files.Tensor{Name: layer + name, Asked: layer + name}, rows: rows, cols: cols}}
	}
	d.Transposes = d.Transposes || s.transposed
	if packed := (Scope{c: s.c}).packEach([][]matrix{fresh(".lora_A.weight", d.Rank, cols), fresh(".lora_B.weight", rows, d.Rank)}); packed != nil {
		return &LowRank{packed[0], packed[1], d.Scale}
	}
	return nil
}

// PlusOne returns what a model reads of a tensor that is stored less 1, given what [Scope.Floats] has just returned.
func (s Scope) PlusOne(stored []float32) []float32 {
	read := make([]float32, len(stored))
	for i, value := range stored {
		read[i] = value + 1
	}
	if d := s.c.trainable; d != nil && len(d.Parameters) > 0 && len(stored) > 0 {
		if last := d.Parameters[len(d.Parameters)-1]; &last.Values[0] == &stored[0] {
			last.PlusOne = read
		}
	}
	return read
}

// digest lets a run that trains only an adapter tell its base from another.
func (c *Checkpoint) digest(t *files.Tensor) {
	if c.trainable != nil && c.trainable.Rank > 0 {
		_, err := io.Copy(c.trainable.Digest, io.NewSectionReader(t.Data, 0, t.Data.Size()))
		c.Check(err)
	}
}

// showLeftovers hands over the tensors that the model has no use for. Copies of tied ones are not among them.
func (c *Checkpoint) showLeftovers() {
	if c.trainable == nil || c.Failed() {
		return
	}
	left := c.trainable.Hidden
	for _, t := range c.tensors {
		if c.uses[t] == untouched {
			left = append(left, t)
		}
	}
	c.Check(c.trainable.Leftovers(left))
}
