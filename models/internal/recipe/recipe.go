// Package recipe reads and runs what sentence-transformers puts around an encoder.
package recipe

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/family"
	"github.com/heed/heed/models/internal/files"
	"github.com/heed/heed/models/internal/nn"
)

// A Pipeline is a recipe as it has been read: how a text becomes a vector or a score.
type Pipeline struct {
	Prompts       map[string]string
	DefaultPrompt string // the name of one, or empty
	MaxTokens     int    // or 0 to leave it to the tokenizer
	lowercase     bool
	Messages      *Messages // if texts go through the chat template
	Verdict       *Verdict  // if a CrossEncoder has no head of its own

	Poolings   []nn.Pooling // whose results lie side by side
	skipPrompt bool         // pooling leaves out the prompt's tokens
	Dropout    float32      // the rate of such modules, in training
	steps      []step
	pooled     int // the width before the steps
	Width      int
}

// Messages says how the chat template is called.
type Messages struct {
	Structured bool // a message's content is a list of parts
	Variables  map[string]any
}

// A Verdict scores a pair by the logit of one next token, less that of another.
type Verdict struct {
	Yes, No    int // No is -1 if there is none
	Activation kernels.Activation
}

// A Module is one entry of modules.json.
type Module struct{ Path, Type string }

// class returns the name of one of sentence-transformers' own classes, which have moved among its packages.
func (m Module) class() string {
	if !strings.HasPrefix(m.Type, "sentence_transformers.") {
		return ""
	}
	return strings.TrimPrefix(path.Ext(m.Type), ".")
}

// Folder returns where the module's files are.
func (m Module) Folder(model fs.FS) (fs.FS, error) {
	dir := path.Clean(m.Path)
	if !fs.ValidPath(dir) {
		return nil, fmt.Errorf("modules.json: the path %q is not inside the folder", m.Path)
	}
	return fs.Sub(model, dir)
}

// Modules returns those of modules.json, or none if the folder lacks that file.
func Modules(folder fs.FS) (modules []Module, err error) {
	reader := files.Reader{FS: folder}
	defer reader.Close()
	if reader.Has("modules.json") {
		err = reader.ReadJSON("modules.json", &modules)
	}
	return modules, err
}

// Plain returns the recipe that only pools.
func Plain(pooling nn.Pooling, width int) *Pipeline {
	return &Pipeline{Poolings: []nn.Pooling{pooling}, pooled: width, Width: width}
}

// Read returns the recipe of a folder with the given modules, whose encoder has the given width.
func Read(folder fs.FS, modules []Module, width int) (*Pipeline, error) {
	if len(modules) < 2 || modules[0].class() != "Transformer" || modules[1].class() != "Pooling" {
		return nil, files.Unsupportedf("modules.json: only a Transformer followed by Pooling is supported, but it has %.200q", modules)
	}
	r := &Pipeline{}
	err := r.readTransformer(folder, modules[0], "feature-extraction", "last_hidden_state", "token_embeddings")
	if err == nil {
		err = within(folder, modules[1], "config.json", func(c *checkpoint.Checkpoint) { r.readPooling(c, width) })
	}
	for i := 2; i < len(modules) && err == nil; i++ {
		err = r.readStep(folder, modules[i])
	}
	if err == nil {
		err = r.readModel(folder, "SentenceTransformer")
	}
	return r, err
}

// IsCrossEncoder reports whether the folder's modules are for [ReadCrossEncoder], and not for [Read].
func IsCrossEncoder(folder fs.FS) (is bool) {
	_ = within(folder, Module{}, ModelConfig, func(c *checkpoint.Checkpoint) { // Read reports any fault
		is = checkpoint.Setting(c.Config, "model_type", "") == crossEncoder
	})
	return is
}

const crossEncoder = "CrossEncoder"

// ReadCrossEncoder returns a recipe that says how texts are read, and which of so many words score them if no head does.
func ReadCrossEncoder(folder fs.FS, modules []Module, words int) (*Pipeline, error) {
	r := &Pipeline{}
	switch {
	case len(modules) == 1 && modules[0].class() == "Transformer":
		return r, cmp.Or(r.readTransformer(folder, modules[0], "sequence-classification", "logits", "scores"), r.readModel(folder, crossEncoder))
	case len(modules) == 2 && modules[0].class() == "Transformer" && modules[1].class() == "LogitScore":
		r.Verdict = &Verdict{Activation: kernels.Sigmoid}
		err := within(folder, modules[1], "config.json", func(c *checkpoint.Checkpoint) {
			c.Require("module_input_name", "causal_logits")
			r.Verdict.Yes, r.Verdict.No = c.Int("true_token_id", -1, 0, words-1), c.Int("false_token_id", -1, -1, words-1)
		})
		return r, cmp.Or(err, r.readTransformer(folder, modules[0], "text-generation", "logits", "causal_logits"), r.readModel(folder, crossEncoder))
	}
	return nil, files.Unsupportedf("modules.json: a CrossEncoder is supported as a Transformer, alone or followed by LogitScore, but it has %.200q", modules)
}

// within calls read with the settings of a module's file. Only config.json must exist.
func within(folder fs.FS, m Module, file string, read func(*checkpoint.Checkpoint)) error {
	sub, err := m.Folder(folder)
	if err != nil || file != "config.json" && !(&files.Reader{FS: sub}).Has(file) {
		return err
	}
	_, err = checkpoint.Load(sub, checkpoint.Options{File: file}, func(c *checkpoint.Checkpoint) bool { read(c); return true })
	if err != nil && m.Path != "" {
		return fmt.Errorf("%q: %w", m.Path, err)
	}
	return err
}

