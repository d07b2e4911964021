package checkpoint

import "github.com/heed/heed/kernels"

// quantizedBits are those of a weight, without the scales.
var quantizedBits = map[kernels.Format]int64{kernels.Q4_0: 4, kernels.Q8_0: 8, kernels.INT8: 8, kernels.BF16: 16}

// requireMemory refuses tensors that would pass the limit once packed, since Go cannot recover from running out.
func (c *Checkpoint) requireMemory() {
	var need uint64
	for _, t := range c.tensors {
		if t.Data == nil {
			continue
		}
		size := t.Data.Size()
		if element := elementSize[t.Type]; c.opts.Quantize != 0 && element > 0 && len(t.Shape) > 1 {
			size = size / element * quantizedBits[c.opts.Quantize] / 8
		}
		need += uint64(size)
	}
	if c.opts.MaxBytes > 0 && need > c.opts.MaxBytes {
		c.failf("the weights need %.4g GiB of memory, but there are only %.4g GiB; take a smaller model, or one with fewer bits", float64(need)/(1<<30), float64(c.opts.MaxBytes)/(1<<30))
	}
}
