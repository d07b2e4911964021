package family

import (
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/rope"
)

func init() {
	register("smollm3", family{kind: Decoder, read: smolLM3, training: Training{Class: "SmolLM3ForCausalLM", PadID: 128004, dropouts: llamaDropouts}})
}

// smolLM3 is Llama with no positions in some layers, as in RNoPE.
func smolLM3(c *checkpoint.Checkpoint) *Model {
	defaults := sizes{words: 128256, width: 2048, inner: 11008, layers: 36, heads: 16, positions: 32768}
	f := likeLlama(c, llamaDefaults{sizes: defaults, kvHeads: 4, tied: true})
	f.readRope(c, 2_000_000, rope.Half)
	f.readAttentionBias(c)
	f.mlpBias = flag(c, "mlp_bias", false)

	// Despite its name, the list has a 1 for each layer that rotates.
	listed, period := checkpoint.Setting[[]int](c.Config, "no_rope_layers", nil), c.Size("no_rope_layer_interval", 4)
	if listed != nil && len(listed) < f.layers {
		c.Refuse("no_rope_layers", "must list the %d layers of num_hidden_layers", f.layers)
	}
	rotates := func(i int) bool { return listed == nil && (i+1)%period != 0 || i < len(listed) && listed[i] != 0 }
	size, used := window(c, 0), flag(c, "use_sliding_window", false)
	windows := f.windows(c, size, func(i int) bool { return used && size > 0 && !rotates(i) })
	return f.read(c, func(i int, in checkpoint.Scope) nn.Block {
		a := f.attention(in, windows[i])
		if !rotates(i) {
			a.Rope = nil
		}
		return nn.Block{a, f.feedForward(in)}
	})
}
