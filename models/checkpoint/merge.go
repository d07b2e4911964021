package checkpoint

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"strings"

	"github.com/heed/heed/internal/safetensors"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/files"
	"github.com/heed/heed/tensor"
)

func (s settings) set(key string, value any) { s[key], _ = json.Marshal(value) } // each has a plain type

// merge hands over all the base's tensors. Each is read, and changed, only when its data are asked for.
func (c *Checkpoint) merge() {
	stored, err := c.files.Safetensors()
	if c.Check(err); c.Failed() {
		return
	}
	prefix := ""
	for name := range stored {
		if strings.HasPrefix(name, c.prefix) {
			prefix = c.prefix
		}
	}
	names := map[*files.Tensor]string{}
	for _, r := range c.adapter.replaced {
		if names[r.new] = r.new.Name; r.old != nil {
			names[r.new] = r.old.Name
		} else if short := c.shortName(r.new.Name); short != r.new.Name {
			names[r.new] = prefix + short
		}
		stored[names[r.new]] = r.new
	}
	all := map[string]safetensors.Tensor{}
	for name, t := range stored {
		all[name] = safetensors.Tensor{Type: t.Type, Shape: t.Shape, Data: func() []byte {
			data := make([]byte, t.Data.Size())
			c.Check(read(data, t, 0))
			return data
		}}
	}
	for _, own := range c.adapter.changes {
		if own.base != nil {
			all[cmp.Or(names[own.base], own.base.Name)] = safetensors.Tensor{Type: files.F32, Shape: own.base.Shape, Data: func() []byte { return c.merged(own) }}
		}
	}
	head := map[string]json.RawMessage{}
	for _, key := range files.HeadSettings {
		head[key] = c.values[key]
	}
	c.Check(c.adapter.Merge(all, head, func() error { return c.err }))
}

func (c *Checkpoint) merged(own *change) []byte {
	whole := func(t *files.Tensor) tensor.Matrix[float32] {
		m := tensor.RowMajor(make([]float32, t.Shape[0]*t.Shape[1]), int(t.Shape[0]), int(t.Shape[1]))
		c.Check(readWidened(m.Data, t, 0))
		return m
	}
	w, left, right := whole(own.base), whole(own.b), whole(own.a)
	if own.transposed {
		left, right = right, left
	}
	c.Check(kernels.MatMul(w, left, right, kernels.MatMulOptions{TransposeA: own.transposed, TransposeB: own.transposed, Blend: kernels.AlphaBeta(own.scale, 1)}))
	data, _ := binary.Append(nil, binary.LittleEndian, w.Data) // floats have a fixed size
	return data
}
