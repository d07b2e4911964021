// Package transformerxl runs Transformer-XL (Dai et al., 2019), a language model that reads a text
// segment by segment, and lets each attend to a memory of those before it.
//
// A [Model] holds the weights, and a [Stream] the memory of one text.
package transformerxl

import (
	"fmt"

	"github.com/heed/heed/models/internal/family"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/tensor"
)

// Options adjusts a call. The zero value is the usual case. It is one type in all five papers' packages:
//
//   - Hidden, a func(index int, states tensor.Matrix[float32]), is shown the input of the first layer as
//     index 0, and then the output of each layer. It sees a segment at a time.
//     It must not change the states, which last only until it returns.
//   - Context can cancel the call, which then returns an error that wraps the context's.
//   - Threads is the most goroutines to use: 0 means GOMAXPROCS, and 1 only the caller's.
type Options = nn.ForwardOptions

// A Model is made by [Load]. It never changes, so any number of streams can use it at once.
type Model family.Handle

// Load reads a folder whose config.json has the model_type transformer-xl and the arguments of the
// authors' MemTransformerLM, and whose tensors are its state dictionary. For another type of
// model, the error matches [errors.ErrUnsupported].
func Load(dir string) (*Model, error) {
	net, err := family.Load(dir, family.TransformerXL)
	if err != nil {
		return nil, err
	}
	return (*Model)(net.Handle()), nil
}

func (m *Model) net() *family.Model { return (*family.Handle)(m).Model() }

// Width returns the size of a token's hidden state.
func (m *Model) Width() int { return m.net().Width() }

// VocabSize returns the number of token ids.
func (m *Model) VocabSize() int { return m.net().VocabSize() }

// LogProbs returns a row for each of the states that [Stream.Segment] returned: the natural logarithm
// of each token's probability to come next.
func (m *Model) LogProbs(states tensor.Matrix[float32], opts Options) (tensor.Matrix[float32], error) {
	p := nn.Begin(opts)
	if p.Check(states.Err()); states.Cols != m.Width() {
		p.Check(fmt.Errorf("states has %d columns, but the model's width is %d", states.Cols, m.Width()))
	}
	out := p.Result(states.Rows, m.VocabSize())
	m.net().Heads[nn.NextToken].Logits(p, out, states)
	return nn.Finish(p, "transformerxl", out)
}
