// Package train trains the models of package models, from a checkpoint or from a config.json alone.
//
// [Run] does it all: it reads a data file, trains by the objective that its columns call for, saves
// as it goes, and resumes. For a loop of your own, [Load] a [Model] and call [Model.Backward] and
// [Model.Update] in turn.
//
// The same inputs and seeds give the same bits, on any number of threads and any instruction set but
// the portable one.
package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash"
	"maps"
	"slices"

	"github.com/heed/heed/internal/safetensors"
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/hub"
	"github.com/heed/heed/models/internal/family"
	"github.com/heed/heed/models/internal/files"
	"github.com/heed/heed/models/internal/gguf"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/internal/place"
	"github.com/heed/heed/models/internal/recipe"
)

// A Model is one in training, made by [Load]. It serves one goroutine at a time.
type Model struct {
	origin
	net       *family.Model
	labels    []string // of a classifier
	objective Objective
	source    *files.Trainable // lists the parameters as they were read
	sources   []source         // that one, and the recipe's
	output    Output
	recipe    *recipe.Pipeline // of an embedder or a reranker

	lora       LoRA
	base       place.Base // how an adapter names the model
	baseDigest hash.Hash  // of the weights under an adapter

	parameters []*parameter
	tensors    []*storedTensor
	kept       map[string]safetensors.Tensor // the folder's other tensors
	files      folderFiles
	memory     uint64  // the bytes that there were for it
	initStd    float64 // the standard deviation of weights that the folder lacks
	updates    int
	tape       *nn.Tape
	dropouts   [nn.Sites]float32
}

// LoadOptions adjusts [Load]. The zero value is the usual case.
type LoadOptions struct {
	// Labels, if not nil, make an encoder a classifier of texts. If it is one already, it must know them
	// all, and keeps its own order: see [Model.Labels].
	Labels []string
	// ObjectiveName is one of [ObjectiveNames]. Left empty, it is the model's own, or with Labels a classifier's.
	ObjectiveName string
	// Objective, if not nil, is a program's own in its place.
	Objective Objective
	// LoRA trains an adapter in place of the weights.
	LoRA LoRA
	// NewHead drops a head that was trained for a task, such as a tagger's. Without it, a model whose head
	// would not be trained on is refused.
	NewHead bool
	// Seed decides the weights that the folder lacks.
	Seed uint64
	// Progress, if not nil, is told how downloads advance.
	Progress func(hub.Progress)
	// Context, if not nil, can cancel downloads.
	Context context.Context
}

// Load reads a folder, or hf:OWNER/NAME, in float32; under an adapter, also a GGUF file, and as it is stored.
// If it has a config.json but no weights, they are
// drawn at random, and so is a head that the objective needs. The folder is not read again.
func Load(name string, opts LoadOptions) (*Model, error) {
	o, err := find(opts.Context, name, opts.Progress)
	if err != nil {
		return nil, err
	}
	if opts.ObjectiveName == "" && opts.Labels != nil {
		opts.ObjectiveName = Classify
	}
	if opts.Objective == nil {
		if opts.Objective, err = o.objectiveNamed(opts.ObjectiveName, nil); err != nil {
			return nil, err
		}
	}
	m, err := o.load(opts)
	if err != nil {
		return nil, err
	}
	return m, m.start(opts.Seed)
}

// load reads the weights. All else that is large waits for [Model.start].
func (o origin) load(opts LoadOptions) (*Model, error) {
	o.config = maps.Clone(o.config)
	m := &Model{origin: o, tape: nn.NewTape(), kept: map[string]safetensors.Tensor{}, memory: availableMemory()}
	m.objective, m.output, m.lora = opts.Objective, opts.Objective.Spec().output(), opts.LoRA
	if err := m.read(opts); err != nil {
		return nil, o.named(err)
	}
	hub.Keep(o.whole)
	return m, nil
}

func (m *Model) read(opts LoadOptions) (err error) {
	if m.output < Words || m.output > Vectors {
		return fmt.Errorf("the objective's Output is %d, which is none of the constants", m.output)
	}
	if opts.Labels != nil && m.output != Classes && m.output != Tags {
		return errors.New("only a classifier or a tagger has labels")
	}
	if m.output == Vectors && m.reranks() && !m.family.Encodes && !opts.NewHead { // its head may be that of its words
		return errors.New("it is a reranker with a trained head, which training it as an embedder would spoil; to do so anyway, use -new-head")
	}
	if err := m.lora.check(m.origin); err != nil {
		return err
	}
	if m.source, err = m.trainable(opts.Labels, opts.NewHead); err != nil {
		return err
	}
	if m.sources = []source{{Trainable: m.source}}; m.file == "" {
		if m.files, err = readFiles(m.folder); err != nil {
			return err
		}
	}
	if _, err := checkpoint.Load(m.source, checkpoint.Options{File: m.file, Quantize: m.lora.Quantize, MaxBytes: m.weightLimit()}, m.describe); err != nil {
		return err
	}
	if m.source.Blank && m.lora.Rank > 0 {
		return errors.New("it has no weights, and an adapter needs trained ones")
	}
	return m.readRecipe()
}

