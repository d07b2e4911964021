// Package family turns a checkpoint into parts. Each model_type has a file, which reads the settings that
// transformers reads, with its defaults, names the tensors, and registers itself.
package family

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/decoder"
	"github.com/heed/heed/models/internal/files"
	"github.com/heed/heed/models/internal/memory"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/internal/speech"
	"github.com/heed/heed/models/internal/state"
)

// A Kind is how a family reads a text.
type Kind int

// The kinds.
const (
	Encoder Kind = iota
	Decoder
	EncoderDecoder
	SegmentDecoder // in segments with a memory, so that results depend on where those end
	Transcriber    // a decoder whose encoder hears sound
)

// A Model is what a checkpoint describes.
type Model struct {
	nn.Model
	Type          string
	Kind          Kind
	Rules         decoder.Rules // of generating
	Labels        []string      // of a classifier
	SegmentLength int           // of a SegmentDecoder
	ClassToken    int           // an EncoderDecoder's classifier reads the state at the last of these
	PadToken      int           // a Decoder's classifier reads the state at the last token that is another
	Pooling       nn.Pooling    // for embedding without a recipe
	bothWays      bool          // the checkpoint is a Decoder that is to be an Encoder
	Speech        *speech.Model // of a Transcriber
	encoderOnly   bool          // the checkpoint is the encoder of an EncoderDecoder

	placeholders map[int]string // tokens that stand for the output of a tower
}

// newModel returns one with room for its blocks and heads.
func newModel(tokens nn.TokenInput, layers, maxTokens int) *Model {
	stack := nn.Stack{Tokens: tokens, Blocks: make([]nn.Block, layers), MaxTokens: maxTokens}
	return &Model{Model: nn.Model{Stack: stack, Heads: map[nn.Task]nn.Head{}, ClassPooling: nn.First}}
}

// Reader returns the stack that reads a task's input: the encoder, if there is one.
func (m *Model) Reader() *nn.Stack { return cmp.Or(m.Encoder, &m.Stack) }

// NewCache returns an empty cache for a model that is no Encoder.
func (m *Model) NewCache(store state.Store) (*decoder.Cache, error) {
	return decoder.NewCache(&m.Model, &m.Rules, &store)
}

// A Handle hides a Model in a public type that another package has to make.
type Handle struct{ model *Model }

// Handle returns that of m.
func (m *Model) Handle() *Handle { return &Handle{m} }

// Model returns what h hides.
func (h *Handle) Model() *Model { return h.model }

// A family is all that heed knows of a model_type.
type family struct {
	kind     Kind
	read     func(*checkpoint.Checkpoint) *Model
	training Training // or the zero value, if it cannot be trained
	perLayer bool     // it reads per_layer_config
}

var families = map[string]family{}

func register(modelType string, f family) {
	families[modelType] = f
	if f.training.Class != "" {
		f.training.Encodes, f.training.Translates = f.kind == Encoder, f.kind == EncoderDecoder
		Trained[modelType] = f.training
	}
}

// Types returns the model types of a kind.
func Types(kind Kind) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(families)), func(name string) bool { return families[name].kind != kind })
}

// Type returns the checkpoint's model_type, which must be one that heed runs.
func Type(c *checkpoint.Checkpoint) string {
	name := checkpoint.Setting(c.Config, "model_type", "")
	if name == "" {
		c.Refuse("model_type", "must name the kind of model")
	} else if families[name].read == nil {
		c.Check(files.Unsupportedf("model_type %.80q is not supported; heed runs %q", name, slices.Sorted(maps.Keys(families))))
	}
	return name
}

// Read describes a checkpoint. After a fault, the result is of no use.
func Read(c *checkpoint.Checkpoint) *Model {
	name := Type(c)
	m := families[name].describe(c)
	m.Type = name
	return m
}

func (f family) describe(c *checkpoint.Checkpoint) *Model {
	if !f.perLayer {
		c.Require("per_layer_config")
	}
	if f.kind.requireMasks(c); c.Failed() {
		return new(Model)
	}
	m := f.read(c)
	if m.placeholders != nil { // its text model is complete
		return m
	}
	if m.Kind = f.kind; m.encoderOnly {
		m.Kind = Encoder
	} else if f.kind == Decoder && !c.Failed() {
		m.addEncoderTasks(c)
	}
	return m
}

// requireMasks refuses the settings by which transformers changes what any family's tokens see.
func (k Kind) requireMasks(c *checkpoint.Checkpoint) {
	c.Require("add_cross_attention", false)
	switch k {
	case Encoder:
		c.Require("is_causal", false)
		c.Require("is_decoder", false)
	case EncoderDecoder, Transcriber:
		c.Require("is_causal")
	case Decoder:
		c.Require("attention_chunk_size")
	case SegmentDecoder:
		if c.Require("is_causal", true); c.IsNull("is_causal") {
			c.Unsupported("is_causal", "transformers takes null for false, and only true is supported")
		}
		c.Require("attention_chunk_size")
	}
}

// Load is for the packages that run only some model types: it reads a folder with one of them.
func Load(dir string, types ...string) (model *Model, err error) {
	folder, err := files.Dir(dir)
	if err == nil {
		model, err = checkpoint.Load(folder, checkpoint.Options{MaxBytes: memory.Available()}, func(c *checkpoint.Checkpoint) *Model {
			if name := Type(c); !slices.Contains(types, name) {
				c.Check(files.Unsupportedf("model_type is %q, but this package runs only %q; package models loads every type", name, types))
			}
			return Read(c)
		})
	}
	if err != nil {
		err = fmt.Errorf("model %q: %w", dir, err)
	}
	return model, err
}
