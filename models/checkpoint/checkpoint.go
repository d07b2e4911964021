// Package checkpoint reads the settings and weights of a Hugging Face folder or a GGUF file, for a
// model that you write on heed's kernels.
// The folder is an [fs.FS]: [os.DirFS], an [embed.FS], or a download.
//
// A model describes itself to [Load] by asking for its settings and tensors. The first fault is
// kept, and every later request returns a harmless value, so the description needs no error checks.
//
// A size from the configuration is only a claim until a tensor has been found to have it. Allocate
// by one only after that, and only if [Checkpoint.Failed] is false.
package checkpoint

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/files"
	"github.com/heed/heed/models/internal/gguf"
)

// Options adjusts [Load]. The zero value is the usual case.
type Options struct {
	// File names the file with the settings, if that is not config.json. It may end in .gguf, and
	// then has the weights too. Its settings and tensors are presented as in the folder that it was
	// made from, so one description reads both.
	File string
	// Quantize, if it is a format that can be made [kernels.Format.FromFloats], packs float weights in that format.
	// Those whose rows are no whole blocks stay floats.
	Quantize kernels.Format
	// MaxBytes, if not 0, refuses weights that would take more memory, before any is read.
	MaxBytes uint64
}

// A Checkpoint is a model while it is being loaded. Its Config is that of config.json.
type Checkpoint struct {
	Config
	opts      Options
	files     files.Reader
	tensors   files.Tensors // nil until Root is called
	uses      map[*files.Tensor]use
	prefix    string           // that the tensors' names may have
	band      []float32        // through which tensors are read
	trainable *files.Trainable // if the tensors are to be trained
	adapter   *adapter         // if there is one over the weights
	textOnly  bool
	err       error
}

// A use is what has become of a tensor.
type use int

const (
	untouched use = iota
	ignored
	taken
)

// Load returns what build makes of a folder. It reads config.json first, and the weights only once
// build asks for [Checkpoint.Root].
//
// It is an error for build to pass over a tensor of a part that it has read from, such as a layer too
// many under "encoder". Whole parts may go unread, such as the head of another task.
// An error for something that is valid but not implemented matches [errors.ErrUnsupported].
func Load[M any](folder fs.FS, opts Options, build func(*Checkpoint) M) (model M, err error) {
	c := &Checkpoint{opts: opts, files: files.Reader{FS: folder}, uses: map[*files.Tensor]use{}}
	defer c.files.Close()
	c.trainable, _ = folder.(*files.Trainable)
	c.Config = Config{file: cmp.Or(opts.File, "config.json"), checkpoint: c}
	if adapted, ok := folder.(*files.Adapted); ok && (opts.File == "" || gguf.Is(opts.File)) {
		c.adapter = &adapter{Adapted: adapted}
	}
	if c.err = c.open(); c.err == nil && c.adapter != nil {
		c.openAdapter()
	}
	if c.err == nil {
		model = build(c)
		c.checkAllUsed()
		c.closeAdapter()
		c.showLeftovers()
	}
	if c.err != nil {
		return *new(M), c.err
	}
	return model, nil
}

func (c *Checkpoint) open() error {
	if format := c.opts.Quantize; format != 0 && !format.FromFloats() {
		return fmt.Errorf("option Quantize is %v, but must be Q8_0, Q4_0, INT8 or BF16", format)
	}
	if c.refuseAdapter(); c.Failed() {
		return c.err
	}
	if c.trainable != nil {
		if c.values = c.trainable.Config; gguf.Is(c.file) {
			_, c.tensors, c.err = gguf.Read(&c.files, c.file)
		}
		return c.err
	}
	if !gguf.Is(c.file) {
		return c.files.ReadJSON(c.file, &c.values)
	}
	config, tensors, err := gguf.Read(&c.files, c.file)
	c.values, c.tensors = settings{}, tensors
	for _, key := range slices.Sorted(maps.Keys(config)) {
		if err == nil {
			if c.values[key], err = json.Marshal(config[key]); err != nil {
				err = fmt.Errorf("%s: the setting for %s: %w", c.file, key, err)
			}
		}
	}
	return err
}

// refuseAdapter keeps a model from running without the adapter that transformers would apply to it.
func (c *Checkpoint) refuseAdapter() {
	if c.opts.File != "" || c.adapter != nil {
		return
	}
	if adapter := c.ReadConfig("adapter_config.json"); adapter.Has("peft_type") {
		adapter.Unsupported("peft_type", "only models.Load reads an adapter; heed merge makes a plain model of it")
	}
}

// ReadConfig returns the settings of another JSON file, such as generation_config.json. There are
// none if the folder lacks it, nor beside a GGUF file, which stands alone.
func (c *Checkpoint) ReadConfig(file string) Config {
	other := Config{file: file, checkpoint: c}
	if !c.Failed() && !gguf.Is(c.file) && c.files.Has(file) {
		c.Check(c.files.ReadJSON(file, &other.values))
	}
	return other
}

// Failed reports whether there has been a fault.
func (c *Checkpoint) Failed() bool { return c.err != nil }

// Check records err, unless it is nil or comes after another fault.
func (c *Checkpoint) Check(err error) {
	if c.err == nil {
		c.err = err
	}
}

func (c *Checkpoint) checkAllUsed() {
	part := func(name string) string {
		first, _, _ := strings.Cut(strings.TrimPrefix(name, c.prefix), ".")
		return first
	}
	read := map[string]bool{}
	for name, t := range c.tensors {
		read[part(name)] = read[part(name)] || c.uses[t] == taken
	}
	var unused []string
	for name, t := range c.tensors {
		if c.uses[t] == untouched && read[part(name)] {
			unused = append(unused, t.Name)
		}
	}
	if len(unused) > 0 {
		c.failf("the model that %s describes has no place for tensor %q (%d unused in all)", c.file, slices.Min(unused), len(unused))
	}
}

func (c *Checkpoint) failf(format string, args ...any) { c.Check(fmt.Errorf(format, args...)) }