// weightLimit is for those that are not trained. Parameters have a limit of their own.
func (m *Model) weightLimit() uint64 {
	if m.lora.Rank == 0 {
		return 0
	}
	return m.memory
}

func (m *Model) describe(c *checkpoint.Checkpoint) *Model {
	const usualStd, largestStd = 0.02, 1e6
	m.dropouts, m.initStd = m.family.Dropouts(c), usualStd
	for _, key := range []string{"init_std", "initializer_range"} {
		if m.initStd = c.Positive(key, m.initStd); m.initStd > largestStd {
			c.Refuse(key, "must be small")
		}
	}
	for _, key := range []string{"cls_token_id", "sep_token_id", "mask_token_id"} {
		checkpoint.Setting(c.Config, key, 0) // to refuse what is no number
	}
	m.net = family.Read(c)
	if c.Failed() {
		return m
	}
	if m.output == Vectors && m.net.Kind != family.Encoder && m.net.Kind != family.Decoder {
		c.Check(files.Unsupportedf("only an encoder or a decoder alone can learn to embed, and this %s is neither", m.modelType))
	}
	if m.output == Vectors && c.Has(gguf.PoolingKey) {
		m.recipe = recipe.FromGGUF(c, m.net.Width())
	}
	if m.output == Tags && m.modelType == "distilbert" { // its other rate is for classes of texts
		m.dropouts[nn.AtHead] = m.dropouts[nn.AtEmbeddings]
	}
	if c.Failed() || m.net.Kind == family.SegmentDecoder {
		return m
	}
	padding := m.family.Padding(c)
	for _, stack := range m.stacks() {
		e := stack.Embeddings()
		if m.tape.Padding[e.Words] = padding; e.Padding != nil {
			m.tape.Padding[e.Positions] = e.Padding.ID
		}
	}
	if words, _ := m.vocabulary(); padding >= words { // as a family's default can be, and transformers would refuse it
		m.set("pad_token_id", nil)
	}
	switch complete := m.head() != nil && (!m.ordersSentences() || m.net.Heads[nn.SentenceOrder] != nil); {
	case complete || m.output == Vectors:
	case m.output == Words && m.net.Kind == family.Encoder && !m.family.Encodes:
		c.Check(files.Unsupportedf("it is an encoder, so it can only learn to embed"))
	case m.output == Words && m.lora.Rank > 0:
		c.Check(errors.New("it has no head that predicts words, and an adapter cannot add one"))
	default:
		c.Check(errors.New("a head of the checkpoint has another shape than config.json implies"))
	}
	return m
}

// head returns the one that the labels of an example, or a classifier's class, are for.
func (m *Model) head() nn.Head {
	switch {
	case m.net.Kind != family.Encoder:
		return m.net.Heads[nn.NextToken]
	case m.output == Tags:
		return m.net.Heads[nn.TokenClass]
	case m.labels != nil:
		return m.net.Heads[nn.TextClass]
	}
	return m.net.Heads[nn.MaskedToken]
}

func (m *Model) headDropsInput() bool {
	head, ok := m.head().(*nn.LinearHead)
	return ok && head.DropsInput
}

func (m *Model) translates() bool { return m.net.Kind == family.EncoderDecoder }

// stacks returns the one that reads an example's IDs, and then any that reads its Target.
func (m *Model) stacks() []*nn.Stack {
	if m.translates() {
		return []*nn.Stack{m.net.Encoder, &m.net.Stack}
	}
	return []*nn.Stack{&m.net.Stack}
}

func (m *Model) ordersSentences() bool { return m.modelType == "ponet" && m.output == Words }

// Labels returns a classifier's or a tagger's, in the order that an [Example] counts them.
func (m *Model) Labels() []string { return slices.Clone(m.labels) }

// vocabulary returns how many ids the model's labels may have, and how many positions it has.
func (m *Model) vocabulary() (words, positions int) {
	return m.net.VocabSize(), cmp.Or(m.net.MaxTokens, family.MaxSize)
}
