package family

import (
	"slices"

	"github.com/heed/heed/models/checkpoint"
)

// Limits on a configuration, far above those of any published model.
const (
	MaxSize     = 1 << 24 // a width, a vocabulary, a number of positions
	MaxLayers   = 1 << 10
	MaxHeads    = 1 << 12
	MaxHeadSize = 1 << 16
)

// sizes are those that every family has. A family starts from its defaults.
type sizes struct {
	words, width, inner, layers, heads, positions int
	wordWidth                                     int // an encoder's, or 0 for its width
}

// keys are the names of the settings for them.
type keys struct{ width, inner, layers, heads, positions string }

var usualKeys = keys{"hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "max_position_embeddings"}

// read replaces the defaults with the settings.
func (s sizes) read(c *checkpoint.Checkpoint, k keys) sizes {
	return sizes{
		words: c.Size("vocab_size", s.words), width: c.Size(k.width, s.width), inner: c.Size(k.inner, s.inner),
		layers: c.Int(k.layers, s.layers, 1, MaxLayers), heads: c.Int(k.heads, s.heads, 1, MaxHeads),
		positions: c.Size(k.positions, s.positions),
	}
}

// aliased returns k with the usual name of each setting that the configuration also has under that
// name, as transformers then prefers it.
func (k keys) aliased(c *checkpoint.Checkpoint) keys {
	either := func(own, usual string) string {
		if c.Has(usual) {
			return usual
		}
		return own
	}
	u := usualKeys
	return keys{either(k.width, u.width), k.inner, either(k.layers, u.layers), either(k.heads, u.heads), either(k.positions, u.positions)}
}

// headSize returns the width's share for each head, of which key gives the number.
func (s sizes) headSize(c *checkpoint.Checkpoint, key string) int {
	if s.width%s.heads != 0 {
		c.Refuse(key, "must divide %d", s.width)
	}
	return s.width / s.heads
}

func flag(c *checkpoint.Checkpoint, key string, fallback bool) bool {
	return checkpoint.Setting(c.Config, key, fallback)
}

// The two values of layer_types, which are also keys of rope_parameters in some families.
const fullLayer, slidingLayer = "full_attention", "sliding_attention"

// slidingLayers reads which layers have a window. Without layer_types, the family's rule says.
func slidingLayers(c *checkpoint.Checkpoint, layers int, rule func(layer int) bool) []bool {
	return layersOfType(c, slidingLayer, layers, rule)
}

// layersOfType reads which layers have a family's other type than full attention.
func layersOfType(c *checkpoint.Checkpoint, other string, layers int, rule func(layer int) bool) []bool {
	found, types := make([]bool, layers), checkpoint.Setting[[]string](c.Config, "layer_types", nil)
	if types != nil && len(types) != layers {
		c.Refuse("layer_types", "must list the %d layers of num_hidden_layers", layers)
	}
	if i := slices.IndexFunc(types, func(name string) bool { return name != other && name != fullLayer }); i >= 0 {
		c.Unsupported("layer_types", "%.40q is neither %s nor %s", types[i], other, fullLayer)
	}
	for i := 0; i < layers && !c.Failed(); i++ {
		found[i] = types == nil && rule(i) || types != nil && types[i] == other
	}
	return found
}

// window reads sliding_window, which is 0 if null.
func window(c *checkpoint.Checkpoint, fallback int) int {
	if c.IsNull("sliding_window") || fallback == 0 && !c.Has("sliding_window") {
		return 0
	}
	return c.Size("sliding_window", fallback)
}
