package xl

import (
	"fmt"
	"math"
	"slices"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/family"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/rope"
	"github.com/heed/heed/tensor"
)

// Read describes a checkpoint.
func Read(c *checkpoint.Checkpoint) *Model {
	const epsilon = 1e-5
	c.Require("model_type", family.TransformerXL)
	c.Require("attn_type", 0.0)
	c.Require("ext_len", 0.0)
	c.Require("sample_softmax", -1.0, 0.0)
	m := &Model{
		blocks: make([]block, c.Int("n_layer", 0, 1, family.MaxLayers)),
		width:  c.Size("d_model", 0), heads: c.Int("n_head", 0, 1, family.MaxHeads), headSize: c.Int("d_head", 0, 1, family.MaxHeadSize),
		preNorm: checkpoint.Setting(c.Config, "pre_lnorm", false), sameLength: checkpoint.Setting(c.Config, "same_length", false),
		trained: Lengths{SegmentLength: c.Size("tgt_len", 0), MemoryLength: c.Int("mem_len", -1, 0, family.MaxSize)},
	}
	if m.sameLength && m.trained.MemoryLength == 0 {
		c.Refuse("mem_len", "same_length needs a memory")
	}
	if m.farthest = checkpoint.Setting(c.Config, "clamp_len", -1); m.farthest <= 0 {
		m.farthest = math.MaxInt
	}
	var err error
	if m.sinusoids, err = rope.New(rope.Config{Dim: m.width}); err != nil {
		c.Refuse("d_model", "the sinusoids cannot have that width: %v", err)
	}

	root, inner, hidden := c.Root("transformer"), m.heads*m.headSize, c.Size("d_inner", 0)
	root.Ignore("pos_emb.inv_freq")
	m.vocabulary = loadVocabulary(c, root.AtLeast(8), m.width)
	m.contentBias, m.positionBias = root.Floats("r_w_bias", m.heads, m.headSize), root.Floats("r_r_bias", m.heads, m.headSize)
	for i := range m.blocks {
		s := root.In("layers.%d", i)
		m.blocks[i] = block{
			qkv:       nn.LoadLinear(s, "dec_attn.qkv_net", 3*inner, m.width, nn.NoBias),
			distances: nn.LoadLinear(s, "dec_attn.r_net", inner, m.width, nn.NoBias),
			output:    nn.LoadLinear(s, "dec_attn.o_net", m.width, inner, nn.NoBias),
			feedForward: nn.FeedForward{
				Up:   nn.LoadLinear(s, "pos_ff.CoreNet.0", hidden, m.width, nn.WithBias).Then(kernels.ReLU),
				Down: nn.LoadLinear(s, "pos_ff.CoreNet.3", m.width, hidden, nn.WithBias),
			},
			attentionNorm:   nn.LoadLayerNorm(s, "dec_attn.layer_norm", m.width, epsilon, nn.WithBias),
			feedForwardNorm: nn.LoadLayerNorm(s, "pos_ff.layer_norm", m.width, epsilon, nn.WithBias),
		}
	}
	return m
}

func loadVocabulary(c *checkpoint.Checkpoint, root checkpoint.Scope, width int) (v vocabulary) {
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
		v.clusters = loadTable(c, root, 0, bounds, width, headWidth, headWidth != width)
	} else {
		for i, narrow := 0, headWidth; i+1 < len(bounds); i, narrow = i+1, narrow/divisor {
			v.clusters = append(v.clusters, loadTable(c, root, i, bounds[i:i+2], width, narrow, true)...)
		}
	}
	if tails := len(bounds) - 2; tails > 0 {
		v.tails = nn.Tied(root.Weights("crit.cluster_weight", tails, headWidth))
		v.tails.Bias = root.Floats("crit.cluster_bias", tails)
	}
	return v
}

// loadTable reads the clusters, from number table on, that lie between the bounds and share one table.
func loadTable(c *checkpoint.Checkpoint, root checkpoint.Scope, table int, bounds []int, width, narrow int, projected bool) []cluster {
	name := func(format string) string { return fmt.Sprintf(format, table) }
	input, output := name("word_emb.emb_layers.%d.weight"), name("crit.out_layers.%d.weight")
	sizes := make([]int, len(bounds)-1)
	for i := range sizes {
		sizes[i] = bounds[i+1] - bounds[i]
	}
	var embeddings, outputs []*kernels.Weights
	if checkpoint.Setting(c.Config, "tie_weight", true) {
		embeddings = root.Split(root.Tie(input, output), narrow, sizes...)
		outputs = embeddings
	} else {
		embeddings, outputs = root.Split(input, narrow, sizes...), root.Split(output, narrow, sizes...)
	}
	bias := root.Floats(name("crit.out_layers.%d.bias"), bounds[len(bounds)-1]-bounds[0])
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
	clusters := make([]cluster, len(bounds)-1)
	for i := range clusters {
		outward, outwardName := inward, fmt.Sprintf("crit.out_projs.%d", table+i)
		if table+i < len(tied) && tied[table+i] {
			root.Tie(name("word_emb.emb_projs.%d"), outwardName)
		} else {
			outward = projection(outwardName)
		}
		clusters[i] = cluster{
			first: bounds[i], end: bounds[i+1], embeddings: embeddings[i], embeddingProjection: inward, outputProjection: outward,
			output: nn.Linear{Weights: outputs[i : i+1], Bias: bias[bounds[i]-bounds[0] : bounds[i+1]-bounds[0]]},
		}
	}
	return clusters
}
