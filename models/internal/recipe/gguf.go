package recipe

import (
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/gguf"
	"github.com/heed/heed/models/internal/nn"
)

// FromGGUF returns the recipe that a GGUF file holds, or nil: its pooling and any dense layers. The format
// does not say whether to normalise; llama.cpp does, and so does this.
func FromGGUF(c *checkpoint.Checkpoint, width int) *Pipeline {
	pooling, ok := map[int]nn.Pooling{1: nn.Mean, 2: nn.First, 3: nn.Last}[checkpoint.Setting(c.Config, gguf.PoolingKey, 0)]
	root, outputs := c.Root(""), map[string]int{}
	for name, shape := range root.All() {
		if len(shape) == 2 {
			outputs[name] = shape[0]
		}
	}
	if !ok && outputs["dense_2.weight"] == 0 {
		return nil
	}
	r := Plain(pooling, width)
	for _, name := range []string{"dense_2", "dense_3"} {
		if n := outputs[name+".weight"]; n > 0 {
			dense := nn.LoadLinear(root, name, n, r.Width, nn.NoBias)
			r.Width, r.steps = n, append(r.steps, func(p *nn.Pass, x nn.Matrix) nn.Matrix { return p.Project(x, &dense) })
		}
	}
	r.steps = append(r.steps, Normalize)
	return r
}
