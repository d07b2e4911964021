package family

import (
	"cmp"
	"math"
	"slices"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/gguf"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/tensor"
)

func init() {
	register("qwen3_5_text", family{kind: Decoder, read: qwen35})
	register("qwen3_5", withTowers("qwen3_5_text", qwen35Placeholders))
	gguf.Register("qwen35", gguf.Architecture{ModelType: "qwen3_5_text", Class: "Qwen3_5ForCausalLM", Names: gguf.LikeLlama(qwen35Names), Start: qwen35File, Positions: qwen35Positions})
}

const linearLayer = "linear_attention"

var (
	qwen35Placeholders = map[string]int{"image_token_id": 248056, "video_token_id": 248057}
	qwen35Names        = map[string]string{
		".post_attention_norm": "post_attention_layernorm", ".attn_qkv": "linear_attn.in_proj_qkv", ".attn_gate": "linear_attn.in_proj_z",
		".ssm_beta": "linear_attn.in_proj_b", ".ssm_alpha": "linear_attn.in_proj_a", ".ssm_conv1d": "linear_attn.conv1d",
		".ssm_a": "linear_attn." + tiledRates, ".ssm_dt.bias": "linear_attn.dt_bias", ".ssm_norm": "linear_attn.norm", ".ssm_out": "linear_attn.out_proj",
	}
)

// tiledRates is what a GGUF file has for A_log: −exp of it. Such a file also has its value heads in
// another order, which cannot be undone in out_proj's blocks.
const tiledRates = "tiled_rates"

func qwen35(c *checkpoint.Checkpoint) *Model {
	f := likeQwen35(c, sizes{words: 248320, width: 4096, inner: 12288, layers: 32, heads: 16, positions: 32768}, 4)
	return f.readHybrid(c, func(in checkpoint.Scope) nn.Part { return f.feedForward(in) })
}

func likeQwen35(c *checkpoint.Checkpoint, defaults sizes, kvHeads int) *llamaLike {
	c.TextModel()
	f := likeLlama(c, llamaDefaults{sizes: defaults, kvHeads: kvHeads, headSize: 256})
	f.readAttentionBias(c)
	f.addOneToNorms()
	r := flatRope(c, 10_000) // mrope_section changes nothing for text, whose three positions are equal
	f.rope, f.maxTokens = r.table(r.partial(f.headSize, 0.25), f.positions)
	return f
}

// readHybrid reads Qwen3.5's layers, which have the gated delta rule or else attention with an output gate.
func (f *llamaLike) readHybrid(c *checkpoint.Checkpoint, feedForward func(in checkpoint.Scope) nn.Part) *Model {
	period := c.Size("full_attention_interval", 4)
	linear := layersOfType(c, linearLayer, f.layers, func(i int) bool { return (i+1)%period != 0 })
	return f.read(c, func(i int, in checkpoint.Scope) nn.Block {
		norms := nn.Norms{Before: f.norm(in, "input_layernorm", f.width)}
		if linear[i] {
			return nn.Block{f.deltaNet(c, in.In("linear_attn"), norms), feedForward(in)}
		}
		return nn.Block{f.gatedAttention(in, norms), feedForward(in)}
	})
}

func (f *llamaLike) gatedAttention(in checkpoint.Scope, norms nn.Norms) *nn.Attention {
	own, width := in.In("self_attn"), f.heads*f.headSize
	q := nn.LoadAlternating(own, "q_proj", 2*width, f.width, f.headSize)
	if f.qkvBias {
		q.Bias = alternating(own.Floats("q_proj.bias", 2*width), f.headSize)
	}
	qkv := q.Beside(nn.LoadFused(own, f.width, f.qkvBias, f.qkv[1:]...))
	a := &nn.Attention{
		Heads: f.heads, KVHeads: f.kvHeads, HeadSize: f.headSize, Rope: f.rope, Causal: true, Gated: true, Norms: norms,
		QKV: qkv, Output: nn.LoadLinear(own, "o_proj", f.width, width, f.outputBias),
	}
	f.sharedQKNorm(a, in)
	return a
}

