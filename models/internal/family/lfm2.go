package family

import (
	"slices"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/gguf"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/rope"
)

func init() {
	register("lfm2", family{kind: Decoder, read: lfm2})
	gguf.Register("lfm2", gguf.Architecture{ModelType: "lfm2", Class: "Lfm2ForCausalLM", Start: lfm2File, Names: gguf.LikeLlama(map[string]string{
		"token_embd_norm": "embedding_norm", ".attn_norm": "operator_norm", ".ffn_norm": "ffn_norm",
		".attn_output": "self_attn.out_proj", ".attn_q_norm": "self_attn.q_layernorm", ".attn_k_norm": "self_attn.k_layernorm",
		".shortconv.conv": "conv.conv", ".shortconv.in_proj": "conv.in_proj", ".shortconv.out_proj": "conv.out_proj",
		".ffn_gate": "feed_forward.w1", ".ffn_up": "feed_forward.w3", ".ffn_down": "feed_forward.w2",
	})})
}

const convLayer = "conv"

// lfm2 has a short convolution in the place of attention in most layers.
func lfm2(c *checkpoint.Checkpoint) *Model {
	f := likeLlama(c, llamaDefaults{sizes: sizes{words: 65536, width: 2560, inner: 12288, layers: 32, heads: 32, positions: 128000}, kvHeads: 8, tied: true})
	f.tied, f.inner, f.finalNorm = flag(c, "tie_embedding", f.tied), lfm2Inner(c, f.inner), "embedding_norm"
	f.readRope(c, 1_000_000, rope.Half)
	epsilon := c.Positive("norm_eps", 1e-5)
	f.norm = func(s checkpoint.Scope, name string, width int) nn.Norm {
		return nn.LoadRMSNorm(s, name, width, epsilon)
	}
	taps, bias, full := c.Int("conv_L_cache", 3, 1, nn.MaxTaps), flag(c, "conv_bias", false), checkpoint.Setting[[]int](c.Config, "full_attn_idxs", nil)
	convolves := layersOfType(c, convLayer, f.layers, func(i int) bool { return full != nil && !slices.Contains(full, i) })
	return f.read(c, func(i int, in checkpoint.Scope) nn.Block {
		norms := nn.Norms{Before: f.norm(in, "operator_norm", f.width)}
		mlp := &nn.FeedForward{
			Up: nn.LoadFused(in.In("feed_forward"), f.width, nn.NoBias, nn.Parts(f.inner, "w1", "w3")...), Gate: kernels.SiLU,
			Down: nn.LoadLinear(in, "feed_forward.w2", f.width, f.inner, nn.NoBias), Norms: nn.Norms{Before: f.norm(in, "ffn_norm", f.width)},
		}
		if convolves[i] {
			return nn.Block{&nn.ShortConv{
				Input: nn.LoadLinear(in, "conv.in_proj", 3*f.width, f.width, bias), Output: nn.LoadLinear(in, "conv.out_proj", f.width, f.width, bias),
				Conv: nn.LoadCausalConv(in, "conv.conv", f.width, taps, bias), Norms: norms,
			}, mlp}
		}
		in = in.In("self_attn")
		return nn.Block{&nn.Attention{
			Heads: f.heads, KVHeads: f.kvHeads, HeadSize: f.headSize, Rope: f.rope, Causal: true, Norms: norms,
			QKV: nn.LoadFused(in, f.width, nn.NoBias, f.qkv...), Output: nn.LoadLinear(in, "out_proj", f.width, f.heads*f.headSize, nn.NoBias),
			QueryNorm: perHead(f.norm(in, "q_layernorm", f.headSize), f.heads), KeyNorm: perHead(f.norm(in, "k_layernorm", f.headSize), f.kvHeads),
		}, mlp}
	})
}

func perHead(n nn.Norm, heads int) nn.Norm {
	n.Heads = heads
	return n
}

// lfm2Inner returns the width of the feed-forward layers, for which the setting may be only a start.
func lfm2Inner(c *checkpoint.Checkpoint, inner int) int {
	const multiplier = "block_ffn_dim_multiplier"
	if inner = c.Size("block_ff_dim", inner); !flag(c, "block_auto_adjust_ff_dim", true) {
		return inner
	}
	if inner = 2 * inner / 3; c.IsNull(multiplier) {
		return inner
	}
	unit := c.Size("block_multiple_of", 256)
	return (int(min(c.Positive(multiplier, 1)*float64(inner), MaxSize)) + unit - 1) / unit * unit
}

func lfm2File(t *gguf.Translation) {
	const key = "attention.head_count_kv"
	heads, full := t.Integers(key), []int{}
	for i, count := range heads {
		if count > 0 {
			full = append(full, i)
		}
	}
	t.Set(key, max(slices.Max(heads), 1))
	t.Config["full_attn_idxs"], t.Config["block_auto_adjust_ff_dim"] = full, false
	t.Copy(t.Config, "conv_L_cache", "shortconv.l_cache")
	t.Copy(t.Config, "norm_eps", "attention.layer_norm_rms_epsilon")
	t.Unsqueeze(".shortconv.conv.weight", 2)
}
