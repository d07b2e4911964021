package models

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/hub"
	"github.com/heed/heed/models/internal/family"
	"github.com/heed/heed/models/internal/files"
	"github.com/heed/heed/models/internal/gguf"
	"github.com/heed/heed/models/internal/memory"
	"github.com/heed/heed/models/internal/place"
	"github.com/heed/heed/models/internal/recipe"
	"github.com/heed/heed/models/tokenizer"
)

// LoadOptions adjusts loading. The zero value is the usual case.
type LoadOptions struct {
	// Quantize, if it is [kernels.BF16], [kernels.INT8], [kernels.Q8_0] or [kernels.Q4_0], packs the layers' float weights in that
	// format as they are read. Word embeddings and the output layer get Q8_0 either way. Small heads,
	// and layers whose width is no multiple of 32, stay floats.
	Quantize kernels.Format
	// Progress, if not nil, is told how downloads advance.
	Progress func(hub.Progress)
	// Context, if not nil, can cancel downloads.
	Context context.Context
}

// Load reads the model that a name stands for:
//
//	path/to/folder                 a Hugging Face folder
//	path/to/file.gguf              a GGUF file, or one of those that a model is split into
//	path/to/adapter                a folder with a PEFT adapter, which names its base model
//	hf:OWNER/NAME                  a repository on Hugging Face's hub, through its usual cache
//	hf:OWNER/NAME@REVISION         one at a branch, tag or commit
//	hf:OWNER/NAME/FILE.gguf        a GGUF file or a folder within one
//
// Only a name with hf:, or an adapter whose base is on the hub, touches the network; package hub has the details.
// An error for a model or setting that is valid but not implemented matches [errors.ErrUnsupported].
func Load(name string, opts LoadOptions) (*Model, error) {
	return fromName(name, opts, func(fsys fs.FS, inner string) (*Model, error) { return load(fsys, inner, opts) })
}

// LoadFS is like [Load] for a name within a file system, such as an [embed.FS]. Its root is ".".
func LoadFS(fsys fs.FS, name string, opts LoadOptions) (*Model, error) {
	m, err := load(fsys, name, opts)
	return m, naming(name, err)
}

// LoadTokenizer reads only the tokenizer of what [Load] would read.
func LoadTokenizer(name string, opts LoadOptions) (*tokenizer.Tokenizer, error) {
	return fromName(name, opts, func(fsys fs.FS, inner string) (*tokenizer.Tokenizer, error) {
		l, err := locate(fsys, inner)
		if err != nil {
			return nil, err
		}
		return place.Tokenizer(l.weights, l.file)
	})
}

func naming(name string, err error) error {
	if err != nil {
		return fmt.Errorf("model %q: %w", name, err)
	}
	return nil
}

// fromName calls read with the files that a name stands for, and the name within them.
func fromName[T any](name string, opts LoadOptions, read func(fs.FS, string) (T, error)) (result T, err error) {
	fsys, inner, err := place.Find(opts.Context, name, opts.Progress)
	if err == nil {
		result, err = read(fsys, inner)
	}
	return result, naming(name, err)
}

// A layout says where the parts of a model are.
type layout struct {
	folder  fs.FS
	weights fs.FS  // older sentence-transformers keep them in a subfolder
	module  string // the path of that subfolder, or empty
	file    string // a GGUF file there, or empty
}

func locate(fsys fs.FS, name string) (l layout, err error) {
	if name = path.Clean(name); gguf.Is(name) {
		name, l.file = path.Dir(name), path.Base(name)
	}
	l.folder, err = fs.Sub(fsys, name)
	if l.weights = l.folder; err != nil || l.file != "" || (&files.Reader{FS: l.folder}).Has("config.json") {
		return l, err
	}
	routes, err := recipe.Routes(l.folder)
	if modules := recipe.Usual(routes); len(modules) > 0 {
		l.module = path.Clean(modules[0].Path)
		l.weights, err = modules[0].Folder(l.folder)
	}
	return l, err
}

func load(fsys fs.FS, name string, opts LoadOptions) (*Model, error) {
	l, err := locate(fsys, name)
	if err != nil {
		return nil, err
	}
	m, err := l.network(opts)
	if err != nil {
		return nil, err
	}
	m.readRecipes(l, opts)
	if opts.Context != nil && opts.Context.Err() != nil { // that is no fault of the tokenizer or the recipe
		return nil, opts.Context.Err()
	}
	place.Keep(fsys)
	return m, nil
}

// network reads the model and its tokenizer.
func (l layout) network(opts LoadOptions) (*Model, error) {
	m, err := checkpoint.Load(l.weights, checkpoint.Options{File: l.file, Quantize: opts.Quantize, MaxBytes: memory.Available()}, describe)
	if errors.Is(err, fs.ErrNotExist) && l.file == "" && !(&files.Reader{FS: l.weights}).Has("config.json") {
		err = fmt.Errorf("%w; if the model is a GGUF file there, add /FILE.gguf to the name", err)
	}
	if err != nil {
		return nil, err
	}
	m.tokenizer.value, m.tokenizer.err = place.Tokenizer(l.weights, l.file)
	return m, nil
}

func describe(c *checkpoint.Checkpoint) *Model {
	m := &Model{net: *family.Read(c)}
	if !c.Failed() && c.Has(gguf.PoolingKey) {
		m.recipe.value = recipe.FromGGUF(c, m.net.Width())
	}
	if m.net.Labels != nil {
		m.classifier = readClassifier(c, m.net.Labels)
	}
	return m
}
