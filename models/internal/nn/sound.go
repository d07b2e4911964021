package nn

import (
	"github.com/heed/heed/kernels"
)

// Sound is Whisper's input: two convolutions over a spectrum, of which the second halves its rate, and positions.
type Sound struct {
	Convolutions [2]Linear // each over three frames
	Positions    Matrix
	Spectrum     Matrix // of one recording, with a row for each frame. Set it in a copy.
}

// Vectors implements [Input].
func (s Sound) Vectors(p *Pass, _ *Batch) Matrix {
	p.InferenceOnly("hearing sound")
	out := p.Running(s.Positions.Rows, s.Positions.Cols)
	defer p.Release(p.Mark())
	steps := [...]Matrix{s.Spectrum, p.Scratch(s.Spectrum.Rows, out.Cols), out}
	for i, l := range s.Convolutions {
		if p.OK() {
			opts := kernels.ConvOptions{Stride: i + 1, Padding: 1, Bias: l.Bias, Activation: l.Activation, Threads: p.Threads}
			p.Check(kernels.Conv1D(steps[i+1], steps[i], l.Weights[0], opts))
		}
	}
	p.Add(out, s.Positions)
	return out
}
