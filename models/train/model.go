// Package train trains the models of package models, from a checkpoint or from a config.json alone.
//
// [Run] does it all: it reads a data file, trains by the model's own objective or as a classifier, saves
// as it goes, and resumes. For a loop of your own, [Load] a [Model] and call [Model.Backward] and
// [Model.Update] in turn.
//
// The same inputs and seeds give the same bits, on any number of threads and any instruction set but
// the portable one.
package train

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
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
)

// A Model is one in training, made by [Load]. It serves one goroutine at a time.
type Model struct {
	origin
	net       *family.Model
	labels    []string // of a classifier
	objective Objective
	source    *files.Trainable // lists the parameters as they were read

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

// An origin is a model's folder, before its weights are read.
type origin struct {
	name          string
	whole, folder fs.FS // the second is within the first
	config        map[string]json.RawMessage
	modelType     string
	family        family.Training
}

// LoadOptions adjusts [Load]. The zero value is the usual case.
type LoadOptions struct {
	// Labels, if not nil, make an encoder a classifier of texts. If it is one already, it must know them
	// all, and keeps its own order: see [Model.Labels].
	Labels []string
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

// Load reads a folder, or hf:OWNER/NAME, in float32. If it has a config.json but no weights, they are
// drawn at random, and so is a head that the objective needs. The folder is not read again.
func Load(name string, opts LoadOptions) (*Model, error) {
	o, err := find(opts.Context, name, opts.Progress)
	if err != nil {
		return nil, err
	}
	m, err := o.load(opts)
	if err != nil {
		return nil, err
	}
	return m, m.start(opts.Seed)
}

func find(ctx context.Context, name string, progress func(hub.Progress)) (o origin, err error) {
	o.name = name
	fsys, inner, err := place.Find(ctx, name, progress)
	if err != nil {
		return o, o.named(err)
	}
	if gguf.Is(inner) {
		return o, o.named(files.Unsupportedf("a GGUF file cannot be trained; name the folder that it was made from"))
	}
	o.whole = fsys
	if o.folder, err = fs.Sub(fsys, inner); err != nil {
		return o, o.named(err)
	}
	reader := files.Reader{FS: o.folder}
	defer reader.Close()
	if err := reader.ReadJSON("config.json", &o.config); err != nil {
		return o, o.named(err)
	}
	var trained bool
	if o.modelType = setting(o, "model_type", ""); o.modelType == "" {
		return o, o.named(errors.New(`config.json needs a model_type, such as "roberta"`))
	}
	if o.family, trained = family.Trained[o.modelType]; !trained {
		return o, o.named(files.Unsupportedf("model_type %.80q cannot be trained, only %q", o.modelType, slices.Sorted(maps.Keys(family.Trained))))
	}
	return o, nil
}

func (o origin) named(err error) error { return fmt.Errorf("model %q: %w", o.name, err) }

// setting returns one of the configuration's, or the fallback if there is none of that type.
func setting[T any](o origin, key string, fallback T) T {
	var value *T
	if json.Unmarshal(o.config[key], &value) != nil || value == nil {
		return fallback
	}
	return *value
}

// load reads the weights. All else that is large waits for [Model.start].
func (o origin) load(opts LoadOptions) (*Model, error) {
	o.config = maps.Clone(o.config)
	m := &Model{origin: o, tape: nn.NewTape(), kept: map[string]safetensors.Tensor{}, memory: availableMemory()}
	trainable, err := m.trainable(opts.Labels, opts.NewHead)
	if err == nil {
		m.files, err = readFiles(o.folder)
	}
	if err == nil {
		_, err = checkpoint.Load(trainable, checkpoint.Options{}, m.describe)
	}
	if err != nil {
		return nil, o.named(err)
	}
	m.source, m.objective = trainable, o.usualObjective(opts.Labels != nil)
	hub.Keep(o.whole)
	return m, nil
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
	if m.head() == nil || m.ordersSentences() && m.net.Heads[nn.SentenceOrder] == nil {
		c.Check(errors.New("a head of the checkpoint has another shape than config.json implies"))
	}
	return m
}

// head returns the one that the labels of an example, or a classifier's class, are for.
func (m *Model) head() nn.Head {
	switch {
	case m.net.Kind != family.Encoder:
		return m.net.Heads[nn.NextToken]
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

func (m *Model) ordersSentences() bool { return m.modelType == "ponet" && m.labels == nil }

// Labels returns a classifier's, in the order that [Example.Class] counts them.
func (m *Model) Labels() []string { return slices.Clone(m.labels) }

// vocabulary returns how many ids the model's labels may have, and how many positions it has.
func (m *Model) vocabulary() (words, positions int) {
	return m.net.VocabSize(), cmp.Or(m.net.MaxTokens, family.MaxSize)
}
