package linear

import (
	"github.com/heed/heed/internal/parallel"
)

// Convolve applies the layer to windows of size rows of x, which start stride apart, the first one padding rows before x.
// In a copy without gaps, those windows are overlapping rows of a matrix.
func (l *Layer) Convolve(out, x matrix, size, stride, padding, option int) {
	step := min(stride, size) // in the copy, which leaves out the rows between windows
	parallel.Hold(func(scratch *parallel.Scratch) {
		room := parallel.Take[float32](scratch, (min(out.Rows, bandRows)*step+size)*x.Cols)
		for first := 0; first < out.Rows && out.Cols > 0; first += bandRows {
			rows := min(bandRows, out.Rows-first)
			for i := 0; i < (rows-1)*step+size && x.Cols > 0; i++ {
				if r, to := (first+i/step)*stride+i%step-padding, room[i*x.Cols:][:x.Cols]; r >= 0 && r < x.Rows {
					copy(to, x.Row(r))
				} else {
					clear(to)
				}
			}
			l.Apply(out.SliceRows(first, first+rows), matrix{Data: room, Rows: rows, Cols: size * x.Cols, Stride: step * x.Cols}, option)
		}
	})
}
