package family

import (
	"cmp"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/rope"
)

func init() {
	register("llama", family{kind: Decoder, read: llama, training: Training{Class: "LlamaForCausalLM", PadID: NoPad, dropouts: llamaDropouts}})
}

var llamaDropouts = [nn.Sites]rate{nn.AtWeights: key(0, "attention_dropout")}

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
	qkv, gateUp                  []checkpoint.Part
	finalNorm                    string // if it is not called norm
	wordScale                    float32
	head                         nn.LinearHead // but for its weights
}

// llamaDefaults are a family's values for the settings that a file may leave out.
type llamaDefaults struct {
	sizes
	kvHeads, headSize int // 0 where they follow from the heads
	tied              bool
	epsilon           float64 // 0 for 1e-6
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
	f.qkv = append(nn.Parts(f.heads*f.headSize, "q_proj"), nn.Parts(f.kvHeads*f.headSize, "k_proj", "v_proj")...)
	f.gateUp = nn.Parts(f.inner, "gate_proj", "up_proj")
	f.gate = nn.LoadActivation(c.Config, "hidden_act", "silu")
	epsilon := c.Positive("rms_norm_eps", cmp.Or(d.epsilon, 1e-6))
	f.norm = func(s checkpoint.Scope, name string, width int) nn.Norm {
		return nn.LoadRMSNorm(s, name, width, epsilon)
	}
	return f
}

// addOneToNorms is for a family that stores each norm's weights less 1.
func (f *llamaLike) addOneToNorms() {
	stored := f.norm
	f.norm = func(s checkpoint.Scope, name string, width int) nn.Norm {
		n := stored(s, name, width)
		n.Weight = s.PlusOne(n.Weight)
		return n
	}
}

func (f *llamaLike) readRope(c *checkpoint.Checkpoint, theta float64, layout rope.Layout) {
	f.rope, f.maxTokens = flatRope(c, theta).table(rope.Config{Dim: f.headSize, Layout: layout}, f.positions)
}

func (f *llamaLike) readAttentionBias(c *checkpoint.Checkpoint) {
	f.qkvBias = flag(c, "attention_bias", false)
	f.outputBias = f.qkvBias
}

// read returns the decoder, whose blocks the family assembles.
func (f *llamaLike) read(c *checkpoint.Checkpoint, block func(i int, in checkpoint.Scope) nn.Block) *Model {
	root := c.Root("model")
	root.Ignore("*rotary_emb.inv_freq")
	m := newModel(&nn.Embeddings{Scale: f.wordScale}, f.layers, f.maxTokens)
	readWordsAndHead(m, root, "embed_tokens.weight", f.sizes, f.tied, f.head)
	for i := range m.Blocks {
		m.Blocks[i] = block(i, root.In("layers.%d", i))
	}
	m.FinalNorm, m.Rules = f.norm(root, cmp.Or(f.finalNorm, "norm"), f.width), readRules(c)
	return m
}

// readWordsAndHead reads a decoder's embeddings, and completes its head if it has an output layer.
func readWordsAndHead(m *Model, root checkpoint.Scope, words string, s sizes, tied bool, head nn.LinearHead) {
	const output = "lm_head.weight"
	if tied {
		words = root.Tie(words, output)
	}
	m.Embeddings().Words = embeddings(root, words, s.words, s.width)
	switch {
	case tied:
		head.Output = nn.Tied(m.Embeddings().Words)
	case root.Contains(output):
		head.Output = nn.Tied(embeddings(root, output, s.words, s.width))
	default:
		return
	}
	m.Heads[nn.NextToken] = &head
}

// attention reads a layer's, with the norm before it.
func (f *llamaLike) attention(in checkpoint.Scope, window int) *nn.Attention {
	return &nn.Attention{
		Heads: f.heads, KVHeads: f.kvHeads, HeadSize: f.headSize, Rope: f.rope, Causal: true, Window: window,
		Norms:  nn.Norms{Before: f.norm(in, "input_layernorm", f.width)},
		QKV:    nn.LoadFused(in.In("self_attn"), f.width, f.qkvBias, f.qkv...),
		Output: nn.LoadLinear(in, "self_attn.o_proj", f.width, f.heads*f.headSize, f.outputBias),
	}
}

// mlp reads a feed-forward layer without norms.
func (f *llamaLike) mlp(in checkpoint.Scope) *nn.FeedForward {
	return &nn.FeedForward{
		Up: nn.LoadFused(in.In("mlp"), f.width, f.mlpBias, f.gateUp...), Gate: f.gate,
		Down: nn.LoadLinear(in, "mlp.down_proj", f.width, f.inner, f.mlpBias),
	}
}

// feedForward is mlp with the norm before it.
func (f *llamaLike) feedForward(in checkpoint.Scope) *nn.FeedForward {
	mlp := f.mlp(in)
	mlp.Before = f.norm(in, "post_attention_layernorm", f.width)
	return mlp
}

// readPlain reads a decoder of Llama's own blocks, with each layer's window.
func (f *llamaLike) readPlain(c *checkpoint.Checkpoint, windows []int) *Model {
	return f.read(c, func(i int, in checkpoint.Scope) nn.Block {
		return nn.Block{f.attention(in, windows[i]), f.feedForward(in)}
	})
}

// sharedQKNorm gives attention norms of its queries and keys, whose weights the heads share.
func (f *llamaLike) sharedQKNorm(a *nn.Attention, in checkpoint.Scope) {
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

func llama(c *checkpoint.Checkpoint) *Model {
	f := likeLlama(c, llamaDefaults{sizes: sizes{words: 32000, width: 4096, inner: 11008, layers: 32, heads: 32, positions: 2048}})
	c.Require("sliding_window") // in transformers, Llama's cache would obey it, but not its mask
	windows := f.windows(c, 0, func(int) bool { return false })
	f.readRope(c, 10_000, rope.Half)
	f.readAttentionBias(c)
	f.mlpBias = flag(c, "mlp_bias", false)
	return f.readPlain(c, windows)
}
