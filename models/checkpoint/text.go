package checkpoint

import (
	"maps"
	"slices"
	"strings"

	"github.com/heed/heed/models/internal/files"
)

// TextModel presents a checkpoint that also has towers for images or sound as its text model alone.
// The settings become those of text_config, if there is one, and the tensors those of language_model.
// Call it before [Checkpoint.Root].
func (c *Checkpoint) TextModel() {
	c.textOnly = true
	inner := Setting[settings](c.Config, "text_config", nil)
	if inner == nil {
		return
	}
	for _, key := range []string{"tie_word_embeddings", "eos_token_id", "quantization_config", "transformers_weights"} {
		if c.Has(key) {
			inner[key] = c.values[key]
		}
	}
	c.values = inner
}

func (c *Checkpoint) keepTextModel() {
	const text = "language_model."
	names := slices.Sorted(maps.Keys(c.tensors))
	if !slices.ContainsFunc(names, func(name string) bool { return strings.Contains(name, text) }) {
		return
	}
	kept := files.Tensors{}
	for _, name := range names {
		if short := strings.Replace(name, text, "", 1); kept[short] != nil {
			c.failf("tensors %q and %q are both the text model's %s", kept[short].Name, name, short)
		} else if short != name || strings.HasPrefix(name, "lm_head.") {
			kept[short] = c.tensors[name]
		}
	}
	c.tensors = kept
}
