// Package family turns a checkpoint into a description of its layers. Each model_type has a file,
// which reads the settings that transformers reads, with its defaults, and names the tensors.
package family

import (
	"fmt"
	"maps"
	"slices"

	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/decoder"
	"github.com/heed/heed/models/internal/encoder"
	"github.com/heed/heed/models/internal/files"
)

// A Model has an encoder, a decoder, or both.
type Model struct {
	Encoder *encoder.Encoder
	Decoder *decoder.Decoder
	Labels  []string // of the encoder's classifier
}

var (
	encoders = map[string]func(*checkpoint.Checkpoint) Model{
		"bert": bert, "distilbert": distilBERT, "modernbert": modernBERT, "mpnet": mpNet, "ponet": poNet,
		"roberta": roBERTa, "xlm-roberta": xlmRoBERTa,
	}
	decoders = map[string]func(*checkpoint.Checkpoint) *decoder.Decoder{
		"cohere": cohere, "cohere2": cohere2, "gemma3_text": gemma3, "gpt2": gpt2, "llama": llama, "mistral": mistral,
		"qwen2": qwen2, "qwen3": qwen3, "smollm3": smolLM3,
	}
)

// The model types that are neither an encoder nor a decoder alone.
const (
	Marian        = "marian"
	TransformerXL = "transformer-xl" // which its own package describes
)

// Decoders returns the model types that are a decoder alone.
func Decoders() []string { return slices.Sorted(maps.Keys(decoders)) }

// Type returns the checkpoint's model_type, which must be one that heed runs.
func Type(c *checkpoint.Checkpoint) string {
	name := checkpoint.Setting(c.Config, "model_type", "")
	known := slices.Concat(slices.Sorted(maps.Keys(encoders)), Decoders(), []string{Marian, TransformerXL})
	if name == "" {
		c.Refuse("model_type", "must name the kind of model")
	} else if !slices.Contains(known, name) {
		c.Check(files.Unsupportedf("model_type %.80q is not supported; heed runs %q", name, known))
	}
	return name
}

// Read describes a checkpoint of any type but TransformerXL. After a fault, the result is of no use.
func Read(c *checkpoint.Checkpoint) Model {
	name := Type(c)
	c.Require("per_layer_config")
	c.Require("add_cross_attention", false)
	switch {
	case c.Failed():
		return Model{}
	case name == Marian:
		c.Require("is_causal")
		return marian(c)
	case encoders[name] != nil:
		c.Require("is_causal", false)
		c.Require("is_decoder", false)
		return encoders[name](c)
	}
	if c.Require("is_causal", true); c.IsNull("is_causal") {
		c.Unsupported("is_causal", "transformers takes null for false, and only true is supported")
	}
	c.Require("attention_chunk_size")
	d := decoders[name](c)
	d.Rules = readRules(c)
	return Model{Decoder: d}
}

// Load is for the packages that run only some model types: it reads a folder with one of them.
func Load[M any](dir string, types []string, read func(*checkpoint.Checkpoint) M) (model M, err error) {
	folder, err := files.Dir(dir)
	if err == nil {
		model, err = checkpoint.Load(folder, checkpoint.Options{}, func(c *checkpoint.Checkpoint) (none M) {
			if name := Type(c); !slices.Contains(types, name) {
				c.Check(files.Unsupportedf("model_type is %q, but this package runs only %q; package models loads every type", name, types))
			}
			if c.Failed() {
				return none
			}
			return read(c)
		})
	}
	if err != nil {
		err = fmt.Errorf("model %q: %w", dir, err)
	}
	return model, err
}
