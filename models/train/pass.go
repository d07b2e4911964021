package train

import (
	"errors"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/family"
	"github.com/heed/heed/models/internal/nn"
)

// A tally adds up the passes of a batch.
type tally struct {
	score                Score
	perLabel, perExample float64
	ofClasses            float64               // their part of the loss
	memories             map[*Memory][]float32 // as they will be if all goes well

	// For a judge, outside training:
	outputs []float32 // rows of the given width, from all passes
	width   int
	guesses []int // a tagger's likeliest of its labels, for each token that has one
	labels  []string
}

// A Pass takes some examples of a batch through the model, once, whichever losses are added.
// Each loss is a mean over the whole batch. A fault is kept, and reported when the pass ends.
type Pass struct {
	*tally
	model     *Model
	pass      *nn.Pass
	examples  []Example
	sequences []nn.Sequence

	read   bool
	hidden nn.Matrix // a row for each token
	bounds []int     // of an encoder's texts among them
}

// AddLabelLoss adds the cross-entropy of the examples' Labels. The head runs only on the tokens that have one.
func (p *Pass) AddLabelLoss() {
	tags := p.model.output == Tags
	if p.model.output != Words && !tags {
		p.pass.Check(errors.New("a classifier, a reranker or an embedder has no loss for the labels of tokens"))
		return
	}
	var rows, labels []int
	row := 0
	for _, e := range p.examples {
		for _, label := range e.Labels {
			if row++; label != Ignored {
				rows, labels = append(rows, row-1), append(labels, label)
			}
		}
	}
	if x := p.states(); p.pass.OK() {
		if x = p.pass.Gather(x, rows); tags {
			p.guesses = append(p.guesses, p.likeliest(p.model.head(), x)...)
		}
		p.score.Loss += p.model.head().Loss(p.pass, x, labels, p.perLabel, tags)
	}
}

// AddClassLoss adds the cross-entropy of each example's Class.
func (p *Pass) AddClassLoss() {
	if p.model.output != Classes {
		p.pass.Check(errors.New("only a classifier has a loss for classes"))
		return
	}
	p.addClasses(p.model.head(), p.classStates())
}

// classStates returns what the head of whole texts reads.
func (p *Pass) classStates() nn.Matrix {
	if p.model.net.ClassPooling == nn.First {
		return p.model.net.Firsts(p.pass, p.sequences)
	}
	return p.pooled(nn.Mean)
}

// likeliest returns the best output for each row, or in training nothing.
func (p *Pass) likeliest(head nn.Head, x nn.Matrix) (best []int) {
	if p.pass.Tape != nil {
		return nil
	}
	logits := p.pass.Scratch(x.Rows, head.Outputs())
	head.Logits(p.pass, logits, x)
	for i := range logits.Rows {
		index, err := kernels.Argmax(logits.Row(i), kernels.Options{Threads: 1})
		p.pass.Check(err)
		best = append(best, index)
	}
	return best
}

func (p *Pass) addClasses(head nn.Head, pooled nn.Matrix) {
	if !p.pass.OK() {
		return
	}
	classes := make([]int, len(p.examples))
	for i, e := range p.examples {
		classes[i] = e.Class
	}
	for i, best := range p.likeliest(head, pooled) {
		if best == classes[i] {
			p.score.Accuracy++
		}
	}
	loss := head.Loss(p.pass, pooled, classes, p.perExample, p.model.labels != nil)
	p.score.Loss, p.ofClasses = p.score.Loss+loss, p.ofClasses+loss
}

// pooled returns a row for each example.
func (p *Pass) pooled(pooling nn.Pooling) nn.Matrix {
	x := p.states()
	pooled := p.pass.Scratch(len(p.examples), x.Cols)
	for i := 0; i < pooled.Rows && p.pass.OK(); i++ {
		p.model.net.Pool(p.pass, pooled.SliceRows(i, i+1), x.SliceRows(p.bounds[i], p.bounds[i+1]), 0, pooling)
	}
	return pooled
}

// states returns the last layer's output.
func (p *Pass) states() nn.Matrix {
	kind := p.model.net.Kind
	if p.read {
		return p.hidden
	}
	p.read = true
	if kind == family.Encoder || kind == family.EncoderDecoder {
		p.hidden, p.bounds = p.model.stacks()[0].Together(p.pass, p.sequences)
	}
	if kind == family.SegmentDecoder {
		p.hidden = p.readSegment(p.examples[0])
	} else if kind != family.Encoder {
		p.hidden = p.decode()
	}
	return p.hidden
}

func (p *Pass) decode() nn.Matrix {
	texts := new(nn.Batch)
	texts.Reset()
	texts.Sources, texts.SourceBounds = p.hidden, p.bounds
	for _, e := range p.examples {
		if e.Target != nil {
			e.IDs = e.Target
		}
		texts.Add(e.IDs, 0, len(e.IDs))
	}
	return p.model.net.Read(p.pass, texts)
}

func (p *Pass) readSegment(e Example) nn.Matrix {
	memory, moved := p.memories[e.Memory]
	if !moved && e.Memory != nil {
		memory = e.Memory.inputs
	}
	x, next := p.model.net.ReadAfter(p.pass, memory, e.IDs)
	if e.Memory != nil {
		p.memories[e.Memory] = next
	}
	return x
}
