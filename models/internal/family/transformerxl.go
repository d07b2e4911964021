package family

import (
	"fmt"
	"math"
	"slices"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/rope"
	"github.com/heed/heed/tensor"
)

func init() {
	register(TransformerXL, family{kind: SegmentDecoder, read: transformerXL, training: Training{Class: "MemTransformerLM", PadID: NoPad, dropouts: [nn.Sites]rate{
		nn.AtEmbeddings: key(0, "dropout"), nn.AtWeights: key(0, "dropatt"), nn.AtAttention: key(0, "dropout"),
		nn.AtInner: key(0, "dropout"), nn.AtFeedForward: key(0, "dropout"),
	}}})
}

// TransformerXL is the model_type of Transformer-XL.
const TransformerXL = "transformer-xl"

// transformerXL has the settings and tensors of the authors' MemTransformerLM.
func transformerXL(c *checkpoint.Checkpoint) *Model {
	const epsilon = 1e-5
	c.Require("attn_type", 0.0)
	c.Require("ext_len", 0.0)
	c.Require("sample_softmax", -1.0, 0.0)
	layers, width, headSize := c.Int("n_layer", 0, 1, MaxLayers), c.Size("d_model", 0), c.Int("d_head", 0, 1, MaxHeadSize)
	shared := nn.RelativeAttention{
		Heads: c.Int("n_head", 0, 1, MaxHeads), Width: width, SameLength: flag(c, "same_length", false),
		MemoryLength: c.Int("mem_len", -1, 0, MaxSize), Farthest: checkpoint.Setting(c.Config, "clamp_len", -1),
	}
	if shared.SameLength && shared.MemoryLength == 0 {
		c.Refuse("mem_len", "same_length needs a memory")
	}
	if shared.Farthest <= 0 {
		shared.Farthest = math.MaxInt
	}
	var err error
	if shared.Sinusoids, err = rope.New(rope.Config{Dim: width}); err != nil {
		c.Refuse("d_model", "the sinusoids cannot have that width: %v", err)
	}
	norms := func(in checkpoint.Scope, name string) nn.Norms {
		norm := nn.LoadLayerNorm(in, name, width, epsilon, nn.WithBias)
		if flag(c, "pre_lnorm", false) {
			return nn.Norms{Before: norm}
		}
		return nn.Norms{After: norm}
	}

	segment, inner, hidden := c.Size("tgt_len", 0), shared.Heads*headSize, c.Size("d_inner", 0)
	root := c.Root("transformer")
	root.Ignore("pos_emb.inv_freq")
	vocabulary := loadVocabulary(c, root.AtLeast(8), width)
	m := newModel(vocabulary, layers, 0)
	m.Heads[nn.NextToken], m.SegmentLength = vocabulary, segment
	shared.ContentBias, shared.PositionBias = root.As(checkpoint.Bias).Floats("r_w_bias", shared.Heads, headSize), root.As(checkpoint.Bias).Floats("r_r_bias", shared.Heads, headSize)
	for i := range m.Blocks {
		in, a := root.In("layers.%d", i), shared
		a.QKV = nn.LoadLinear(in, "dec_attn.qkv_net", 3*inner, width, nn.NoBias)
		a.Distance = nn.LoadLinear(in, "dec_attn.r_net", inner, width, nn.NoBias)
		a.Output = nn.LoadLinear(in, "dec_attn.o_net", width, inner, nn.NoBias)
		mlp := &nn.FeedForward{
			Up:   nn.LoadLinear(in, "pos_ff.CoreNet.0", hidden, width, nn.WithBias).Then(kernels.ReLU),
			Down: nn.LoadLinear(in, "pos_ff.CoreNet.3", width, hidden, nn.WithBias),
		}
		a.Norms, mlp.Norms = norms(in, "dec_attn.layer_norm"), norms(in, "pos_ff.layer_norm")
		m.Blocks[i] = nn.Block{&a, mlp}
	}
	return m
}

func loadVocabulary(c *checkpoint.Checkpoint, root checkpoint.Scope, width int) *nn.Adaptive {
	v := &nn.Adaptive{Dim: width}
	const maxCutoffs = 64
	bounds := slices.Concat([]int{0}, checkpoint.Setting[[]int](c.Config, "cutoffs", nil), []int{c.Size("n_token", 0)})
	if len(bounds) > maxCutoffs+2 || !slices.IsSorted(bounds) || len(slices.Compact(slices.Clone(bounds))) < len(bounds) {
		c.Refuse("cutoffs", "must be at most %d ids that rise from above 0 to below n_token", maxCutoffs)
	}
	headWidth, divisor := c.Size("d_embed", width), c.Size("div_val", 1)
	if c.Failed() {
		return v
	}
	// With a div_val of 1, all clusters are rows of one table. Otherwise each has a narrower one.
	if divisor == 1 {
		v.Clusters = loadTable(c, root, 0, bounds, width, headWidth, headWidth != width)
	} else {
		for i, narrow := 0, headWidth; i+1 < len(bounds); i, narrow = i+1, narrow/divisor {
			v.Clusters = append(v.Clusters, loadTable(c, root, i, bounds[i:i+2], width, narrow, true)...)
		}
	}
	if tails := len(bounds) - 2; tails > 0 {
		v.Tails = nn.Tied(root.Weights("crit.cluster_weight", tails, headWidth))
		v.Tails.Bias = root.As(checkpoint.Bias).Floats("crit.cluster_bias", tails)
	}
	return v
}

// loadTable reads the clusters, from number table on, that lie between the bounds and share one table.
func loadTable(c *checkpoint.Checkpoint, root checkpoint.Scope, table int, bounds []int, width, narrow int, projected bool) []nn.Cluster {
	name := func(format string) string { return fmt.Sprintf(format, table) }
	input, output := name("word_emb.emb_layers.%d.weight"), name("crit.out_layers.%d.weight")
	sizes := make([]int, len(bounds)-1)
	for i := range sizes {
		sizes[i] = bounds[i+1] - bounds[i]
	}
	tables := root.As(checkpoint.Embedding)
	var embeddings, outputs []*kernels.Weights
	if checkpoint.Setting(c.Config, "tie_weight", true) {
		embeddings = tables.Split(root.Tie(input, output), narrow, sizes...)
		outputs = embeddings
	} else {
		embeddings, outputs = tables.Split(input, narrow, sizes...), tables.Split(output, narrow, sizes...)
	}
	bias := root.As(checkpoint.Bias).Floats(name("crit.out_layers.%d.bias"), bounds[len(bounds)-1]-bounds[0])
	if c.Failed() {
		return nil
	}

	projection := func(name string) (m nn.Matrix) {
		if projected {
			m = tensor.RowMajor(root.Floats(name, width, narrow), width, narrow)
		}
		return m
	}
	inward, tied := projection(name("word_emb.emb_projs.%d")), checkpoint.Setting[[]bool](c.Config, "tie_projs", nil)
	clusters := make([]nn.Cluster, len(bounds)-1)
	for i := range clusters {
		outward, outwardName := inward, fmt.Sprintf("crit.out_projs.%d", table+i)
		if table+i < len(tied) && tied[table+i] {
			root.Tie(name("word_emb.emb_projs.%d"), outwardName)
		} else {
			outward = projection(outwardName)
		}
		clusters[i] = nn.Cluster{
			First: bounds[i], End: bounds[i+1], Embeddings: embeddings[i], EmbeddingProjection: inward, OutputProjection: outward,
			Output: nn.Linear{Weights: outputs[i : i+1], Bias: bias[bounds[i]-bounds[0] : bounds[i+1]-bounds[0]]},
		}
	}
	return clusters
}
