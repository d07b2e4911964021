package family

import (
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/rope"
)

func init() {
	register("qwen2", family{kind: Decoder, read: qwen2, training: Training{Class: "Qwen2ForCausalLM", PadID: NoPad, dropouts: llamaDropouts}})
	register("qwen3", family{kind: Decoder, read: qwen3, training: Training{Class: "Qwen3ForCausalLM", PadID: NoPad, dropouts: llamaDropouts}})
}

// qwen2 is Llama with biases on its queries, keys and values.
func qwen2(c *checkpoint.Checkpoint) *Model {
	f, windows := likeQwen(c, 0)
	f.qkvBias = true
	return f.readPlain(c, windows)
}

// qwen3 is Llama with QK-Norm.
func qwen3(c *checkpoint.Checkpoint) *Model {
	f, windows := likeQwen(c, 128)
	f.readAttentionBias(c)
	return f.read(c, func(i int, in checkpoint.Scope) nn.Block {
		a, mlp := f.attention(in, windows[i]), f.feedForward(in)
		f.sharedQKNorm(a, in)
		return nn.Block{a, mlp}
	})
}

// likeQwen also returns the windows, which the later layers may have.
func likeQwen(c *checkpoint.Checkpoint, headSize int) (*llamaLike, []int) {
	defaults := sizes{words: 151936, width: 4096, inner: 22016, layers: 32, heads: 32, positions: 32768}
	f := likeLlama(c, llamaDefaults{sizes: defaults, kvHeads: 32, headSize: headSize})
	f.readRope(c, 10_000, rope.Half)
	size, first := 0, checkpoint.Setting(c.Config, "max_window_layers", 28)
	if flag(c, "use_sliding_window", false) {
		size = window(c, 4096)
	}
	return f, f.windows(c, size, func(i int) bool { return size > 0 && i >= first })
}
