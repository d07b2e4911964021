package linear

import (
	"github.com/heed/heed/internal/driver/elementwise"
	"github.com/heed/heed/internal/driver/quant"
	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

// bandRows bounds the rows that wait in scratch between two steps.
const bandRows = 512

// ApplyGated sets out to the activated first half of the layer's sums times their second half.
func (l *Layer) ApplyGated(out, x matrix, option int) {
	if l.Blocks != nil && out.Cols%micro.PanelWidth == 0 {
		p := quant.Product{Table: isa.Active(), Out: out, X: x, W: l.Blocks, Bias: l.Bias, Activation: l.Activation, Gated: true}
		p.Run(option)
		return
	}
	sums := Layer{Floats: l.Floats, Blocks: l.Blocks, Bias: l.Bias}
	parallel.Hold(func(scratch *parallel.Scratch) {
		room := parallel.Take[float32](scratch, min(out.Rows, bandRows)*2*out.Cols)
		for first := 0; first < out.Rows && out.Cols > 0; first += bandRows {
			end := min(first+bandRows, out.Rows)
			both := tensor.RowMajor(room, end-first, 2*out.Cols)
			sums.Apply(both, x.SliceRows(first, end), option)
			j := elementwise.Job{
				Kernel: isa.Active().Gated[l.Activation], Out: out.SliceRows(first, end), X: both.SliceCols(0, out.Cols), Y: both.SliceCols(out.Cols, both.Cols),
			}
			j.Run(option, elementwise.Transcendental)
		}
	})
}