func (f *llamaLike) deltaNet(c *checkpoint.Checkpoint, in checkpoint.Scope, norms nn.Norms) *nn.DeltaNet {
	const maxSize, unitEpsilon = 1 << 10, 1e-6
	d := &nn.DeltaNet{
		KeyHeads: c.Int("linear_num_key_heads", 16, 1, maxSize), ValueHeads: c.Int("linear_num_value_heads", 32, 1, maxSize),
		KeySize: c.Int("linear_key_head_dim", 128, 1, maxSize), ValueSize: c.Int("linear_value_head_dim", 128, 1, maxSize),
		Tiled: in.Contains(tiledRates), Norms: norms,
	}
	if d.ValueHeads%d.KeyHeads != 0 {
		c.Refuse("linear_num_key_heads", "must divide the %d of linear_num_value_heads", d.ValueHeads)
	}
	values := d.ValueHeads * d.ValueSize
	channels := 2*d.KeyHeads*d.KeySize + values
	input := nn.LoadFused(in, f.width, nn.NoBias, checkpoint.Part{Name: "in_proj_qkv", Rows: channels}, checkpoint.Part{Name: "in_proj_z", Rows: values})
	input = input.Beside(nn.LoadFused(unquantized(in), f.width, nn.NoBias, nn.Parts(d.ValueHeads, "in_proj_b", "in_proj_a")...))
	d.Input, d.Output = input, nn.LoadLinear(in, "out_proj", f.width, values, nn.NoBias)
	d.Conv = nn.LoadCausalConv(in, "conv1d", channels, c.Int("linear_conv_kernel_dim", 4, 1, nn.MaxTaps), nn.NoBias)
	d.Conv.Activation, d.StepBias = f.gate, in.Floats("dt_bias", d.ValueHeads)
	if d.Tiled {
		d.Rate = in.Floats(tiledRates, d.ValueHeads)
	} else {
		d.Rate = in.Floats("A_log", d.ValueHeads)
		rates := tensor.RowMajor(d.Rate, 1, len(d.Rate))
		c.Check(cmp.Or(kernels.Activate(rates, rates, kernels.Exp, kernels.Options{}), kernels.Scale(rates, rates, -1, kernels.Options{})))
	}
	size := float64(d.KeySize)
	d.UnitNorm = nn.Norm{Weight: slices.Repeat([]float32{float32(1 / math.Sqrt(size))}, d.KeySize), Epsilon: float32(unitEpsilon / size), RMS: true, Heads: 2 * d.KeyHeads}
	d.OutputNorm = perHead(nn.LoadRMSNorm(in, "norm", d.ValueSize, c.Positive("rms_norm_eps", 1e-6)), d.ValueHeads)
	return d
}

func qwen35File(t *gguf.Translation) {
	c, layers, heads, values := t.Config, t.DropDraftLayers(), t.Integer("ssm.time_step_rank", 0), t.Integer("ssm.inner_size", 0)
	c["linear_num_value_heads"], c["linear_value_head_dim"] = heads, values/max(heads, 1)
	t.Copy(c, "linear_num_key_heads", "ssm.group_count")
	t.Copy(c, "linear_key_head_dim", "ssm.state_size")
	t.Copy(c, "linear_conv_kernel_dim", "ssm.conv_kernel")
	t.Copy(c, "full_attention_interval", "full_attention_interval")
	if t.PerLayer("attention.recurrent_layers", "layer_types", fullLayer, linearLayer) {
		types := c["layer_types"].([]any)
		c["layer_types"] = types[:max(min(layers, int64(len(types))), 0)]
	}
	t.NormsHaveOne(".ssm_norm.")
	t.Unsqueeze(".ssm_conv1d.weight", 2)
	t.Cut(".attn_qkv_gate.weight", ".attn_qkv.weight", ".attn_gate.weight", values)
	t.Cut(".ssm_beta_alpha.weight", ".ssm_beta.weight", ".ssm_alpha.weight", heads)
}

func qwen35Positions(t *gguf.Translation) {
	t.Skip("rope.dimension_sections")
	t.PartialRotation()
	t.Rope()
}