// transformerConfig returns the name of the first module's file, which older versions took from the family.
func transformerConfig(folder fs.FS, m Module) (file string) {
	for _, name := range []string{"bert", "roberta", "distilbert", "xlm-roberta"} {
		if file = "sentence_" + name + "_config.json"; (&files.Reader{FS: folder}).Has(path.Join(m.Path, file)) {
			break
		}
	}
	return file
}

// readTransformer reads the first module, which must do the task, and pass on the model's result as its output.
func (r *Pipeline) readTransformer(folder fs.FS, m Module, task, result, output string) error {
	return within(folder, m, transformerConfig(folder, m), func(c *checkpoint.Checkpoint) {
		r.MaxTokens, r.lowercase = c.Int("max_seq_length", 0, 0, family.MaxSize), checkpoint.Setting(c.Config, "do_lower_case", false)
		c.Require("transformer_task", task)
		c.Require("module_output_name", output)
		c.Require("modality_config.text.method", "forward")
		c.Require("modality_config.text.method_output_name", result)
		for _, key := range []string{"query_length", "document_length", "query_expansion", "tokenizer_name_or_path"} {
			c.Require(key)
		}
		r.readMessages(c, result)
		for _, key := range []string{"model_args", "model_kwargs", "tokenizer_args", "processor_kwargs", "config_args", "config_kwargs"} {
			arguments := checkpoint.Setting[map[string]any](c.Config, key, nil)
			if delete(arguments, "trust_remote_code"); len(arguments) > 0 { // sentence-transformers drops that one too
				c.Require(key)
			}
		}
	})
}

func (r *Pipeline) readMessages(c *checkpoint.Checkpoint, result string) {
	const message, arguments = "modality_config.message", "processing_kwargs"
	given := checkpoint.Setting[map[string]map[string]any](c.Config, arguments, nil)
	variables := given["chat_template"]
	if delete(given, "chat_template"); len(given) > 0 {
		c.Unsupported(arguments, "only chat_template is supported in it")
	}
	for _, key := range []string{"chat_template", "continue_final_message", "max_length", "truncation", "restore_suffix"} {
		c.Require(arguments + ".chat_template." + key)
	}
	if c.Has(message) {
		c.Require(message+".method", "forward")
		c.Require(message+".method_output_name", result)
		r.Messages = &Messages{checkpoint.Setting(c.Config, message+".format", "") == "structured", variables}
	}
}

// ModelConfig is the file with the settings of the whole.
const ModelConfig = "config_sentence_transformers.json"

func (r *Pipeline) readModel(folder fs.FS, modelType string) error {
	return within(folder, Module{}, ModelConfig, func(c *checkpoint.Checkpoint) {
		c.Require("model_type", modelType)
		r.Prompts = checkpoint.Setting[map[string]string](c.Config, "prompts", nil)
		r.DefaultPrompt = checkpoint.Setting(c.Config, "default_prompt_name", "")
		if _, ok := r.Prompts[r.DefaultPrompt]; !ok && !slices.Contains([]string{"", "query", "document"}, r.DefaultPrompt) { // those are empty unless set
			c.Refuse("default_prompt_name", "there is no prompt of that name")
		}
		if r.Verdict != nil {
			r.Verdict.Activation = TorchActivation(c.Config, "activation_fn", r.Verdict.Activation)
		}
		r.Width = min(r.Width, c.Size("truncate_dim", family.MaxSize))
	})
}

// Prompt returns the text of a prompt, or of the default one if name is empty.
func (r *Pipeline) Prompt(name string) (string, error) {
	switch text, ok := r.Prompts[name]; {
	case name == "":
		return r.Prompts[r.DefaultPrompt], nil
	case cmp.Or(slices.Collect(maps.Values(r.Prompts))...) == "": // sentence-transformers saves two empty ones with any model
		return "", fmt.Errorf("there is no prompt %.40q; the model has none, so write any that it needs into the texts", name)
	case !ok:
		return "", fmt.Errorf("there is no prompt %.40q; the model has %q", name, slices.Sorted(maps.Keys(r.Prompts)))
	default:
		return text, nil
	}
}

// poolings has each mode's name and older flag, in the order in which those flags' results are joined.
var poolings = []struct {
	name, flag string
	pooling    nn.Pooling
}{
	{"cls", "cls_token", nn.First}, {"max", "max_tokens", nn.Max}, {"mean", "mean_tokens", nn.Mean},
	{"mean_sqrt_len_tokens", "mean_sqrt_len_tokens", nn.SumOverRoot},
	{"weightedmean", "weightedmean_tokens", nn.WeightedMean}, {"lasttoken", "lasttoken", nn.Last},
}

func (r *Pipeline) readPooling(c *checkpoint.Checkpoint, width int) {
	const key = "pooling_mode"
	var names []string
	if name, isOne := checkpoint.Setting[any](c.Config, key, nil).(string); isOne {
		names = []string{name}
	} else {
		names = checkpoint.Setting[[]string](c.Config, key, nil)
	}
	byName := map[string]nn.Pooling{}
	for _, mode := range poolings {
		if byName[mode.name] = mode.pooling; !c.Has(key) && checkpoint.Setting(c.Config, key+"_"+mode.flag, false) {
			names = append(names, mode.name)
		}
	}
	if len(names) == 0 {
		names = []string{"mean"}
	}
	for _, name := range names {
		pooling, ok := byName[name]
		if r.Poolings = append(r.Poolings, pooling); !ok || len(r.Poolings) > len(poolings) {
			c.Unsupported(key, "only %q are supported, each once", slices.Sorted(maps.Keys(byName)))
		}
	}
	r.skipPrompt = !checkpoint.Setting(c.Config, "include_prompt", true)
	r.pooled = len(r.Poolings) * width
	r.Width = r.pooled
}
