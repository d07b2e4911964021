// Package transformerxl runs Transformer-XL (Dai et al., 2019), a language model that reads a text
// segment by segment, and lets each attend to a memory of those before it.
//
// A [Model] holds the weights, and a [Stream] the memory of one text.
package transformerxl

import (
	"context"

	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/family"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/internal/xl"
	"github.com/heed/heed/tensor"
)

// Options adjusts a call. The zero value is the usual case.
type Options struct {
	// Hidden, if not nil, is shown each segment as it enters the first layer (index 0) and as it
	// leaves each layer. The states last until it returns.
	Hidden func(index int, states tensor.Matrix[float32])
	// Context, if not nil, can cancel the call, which then returns an error that wraps the context's.
	Context context.Context
	// Threads is the most goroutines to use: 0 means GOMAXPROCS, and 1 only the caller's.
	Threads int
}

// A Model is made by [Load]. It never changes, so any number of streams can use it at once.
type Model struct{ model xl.Model }

// Load reads a folder whose config.json has the model_type transformer-xl and the arguments of the
// authors' MemTransformerLM, and whose tensors are its state dictionary. For another type of
// model, the error matches [errors.ErrUnsupported].
func Load(dir string) (*Model, error) {
	return family.Load(dir, []string{family.TransformerXL}, Read)
}

// Read is [Load] for any [fs.FS], as the function that [checkpoint.Load] calls.
func Read(c *checkpoint.Checkpoint) *Model { return &Model{*xl.Read(c)} }

// Width returns the size of a token's hidden state.
func (m *Model) Width() int { return m.model.Width() }

// VocabSize returns the number of token ids.
func (m *Model) VocabSize() int { return m.model.VocabSize() }

// LogProbs returns a row for each of the states that [Stream.Segment] returned: the natural logarithm
// of each token's probability to come next.
func (m *Model) LogProbs(states tensor.Matrix[float32], opts Options) (tensor.Matrix[float32], error) {
	return m.model.LogProbs(states, nn.Options(opts))
}
