package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/family"
	"github.com/heed/heed/models/internal/nn"
)

// PassOptions adjusts [Model.Backward] and [Model.Evaluate]. The zero value is the usual case.
type PassOptions struct {
	// AtOnce is the most examples to go through the layers together, which bounds the memory. The
	// gradients of the parts add up. Left at zero, it is all.
	AtOnce int
	// Seed decides dropout, at the rates of config.json. Give each step another.
	Seed      uint64
	NoDropout bool
	// Smoothing, from 0 to 1, is the part of each label that is spread over all. Transformer-XL has none.
	Smoothing float32
	// Recompute keeps only each layer's input, and runs the layer again in the backward pass. No bit changes.
	// It is done anyway if memory is short or the weights are quantised.
	Recompute bool
	// Context, if not nil, can cancel the call, which then returns an error that wraps the context's.
	Context context.Context
	// Threads is the most goroutines to use: 0 means GOMAXPROCS, and 1 only the caller's.
	Threads int
}

// Backward returns the loss of the examples, and adds its gradients to the model's. The loss is the objective's,
// usually the mean cross-entropy of all their labels, plus that of their classes. A call that fails part of the way clears
// the gradients.
func (m *Model) Backward(examples []Example, opts PassOptions) (loss float64, err error) {
	if m.tape == nil {
		return 0, errNoModel
	}
	m.tape.Rates, m.tape.Seed, m.tape.Smoothing = m.dropouts, stream(opts.Seed, forDropout, 0).Uint64(), opts.Smoothing
	if opts.NoDropout {
		clear(m.tape.Rates[:])
	}
	score, err := m.measure(examples, m.tape, opts)
	return score.Loss, err
}

// A Score is how well a model does.
type Score struct {
	Loss float64
	// Accuracy is the share of the examples whose Class is the likeliest, if they have one.
	Accuracy float64
	// Perplexity is that of the Labels alone, or 0 if there are none.
	Perplexity float64
	// Recall is the share of pairs whose positive is among the ten nearest of all the examples' documents, and
	// MRR the mean of 1 over its rank.
	Recall, MRR float64
	// Correlation is Spearman's, of the model's scores with the examples'.
	Correlation float64
	// NDCG is a reranker's at 10, over the queries whose documents differ in score, or 0 if there are none.
	NDCG float64
	// F1 is a tagger's, by whole entities.
	F1 float64
}

// Evaluate is like [Model.Backward] without gradients, dropout or smoothing.
func (m *Model) Evaluate(examples []Example, opts PassOptions) (Score, error) {
	if m.tape == nil {
		return Score{}, errNoModel
	}
	return m.measure(examples, nil, opts)
}

func (m *Model) measure(examples []Example, tape *nn.Tape, opts PassOptions) (Score, error) {
	b, err := m.prepare(examples)
	if err = cmp.Or(err, m.checkPass(opts)); err != nil {
		return Score{}, nn.Named("train", err)
	}
	t := tally{perLabel: 1 / float64(max(b.labels, 1)), perExample: 1 / float64(len(examples)), memories: map[*Memory][]float32{}, labels: m.labels}
	size := min(cmp.Or(opts.AtOnce, len(examples)), len(examples))
	if m.net.Kind == family.SegmentDecoder {
		size = 1 // each has its own memory
	}
	for part := range slices.Chunk(examples, size) {
		if tape != nil && err == nil {
			var need estimate
			need, err = m.estimate(part, len(part), opts.Recompute)
			opts.Recompute = need.recomputes
			tape.Recomputes = need.recomputes
		}
	}
	for first := 0; first < len(examples) && err == nil; first += size {
		p, end := nn.Begin(nn.ForwardOptions{Context: opts.Context, Threads: opts.Threads}), min(first+size, len(examples))
		p.Tape = tape
		m.objective.Loss(&Pass{tally: &t, model: m, pass: p, examples: examples[first:end], sequences: b.sequences[first:end]})
		if tape != nil {
			p.Backward()
		}
		err = p.End()
	}
	if j, ok := m.objective.(judge); ok && tape == nil && err == nil {
		err = j.judge(examples, &t, kernels.Options{Threads: opts.Threads})
	}
	if errors.Is(err, nn.ErrNotFinite) {
		err = fmt.Errorf("%w: %w", ErrDiverged, err)
	} else if err == nil && !(t.score.Loss <= math.MaxFloat32) {
		err = ErrDiverged
	}
	if err != nil {
		if tape != nil {
			m.clearGradients()
		}
		return Score{}, nn.Named("train", err)
	}
	for memory, inputs := range t.memories {
		memory.inputs = inputs
	}
	if t.score.Accuracy /= float64(len(examples)); b.labels > 0 && m.output == Words {
		t.score.Perplexity = math.Exp(t.score.Loss - t.ofClasses)
	}
	return t.score, nil
}

func (m *Model) checkPass(opts PassOptions) error {
	switch {
	case opts.AtOnce < 0:
		return fmt.Errorf("option AtOnce is %d, but must be 0 (for all) or more", opts.AtOnce)
	case !(0 <= opts.Smoothing && opts.Smoothing <= 1) || opts.Smoothing > 0 && m.net.Kind == family.SegmentDecoder:
		return fmt.Errorf("option Smoothing is %v, but must be from 0 to 1, and 0 for Transformer-XL", opts.Smoothing)
	}
	return nil
}
