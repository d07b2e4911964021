package audio

import (
	"cmp"
	"math"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/tensor"
)

// Whisper hears Rate samples a second, in frames of FrameSize that begin Hop apart.
const (
	Rate      = 16000
	FrameSize = 400
	Hop       = 160

	bins = FrameSize/2 + 1
)

// LogMel is Whisper's front end. Its Fourier transform is a convolution, which at this size is as fast as an FFT.
type LogMel struct{ fourier, filters *kernels.Weights }

// NewLogMel returns one with so many bands, on Slaney's scale.
func NewLogMel(bands int) (*LogMel, error) {
	fourier := tensor.RowMajor(make([]float32, 2*bins*FrameSize), 2*bins, FrameSize)
	for t := range FrameSize {
		hann := 0.5 - 0.5*math.Cos(2*math.Pi*float64(t)/FrameSize)
		for bin := range bins {
			sin, cos := math.Sincos(2 * math.Pi * float64(bin*t%FrameSize) / FrameSize)
			fourier.Row(bin)[t], fourier.Row(bins + bin)[t] = float32(hann*cos), float32(hann*sin)
		}
	}
	filters := tensor.RowMajor(make([]float32, bands*bins), bands, bins)
	for band := range bands {
		low, centre, high := bandEdge(band, bands), bandEdge(band+1, bands), bandEdge(band+2, bands)
		for bin := range bins {
			hertz := float64(bin) * Rate / FrameSize
			filters.Row(band)[bin] = float32(max(0, min((hertz-low)/(centre-low), (high-hertz)/(high-centre))) * 2 / (high - low))
		}
	}
	packedFourier, err := kernels.PackWeights(fourier)
	packedFilters, unpacked := kernels.PackWeights(filters)
	return &LogMel{packedFourier, packedFilters}, cmp.Or(err, unpacked)
}

// bandEdge returns the i-th of the frequencies that are evenly spaced in mels: linear up to a knee, and then logarithmic.
func bandEdge(i, bands int) float64 {
	const kneeHertz, kneeMels = 1000.0, 15
	step := math.Log(6.4) / 27
	mels := (kneeMels + math.Log(Rate/2/kneeHertz)/step) * float64(i) / float64(bands+1)
	if mels < kneeMels {
		return mels * kneeHertz / kneeMels
	}
	return kneeHertz * math.Exp(step*(mels-kneeMels))
}

// Spectrum returns a row for each frame, in a Scratch buffer. Silence follows the samples up to the last frame.
func (m *LogMel) Spectrum(p *nn.Pass, samples []float32, frames int) nn.Matrix {
	const (
		step, edge = 80, FrameSize / 2 // step divides both Hop and FrameSize
		floor      = 1e-10
		span       = 1e-8 // of the powers that are kept, below the greatest
	)
	mels := p.Scratch(frames, m.filters.Rows())
	defer p.Release(p.Mark())
	padded := p.Scratch((frames*Hop+2*edge)/step, step)
	heard := min(frames, (len(samples)+edge)/Hop+1) // the later frames are all zeros
	parts, ones := p.Scratch(heard, 2*bins), p.Scratch(1, mels.Cols)
	if !p.OK() {
		return mels
	}
	clear(padded.Data)
	copy(padded.Data[edge:], samples)
	for i, end := 1, edge+frames*Hop-1; i <= edge; i++ {
		padded.Data[edge-i], padded.Data[end+i] = padded.Data[edge+i], padded.Data[end-i]
	}
	opts, power := p.Kernel(), nn.Columns(parts, 0, bins)
	p.Check(kernels.Conv1D(parts, padded.SliceRows(0, ((heard-1)*Hop+FrameSize)/step), m.fourier, kernels.ConvOptions{Stride: Hop / step, Threads: p.Threads}))
	p.Check(kernels.Multiply(parts, parts, parts, opts))
	p.Add(power, nn.Columns(parts, 1, bins))
	clear(mels.Data)
	p.Linear(mels.SliceRows(0, heard), power, nn.Tied(m.filters))

	loudest, err := kernels.Argmax(mels.Data, opts)
	p.Check(err)
	p.Check(kernels.Clamp(mels, mels, max(floor, span*mels.Data[max(loudest, 0)]), math.MaxFloat32, opts))
	p.Check(kernels.Log(mels, mels, opts))
	p.Scale(mels, 1/(4*math.Ln10))
	for i := range ones.Data {
		ones.Data[i] = 1
	}
	p.Add(mels, tensor.RepeatRow(ones.Data, frames))
	return mels
}
