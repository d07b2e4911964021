package family

import (
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/decoder"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/rope"
)

// A llamaLike is Llama's decoder, with what a family changes in it.
type llamaLike struct {
	sizes
	kvHeads, headSize            int
	qkvBias, outputBias, mlpBias bool
	tied                         bool
	gate                         kernels.Activation
	norm                         normReader
	rope                         *rope.Table
	maxTokens                    int
}

// llamaDefaults are a family's values for the settings that a file may leave out.
type llamaDefaults struct {
	sizes
	kvHeads, headSize int // 0 where they follow from the heads
	tied              bool
}

func likeLlama(c *checkpoint.Checkpoint, d llamaDefaults) *llamaLike {
	f := &llamaLike{sizes: d.read(c, usualKeys), tied: flag(c, "tie_word_embeddings", d.tied)}
	if d.kvHeads == 0 || c.IsNull("num_key_value_heads") {
		d.kvHeads = f.heads
	}
	if f.kvHeads = c.Size("num_key_value_heads", d.kvHeads); f.heads%f.kvHeads != 0 {
		c.Refuse("num_key_value_heads", "must divide the %d of num_attention_heads", f.heads)
	}
	if d.headSize == 0 {
		d.headSize = f.width / f.heads
	}
	f.headSize = c.Int("head_dim", d.headSize, 2, MaxHeadSize)
	f.gate = nn.LoadActivation(c.Config, "hidden_act", "silu")
	epsilon := c.Positive("rms_norm_eps", 1e-6)
	f.norm = func(s checkpoint.Scope, name string, width int) nn.Norm {
		return nn.LoadRMSNorm(s, name, width, epsilon)
	}
	return f
}

func (f *llamaLike) readRope(c *checkpoint.Checkpoint, theta float64, layout rope.Layout) {
	f.rope, f.maxTokens = flatRope(c, theta).table(rope.Config{Dim: f.headSize, Layout: layout}, f.positions)
}

func (f *llamaLike) readAttentionBias(c *checkpoint.Checkpoint) {
	f.qkvBias = flag(c, "attention_bias", false)
	f.outputBias = f.qkvBias
}

// read returns the decoder. Each block has the norm before its attention, and finish adds the rest.
func (f *llamaLike) read(c *checkpoint.Checkpoint, finish func(i int, b *nn.Block, in checkpoint.Scope)) *decoder.Decoder {
	root := c.Root("model")
	root.Ignore("*rotary_emb.inv_freq")
	d := &decoder.Decoder{Stack: nn.Stack{Blocks: make([]nn.Block, f.layers), MaxTokens: f.maxTokens}}
	readWordsAndHead(d, root, "embed_tokens.weight", f.sizes, f.tied)
	projections := append(nn.Parts(f.heads*f.headSize, "q_proj"), nn.Parts(f.kvHeads*f.headSize, "k_proj", "v_proj")...)
	for i := range d.Blocks {
		b, in := &d.Blocks[i], root.In("layers.%d", i)
		b.Attention = nn.Attention{
			Heads: f.heads, KVHeads: f.kvHeads, HeadSize: f.headSize, Rope: f.rope,
			Norms:       nn.Norms{Before: f.norm(in, "input_layernorm", f.width)},
			Projections: nn.LoadFused(in.In("self_attn"), f.width, f.qkvBias, projections...),
			Output:      nn.LoadLinear(in, "self_attn.o_proj", f.width, f.heads*f.headSize, f.outputBias),
		}
		b.FeedForward = nn.FeedForward{
			Up: nn.LoadFused(in.In("mlp"), f.width, f.mlpBias, nn.Parts(f.inner, "gate_proj", "up_proj")...), Gate: f.gate,
			Down: nn.LoadLinear(in, "mlp.down_proj", f.width, f.inner, f.mlpBias),
		}
		finish(i, b, in)
	}
	d.FinalNorm = f.norm(root, "norm", f.width)
	return d
}

// readWordsAndHead reads a decoder's embeddings, and its output layer if there is one.
func readWordsAndHead(d *decoder.Decoder, root checkpoint.Scope, words string, s sizes, tied bool) {
	const head = "lm_head.weight"
	if tied {
		d.Words = embeddings(root, root.Tie(words, head), s.words, s.width)
		d.Head.Output = nn.Tied(d.Words)
	} else if d.Words = embeddings(root, words, s.words, s.width); root.Contains(head) {
		d.Head.Output = nn.Tied(embeddings(root, head, s.words, s.width))
	}
}

// secondNorm gives a block the norm before its feed-forward layer.
func (f *llamaLike) secondNorm(b *nn.Block, in checkpoint.Scope) {
	b.FeedForward.Before = f.norm(in, "post_attention_layernorm", f.width)
}

// sharedQKNorm gives a block norms of its queries and keys, whose weights the heads share.
func (f *llamaLike) sharedQKNorm(b *nn.Block, in checkpoint.Scope) {
	a := &b.Attention
	a.QueryNorm, a.KeyNorm = f.norm(in, "self_attn.q_norm", f.headSize), f.norm(in, "self_attn.k_norm", f.headSize)
	a.QueryNorm.Heads, a.KeyNorm.Heads = f.heads, f.kvHeads
}

// windows returns each layer's window, or 0. Where layer_types is not set, rule says which have one.
func (f *llamaLike) windows(c *checkpoint.Checkpoint, size int, rule func(layer int) bool) []int {
	windows := make([]int, f.layers)
	for i, sliding := range slidingLayers(c, f.layers, rule) {
		if sliding && size == 0 {
			c.Refuse("sliding_window", "layer %d is a %s layer, and needs one in use", i, slidingLayer)
		} else if sliding {
			windows[i] = size
		}
	}
	return windows
}

func llama(c *checkpoint.Checkpoint) *decoder.Decoder {
	f := likeLlama(c, llamaDefaults{sizes: sizes{words: 32000, width: 4096, inner: 11008, layers: 32, heads: 32, positions: 2048}})
	c.Require("sliding_window") // in transformers, Llama's cache would obey it, but not its mask
	f.windows(c, 0, func(int) bool { return false })
	f.readRope(c, 10_000, rope.Half)
	f.readAttentionBias(c)
	f.mlpBias = flag(c, "mlp_bias", false)
	return f.read(c, func(_ int, b *nn.Block, in checkpoint.Scope) { f.secondNorm(b, in) })
}
