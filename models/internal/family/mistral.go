package family

import (
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/rope"
)

func init() {
	register("mistral", family{kind: Decoder, read: mistral, training: Training{Class: "MistralForCausalLM", PadID: NoPad, dropouts: llamaDropouts}})
}

// mistral is Llama with a window.
func mistral(c *checkpoint.Checkpoint) *Model {
	f := likeLlama(c, llamaDefaults{sizes: sizes{words: 32000, width: 4096, inner: 14336, layers: 32, heads: 32, positions: 131072}, kvHeads: 8})
	f.readRope(c, 10_000, rope.Half)
	size := window(c, 4096)
	windows := f.windows(c, size, func(int) bool { return size > 0 })
	return f.readPlain(c, windows)
}
