package family

import (
	"math"
	"slices"
	"strings"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/tensor"
)

// T5 is the model_type of T5, T5 v1.1 and Flan-T5.
const T5 = "t5"

func init() {
	dropout := key(0.1, "dropout_rate")
	register(T5, family{kind: EncoderDecoder, read: t5, training: Training{Class: "T5ForConditionalGeneration", learnsPadding: true, dropouts: [nn.Sites]rate{
		nn.AtEmbeddings: dropout, nn.AtWeights: dropout, nn.AtAttention: dropout, nn.AtInner: dropout, nn.AtFeedForward: dropout,
	}}})
}

// t5Positions bounds the work of one text. Relative positions have no limit of their own.
const t5Positions = 1 << 16

type t5Reader struct {
	sizes
	c          *checkpoint.Checkpoint
	headSize   int
	gated      bool
	activation kernels.Activation
	table      *kernels.Weights
}

// t5 is an encoder and a decoder with RMS norms, no biases, and a bias on each score by its key's distance.
func t5(c *checkpoint.Checkpoint) *Model {
	const output = "lm_head.weight"
	defaults := sizes{words: 32128, width: 512, inner: 2048, layers: 6, heads: 8, positions: 512}
	r := t5Reader{c: c, sizes: defaults.read(c, keys{"d_model", "d_ff", "num_layers", "num_heads", "n_positions"}.aliased(c))}
	r.headSize = c.Int("d_kv", 64, 1, MaxHeadSize)
	r.readActivation()
	root, tied := c.Root(""), flag(c, "tie_word_embeddings", true)
	// Whatever the settings say, transformers uses an output layer that the file has.
	ownOutput := root.Stores(output)
	twins := []string{"encoder.embed_tokens.weight", "decoder.embed_tokens.weight"}
	if !ownOutput {
		twins = append(twins, output)
	}
	r.table = embeddings(root, root.Tie("shared.weight", twins...), r.words, r.width)
	encoder := r.side(root.In("encoder"), r.layers, false)
	if slices.Contains(checkpoint.Setting[[]string](c.Config, "architectures", nil), "T5EncoderModel") {
		root.Ignore("decoder.*", output)
		encoder.encoderOnly = true
		return encoder
	}
	root.Ignore("decoder.block.0.layer.1.EncDecAttention.relative_attention_bias.weight")
	m := r.side(root.In("decoder"), c.Int("num_decoder_layers", r.layers, 1, MaxLayers), true)
	head := &nn.LinearHead{Output: nn.Tied(r.table)}
	if ownOutput {
		head.Output = nn.Tied(embeddings(root, output, r.words, r.width))
	}
	if flag(c, "scale_decoder_outputs", tied) {
		head.Scale = float32(1 / math.Sqrt(float64(r.width)))
	}
	m.Encoder, m.Rules, m.Heads[nn.NextToken] = &encoder.Stack, readRules(c), head
	m.Rules.Start = startToken(c, 0, r.words)
	if m.Rules.MaxLength == 0 {
		m.Rules.MaxLength = r.positions
	}
	return m
}

func (r *t5Reader) readActivation() {
	kind := checkpoint.Setting(r.c.Config, "feed_forward_proj", "relu")
	name, gated := strings.CutPrefix(kind, "gated-")
	if kind == "gated-gelu" {
		name = "gelu_new"
	}
	r.gated, r.activation = flag(r.c, "is_gated_act", gated), nn.LoadActivation(r.c.Config, "dense_act_fn", name)
}

func (r *t5Reader) side(side checkpoint.Scope, layers int, decodes bool) *Model {
	c, inner := r.c, r.heads*r.headSize
	m, epsilon := newModel(&nn.Embeddings{Words: r.table}, layers, t5Positions), c.Positive("layer_norm_epsilon", 1e-6)
	buckets := c.Int("relative_attention_num_buckets", 32, 4, t5Positions)
	reach := c.Int("relative_attention_max_distance", 128, 1, t5Positions)
	if exact := buckets / 4; reach <= exact || decodes && reach <= buckets/2 {
		c.Refuse("relative_attention_max_distance", "must be above the distances that have a bucket each")
		return m
	}
	table := side.As(checkpoint.Embedding).Floats("block.0.layer.0.SelfAttention.relative_attention_bias.weight", buckets, r.heads)
	bias := &nn.RelativeBias{Table: tensor.RowMajor(table, buckets, r.heads), Buckets: distanceBuckets(buckets, reach, decodes)}
	for i := range m.Blocks {
		var in checkpoint.Scope
		nextPart := func(name string) nn.Norms {
			part := side.In("block.%d.layer.%d", i, len(m.Blocks[i]))
			in = part.In("%s", name)
			return nn.Norms{Before: nn.LoadRMSNorm(part, "layer_norm", r.width, epsilon)}
		}
		project := func(outputs int, names ...string) nn.Linear {
			return nn.LoadFused(in, r.width, nn.NoBias, nn.Parts(outputs, names...)...)
		}
		norms := nextPart("SelfAttention")
		m.Blocks[i] = nn.Block{&nn.Attention{
			Heads: r.heads, KVHeads: r.heads, HeadSize: r.headSize, Causal: decodes, Scale: 1, Bias: bias, Norms: norms,
			QKV: project(inner, "q", "k", "v"), Output: nn.LoadLinear(in, "o", r.width, inner, nn.NoBias),
		}}
		if decodes {
			norms = nextPart("EncDecAttention")
			m.Blocks[i] = append(m.Blocks[i], &nn.CrossAttention{
				Heads: r.heads, Scale: 1, Norms: norms,
				Query: project(inner, "q"), KeyValue: project(inner, "k", "v"), Output: nn.LoadLinear(in, "o", r.width, inner, nn.NoBias),
			})
		}
		f := &nn.FeedForward{Norms: nextPart("DenseReluDense")}
		if r.gated {
			f.Up, f.Gate = project(r.inner, "wi_0", "wi_1"), r.activation
		} else {
			f.Up = project(r.inner, "wi").Then(r.activation)
		}
		f.Down = nn.LoadLinear(in, "wo", r.width, r.inner, nn.NoBias)
		m.Blocks[i] = append(m.Blocks[i], f)
	}
	m.FinalNorm, m.DropsOutput = nn.LoadRMSNorm(side, "final_layer_norm", r.width, epsilon), true
	return m
}

// distanceBuckets sorts the keys from reach before a query to reach after it. Each side that is seen has
// its share of the buckets: half for one distance each, and half for ranges that grow geometrically.
func distanceBuckets(count, reach int, causal bool) []int {
	if !causal {
		count /= 2
	}
	buckets, exact := make([]int, 2*reach+1), count/2
	for distance := 1; distance <= reach; distance++ {
		bucket := distance
		if distance >= exact { // in float32, so that the edges fall where PyTorch's do
			share := float32(math.Log(float64(float32(distance)/float32(exact)))) / float32(math.Log(float64(reach)/float64(exact)))
			bucket = min(exact+int(share*float32(count-exact)), count-1)
		}
		if buckets[reach-distance] = bucket; !causal {
			buckets[reach+distance] = count + bucket
		}
	}
	return buckets
}
