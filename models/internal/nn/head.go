package nn

import (
	"cmp"
	"slices"

	"github.com/heed/heed/kernels"
)

// A Task is what a head predicts.
type Task int

// The tasks.
const (
	NextToken Task = iota
	MaskedToken
	TextClass
	TokenClass
	SentenceOrder // PoNet's
	Span          // where an answer starts and ends
)

// A Head turns hidden states into predictions.
type Head interface {
	// Outputs returns the number of tokens or classes.
	Outputs() int
	// Logits writes a row for each of x.
	Logits(p *Pass, logits, x Matrix)
	// Score writes the log-probability that each row of x gives to its id.
	Score(p *Pass, scores []float32, x Matrix, ids []int)
	// Loss returns weight times the summed cross-entropy of the rows of x, which it may overwrite, against
	// their labels. In training, that is what the gradients are of.
	Loss(p *Pass, x Matrix, labels []int, weight float64, classifies bool) float64
}

// A LinearHead applies those of its layers that are present, in their order.
type LinearHead struct {
	Dense   Linear
	Norm    Norm
	Output  Linear
	Scale   float32
	Softcap float32 // turns each logit s into Softcap·tanh(s/Softcap)
	// DropsInput gives a classifier dropout before Dense too.
	DropsInput bool
}

// HeadRows is how many tokens' logits are held at once where only a score is wanted.
const HeadRows = 128

// Outputs implements [Head].
func (h *LinearHead) Outputs() int { return h.Output.Outputs() }

// Logits implements [Head].
func (h *LinearHead) Logits(p *Pass, logits, x Matrix) {
	defer p.Release(p.Mark())
	p.Linear(logits, h.features(p, x), h.Output)
	p.Scale(logits, cmp.Or(h.Scale, 1))
	p.RequireFinite(logits, "the output layer")
	if h.Softcap != 0 {
		p.Scale(logits, 1/h.Softcap)
		p.Activate(logits, kernels.Tanh)
		p.Scale(logits, h.Softcap)
	}
}

func (h *LinearHead) features(p *Pass, x Matrix) Matrix {
	if h.Dense.Present() {
		x = p.Project(x, &h.Dense)
	}
	return p.Normed(x, h.Norm)
}

// dropped is features with the dropout of training.
func (h *LinearHead) dropped(p *Pass, x Matrix, classifies bool) Matrix {
	if h.DropsInput {
		p.Dropout(x, AtHead)
	}
	if x = h.features(p, x); classifies {
		p.Dropout(x, AtHead)
	}
	return x
}

// Classify returns a classifier's logits for x, which it may overwrite, with the dropout of training.
func (h *LinearHead) Classify(p *Pass, x Matrix) Matrix {
	return p.Project(h.dropped(p, x, true), &h.Output)
}

// lossByBands is for the capped logits and quantised weights that [kernels.CrossEntropy] does not take.
// It returns weight times the summed loss.
func (h *LinearHead) lossByBands(p *Pass, x Matrix, labels []int, weight float64) (loss float64) {
	output, smoothing := LinearHead{Output: h.Output, Scale: h.Scale, Softcap: h.Softcap}, 0.0
	if p.Training() {
		smoothing = float64(p.Tape.Smoothing)
	}
	ofLabel, ofEach := weight*(1-smoothing), weight*smoothing/float64(h.Outputs())
	each := slices.Repeat([]float32{float32(-ofEach)}, h.Outputs())
	for first := 0; first < len(labels) && p.OK(); first += HeadRows {
		p.ForwardBackward(func() {
			band := labels[first:min(first+HeadRows, len(labels))]
			logits := p.Scratch(len(band), h.Outputs())
			output.Logits(p, logits, x.SliceRows(first, first+len(band)))
			p.LogSoftmax(logits)
			for i := 0; i < len(band) && p.OK(); i++ {
				spread, err := kernels.Dot(each, logits.Row(i), p.Kernel())
				loss += float64(spread) - float64(ofLabel*float64(logits.Row(i)[band[i]]))
				if p.Check(err); p.Training() {
					d := p.Gradient(logits).Row(i)
					copy(d, each)
					d[band[i]] -= float32(ofLabel)
				}
			}
		})
	}
	return loss
}

// Loss implements [Head].
func (h *LinearHead) Loss(p *Pass, x Matrix, labels []int, weight float64, classifies bool) (loss float64) {
	if x = h.dropped(p, x, classifies); h.Softcap != 0 || h.Output.Weights[0].Format() != 0 {
		return h.lossByBands(p, x, labels, weight)
	}
	weight *= float64(len(labels))
	p.Scale(x, cmp.Or(h.Scale, 1)) // a head with a scale has no bias
	w, opts := h.Output.Weights[0], kernels.CrossEntropyOptions{Bias: h.Output.Bias, Threads: p.Threads}
	var err error
	if p.Training() {
		opts.Smoothing = p.Tape.Smoothing
		p.AddGradient(x, func(dx Matrix) error {
			loss, err = kernels.CrossEntropyBackward(dx, p.Tape.matrices[w], p.GradientOf(opts.Bias), float32(weight), x, w, labels, opts)
			return err
		})
	} else if p.OK() {
		loss, err = kernels.CrossEntropy(x, w, labels, opts)
		p.Check(err)
	}
	return weight * loss
}

// Score implements [Head].
func (h *LinearHead) Score(p *Pass, scores []float32, x Matrix, ids []int) {
	p.InferenceOnly("scoring tokens")
	for first := 0; first < len(ids) && p.OK(); first += HeadRows {
		mark, end := p.Mark(), min(first+HeadRows, len(ids))
		logits := p.Scratch(end-first, h.Output.Outputs())
		h.Logits(p, logits, x.SliceRows(first, end))
		if p.LogSoftmax(logits); p.OK() {
			for i, id := range ids[first:end] {
				scores[first+i] = logits.Row(i)[id]
			}
		}
		p.Release(mark)
	}
}
