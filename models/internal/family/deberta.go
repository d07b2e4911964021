package family

import (
	"fmt"
	"math"
	"strings"

	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/tensor"
)

func init() { register("deberta-v2", family{kind: Encoder, read: deBERTa}) }

// deBERTa is BERT whose attention also compares queries and keys with embeddings of their distance. Version 3 is the same network.
func deBERTa(c *checkpoint.Checkpoint) *Model {
	f := likeBERT(c, "deberta")
	f.defaults, f.epsilon = sizes{words: 128100, width: 1536, inner: 6144, layers: 24, heads: 24, positions: 512}, c.Positive("layer_norm_eps", 1e-7)
	f.types, f.noPositions = c.Int("type_vocab_size", 0, 0, MaxSize) > 0, !flag(c, "position_biased_input", true)
	f.projections = []string{"attention.self.query_proj", "attention.self.key_proj", "attention.self.value_proj"}
	e := f.read(c)
	c.Require("embedding_size", float64(e.width))
	c.Require("pooler_hidden_size", float64(e.width))
	c.Require("attention_head_size", float64(e.width/e.heads))
	if disentangle(e, f); c.Int("conv_kernel_size", 0, 0, MaxSize) > 0 && !c.Failed() {
		c.Require("conv_kernel_size", 3.0)
		c.Require("conv_groups", 1.0)
		layer := convolution(c, e.root, "encoder.conv.conv", e.width, e.width).Then(nn.LoadActivation(c.Config, "conv_act", "tanh"))
		e.Blocks[0] = nn.BesideConvolution(e.Blocks[0], layer, f.norm(e.root, "encoder.conv.LayerNorm", e.width))
	}

	// Published files keep these from pre-training, and transformers drops them.
	e.root.Ignore("lm_predictions.*", "mask_predictions.*", "embeddings.position_embeddings.*", "embeddings.word_embeddings._weight", "cls.*")
	e.readMaskHead(f.mask, f.activation, nn.WithBias, f.norm)
	if dense := e.square("pooler.dense", nn.WithBias); dense.Present() {
		e.readSequenceHead(nn.LinearHead{Dense: dense.Then(nn.LoadActivation(c.Config, "pooler_hidden_act", "gelu"))}, "classifier")
	}
	e.readTokenHead(nn.LinearHead{})
	return e.model()
}

// disentangle gives each layer's attention its keys and queries of distances, which no text changes.
func disentangle(e *encoderReader, f bertLike) {
	c := e.c
	kinds := strings.ToLower(fmt.Sprint(checkpoint.Setting[any](c.Config, "pos_att_type", ""))) // a list, or a string with bars
	toPosition, toContent, terms := strings.Contains(kinds, "c2p"), strings.Contains(kinds, "p2c"), 1
	for _, used := range []bool{toPosition, toContent} {
		if used {
			terms++
		}
	}
	for a := range nn.All[*nn.Attention](&e.Stack) {
		a.Scale = float32(1 / math.Sqrt(float64(terms*a.HeadSize)))
	}
	norm := nn.Norm{}
	if strings.Contains(strings.ToLower(checkpoint.Setting(c.Config, "norm_rel_ebd", "")), "layer_norm") {
		norm = f.norm(e.root, "encoder.LayerNorm", e.width)
	}
	if !flag(c, "relative_attention", false) {
		return
	}
	reach := distances{farthest: c.Int("max_relative_positions", -1, -1, MaxSize), buckets: c.Int("position_buckets", -1, -1, MaxSize)}
	if reach.farthest < 1 {
		reach.farthest = e.positions
	}
	if reach.buckets > 0 && (reach.buckets < 2 || reach.farthest-1 <= reach.buckets/2) {
		c.Refuse("position_buckets", "must be at least 2, and half of it less than the farthest distance, %d", reach.farthest-1)
	}
	stored := e.root.Floats("encoder.rel_embeddings.weight", 2*reach.span(), e.width)
	if c.Failed() {
		return
	}
	p, table := nn.Begin(nn.ForwardOptions{}), tensor.RowMajor(stored, 2*reach.span(), e.width)
	p.Norm(table, norm)
	for i := 0; i < len(e.Blocks) && !c.Failed(); i++ {
		a := &nn.Disentangled{Attention: *e.Blocks[i][0].(*nn.Attention), Row: reach.row}
		project := func(shared int, own string) nn.Matrix {
			defer p.Release(p.Mark())
			out := p.Result(table.Rows, e.width)
			if flag(c, "share_att_key", false) {
				p.Copy(out, nn.Columns(p.Project(table, a.QKV), shared, e.width))
			} else if l := nn.LoadLinear(e.root.In(f.layer, i), "attention.self."+own, e.width, e.width, nn.WithBias); !c.Failed() {
				p.Linear(out, table, l)
			}
			p.Scale(out, a.Scale)
			return out
		}
		if toPosition {
			a.Keys = project(1, "pos_key_proj")
		}
		if toContent {
			a.Queries = project(0, "pos_query_proj")
		}
		e.Blocks[i][0] = a
	}
	c.Check(p.End())
}

// distances count exactly up to half of the buckets, and from there on by their logarithm.
type distances struct{ farthest, buckets int }

func (d distances) span() int {
	if d.buckets > 0 {
		return d.buckets
	}
	return d.farthest
}

// row returns that of the table for a query so far after its key. It rounds where PyTorch does, since a bucket's edge depends on it.
func (d distances) row(after int) int {
	far := max(after, -after)
	if exact := d.buckets / 2; d.buckets > 0 && far > exact {
		log := func(n int) float32 { return float32(math.Log(float64(float32(n) / float32(exact)))) }
		far = exact + int(math.Ceil(float64(float32(log(far)/log(d.farthest-1))*float32(exact-1))))
	}
	if after < 0 {
		far = -far
	}
	return min(max(far+d.span(), 0), 2*d.span()-1)
}
