package swa

import (
	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/driver/mask"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

// MaskOptions says which keys [Mask] hides. Each field means what it does in
// [kernels.AttentionOptions], so the zero value hides none.
type MaskOptions struct {
	Causal  bool
	Window  kernels.Window
	Offset  kernels.Offset
	Threads int
}

// Mask sets the scores of hidden keys to −∞, in place, and touches no others. The shape of scores
// is [batch, head, query, key]. With the window kernels.Last(2), three queries and four keys:
//
//	 s   s  −∞  −∞
//	−∞   s   s  −∞
//	−∞  −∞   s   s
func Mask(scores tensor.View[float32], opts MaskOptions) error {
	err := check.Named("mask", check.Write(check.View("scores", scores)), opts.Window.Err(), check.Threads(opts.Threads))
	if err != nil || scores.Batch*scores.Heads*scores.Tokens == 0 || scores.Dim == 0 {
		return err
	}
	left, right := opts.Window.Sides()
	if opts.Causal {
		right = 0
	}
	mask.Run(scores, opts.Offset.Position(scores.Tokens, scores.Dim), left, right, opts.Threads)
	return nil
}
