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
	// Context, if not nil, can cancel the call, which then returns an error that wraps the context's.
	Context context.Context
	// Threads is the most goroutines to use: 0 means GOMAXPROCS, and 1 only the caller's.
	Threads int
}

// Backward returns the loss of the examples, and adds its gradients to the model's. The loss is the mean
// cross-entropy of all their labels, plus that of their classes. A call that fails part of the way clears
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
	t := tally{Model: m, perLabel: 1 / float64(max(b.labels, 1)), perExample: 1 / float64(len(examples)), memories: map[*Memory][]float32{}}
	size := min(cmp.Or(opts.AtOnce, len(examples)), len(examples))
	if m.net.Kind == family.SegmentDecoder {
		size = 1 // each has its own memory
	}
	for part := range slices.Chunk(examples, size) {
		if tape != nil && err == nil {
			err = m.fits(part, len(part))
		}
	}
	for first := 0; first < len(examples) && err == nil; first += size {
		p, end := nn.Begin(nn.Options{Context: opts.Context, Threads: opts.Threads}), min(first+size, len(examples))
		p.Tape = tape
		if t.add(p, examples[first:end], b.sequences[first:end]); tape != nil {
			p.Backward()
		}
		err = p.End()
	}
	if errors.Is(err, nn.ErrNotFinite) {
		err = fmt.Errorf("%w: %w", ErrDiverged, err)
	} else if err == nil && !(t.Loss <= math.MaxFloat32) {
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
	if t.Accuracy /= float64(len(examples)); b.labels > 0 {
		t.Perplexity = math.Exp(t.Loss - t.ofClasses)
	}
	return t.Score, nil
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

// A tally adds up the parts of a batch.
type tally struct {
	*Model
	Score
	perLabel, perExample float64
	ofClasses            float64               // their part of the loss
	memories             map[*Memory][]float32 // as they will be if all goes well
}

func (t *tally) add(p *nn.Pass, examples []Example, sequences []nn.Sequence) {
	if t.net.Kind == family.SegmentDecoder {
		t.addSegment(p, examples[0])
		return
	}
	if t.labels != nil && t.net.ClassPooling == nn.First {
		t.addClasses(p, t.head(), t.net.Firsts(p, sequences), examples)
		return
	}
	var x nn.Matrix
	var bounds []int
	if t.net.Kind != family.Decoder {
		x, bounds = t.stacks()[0].Together(p, sequences)
	}
	if t.net.Kind != family.Encoder {
		x = t.decode(p, examples, x, bounds)
	}
	switch {
	case !p.OK():
	case t.labels != nil:
		t.addClasses(p, t.head(), t.pooled(p, x, bounds, nn.Mean), examples)
	case t.ordersSentences():
		t.addClasses(p, t.net.Heads[nn.SentenceOrder], t.pooled(p, x, bounds, nn.First), examples)
		fallthrough
	default:
		t.addLabels(p, x, examples)
	}
}

func (t *tally) decode(p *nn.Pass, examples []Example, sources nn.Matrix, bounds []int) nn.Matrix {
	texts := new(nn.Batch)
	texts.Reset()
	texts.Sources, texts.SourceBounds = sources, bounds
	for _, e := range examples {
		if e.Target != nil {
			e.IDs = e.Target
		}
		texts.Add(e.IDs, 0, len(e.IDs))
	}
	return t.net.Read(p, texts)
}

// addLabels runs the head only on the tokens that have one.
func (t *tally) addLabels(p *nn.Pass, x nn.Matrix, examples []Example) {
	var rows, labels []int
	row := 0
	for _, e := range examples {
		for _, label := range e.Labels {
			if row++; label != Ignored {
				rows, labels = append(rows, row-1), append(labels, label)
			}
		}
	}
	t.Loss += t.head().Loss(p, p.Gather(x, rows), labels, t.perLabel, false)
}

func (t *tally) pooled(p *nn.Pass, x nn.Matrix, bounds []int, pooling nn.Pooling) nn.Matrix {
	pooled := p.Scratch(len(bounds)-1, x.Cols)
	for i := range pooled.Rows {
		t.net.Pool(p, pooled.SliceRows(i, i+1), x.SliceRows(bounds[i], bounds[i+1]), 0, pooling)
	}
	return pooled
}

func (t *tally) addClasses(p *nn.Pass, head nn.Head, pooled nn.Matrix, examples []Example) {
	if !p.OK() {
		return
	}
	classes := make([]int, len(examples))
	for i, e := range examples {
		classes[i] = e.Class
	}
	if p.Tape == nil {
		logits := p.Scratch(len(examples), head.Outputs())
		head.Logits(p, logits, pooled)
		for i, class := range classes {
			if best, _ := kernels.Argmax(logits.Row(i), kernels.Options{Threads: 1}); best == class {
				t.Accuracy++
			}
		}
	}
	loss := head.Loss(p, pooled, classes, t.perExample, t.labels != nil)
	t.Loss, t.ofClasses = t.Loss+loss, t.ofClasses+loss
}

func (t *tally) addSegment(p *nn.Pass, e Example) {
	memory, moved := t.memories[e.Memory]
	if !moved && e.Memory != nil {
		memory = e.Memory.inputs
	}
	x, next := t.net.ReadAfter(p, memory, e.IDs)
	loss := t.head().Loss(p, x, e.Labels, t.perLabel, false)
	if t.Loss += loss; e.Memory != nil {
		t.memories[e.Memory] = next
	}
}
