package kernels

import (
	"fmt"

	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/driver/attention"
	"github.com/heed/heed/tensor"
)

// PartialAttention is the result of [Attention] over some of the keys.
type PartialAttention struct {
	Out       tensor.View[float32]
	LogSumExp []float32 // [batch, head, query]
}

// MergeAttention adds part to total, in place. If the two come from the same queries and different
// keys, total becomes the result for all those keys. A host can thus split keys across pages, workers
// or machines, and merge any number of parts, one by one. Give Sinks to one part only.
//
// A row whose log-sum-exp is −∞ has seen no key, and its Out is ignored.
func MergeAttention(total, part PartialAttention, opts Options) error {
	if err := check.Named("merge attention", checkMerge(&total, &part), check.Threads(opts.Threads)); err != nil || len(total.LogSumExp) == 0 {
		return err
	}
	attention.Combine(attention.Partial(total), attention.Partial(part), opts.Threads)
	return nil
}

func checkMerge(total, part *PartialAttention) error {
	a, b := &total.Out, &part.Out
	regions := []check.Region{
		check.View("total.Out", *a), check.Slice("total.LogSumExp", total.LogSumExp),
		check.View("part.Out", *b), check.Slice("part.LogSumExp", part.LogSumExp),
	}
	for written := range 2 {
		if err := check.Write(regions[written], regions[written+1:]...); err != nil {
			return err
		}
	}
	shape, rows := [4]int{a.Batch, a.Heads, a.Tokens, a.Dim}, a.Batch*a.Heads*a.Tokens
	if other := [4]int{b.Batch, b.Heads, b.Tokens, b.Dim}; other != shape {
		return fmt.Errorf("part.Out has [batch, head, token, dim] %v, but total.Out has %v", other, shape)
	}
	if len(total.LogSumExp) != rows || len(part.LogSumExp) != rows {
		return fmt.Errorf("total.LogSumExp has %d elements and part.LogSumExp %d, but each needs one for each of the %d rows",
			len(total.LogSumExp), len(part.LogSumExp), rows)
	}
	return nil
}
