package family

import (
	"math"

	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/rope"
)

func init() {
	register(Marian, family{kind: EncoderDecoder, read: marian, training: Training{Class: "MarianMTModel", PadID: 58100, dropouts: [nn.Sites]rate{
		nn.AtEmbeddings: key(0.1, "dropout"), nn.AtWeights: key(0, "attention_dropout"), nn.AtAttention: key(0.1, "dropout"),
		nn.AtInner: key(0, "activation_dropout"), nn.AtFeedForward: key(0.1, "dropout"),
	}}})
}

// Marian is the model_type of the original Transformer.
const Marian = "marian"

// marian is the original Transformer.
func marian(c *checkpoint.Checkpoint) *Model {
	// Older files spell out where Marian differs from BART.
	c.Require("normalize_before", false)
	c.Require("normalize_embedding", false)
	c.Require("add_final_layer_norm", false)
	c.Require("static_position_embeddings", true)
	c.Require("is_encoder_decoder", true)
	c.Require("sliding_window")

	side := func(name string) keys {
		return keys{"d_model", name + "_ffn_dim", name + "_layers", name + "_attention_heads", usualKeys.positions}
	}
	root, encoderKeys, decoderKeys := c.Root("model"), side("encoder").aliased(c), side("decoder")
	decoderKeys.width = encoderKeys.width
	encoder, m := marianSide(c, root.In("encoder"), encoderKeys, false), marianSide(c, root.In("decoder"), decoderKeys, true)
	head := new(nn.LinearHead)
	m.Encoder, m.Rules, m.Heads[nn.NextToken] = &encoder.Stack, readRules(c), head
	words := marianEmbeddings(c, root, encoder.Embeddings(), m.Embeddings(), head, marianDefaults.read(c, encoderKeys))
	const start, usualStart = "decoder_start_token_id", 58100
	file := c.ReadConfig(generationFile)
	if !file.Has(start) {
		file = c.Config
	}
	m.Rules.Start = file.Int(start, usualStart, 0, words-1)
	if root.Contains("final_logits_bias") {
		head.Output.Bias = root.Frozen().As(checkpoint.Bias).Floats("final_logits_bias", 1, words)
	}
	return m
}

var marianDefaults = sizes{words: 58101, width: 1024, inner: 4096, layers: 12, heads: 16, positions: 1024}

// marianEmbeddings reads one table, or up to three, and returns the size of the decoder's vocabulary.
func marianEmbeddings(c *checkpoint.Checkpoint, root checkpoint.Scope, e, d *nn.Embeddings, head *nn.LinearHead, s sizes) (words int) {
	const source, output = "encoder.embed_tokens.weight", "lm_head.weight"
	target, shared, tied := []string{"decoder.embed_tokens.weight"}, flag(c, "share_encoder_decoder_embeddings", true), flag(c, "tie_word_embeddings", true)
	if words = s.words; !shared {
		words = c.Size("decoder_vocab_size", words)
	} else if !tied && root.Contains(source) && root.Contains(target[0]) {
		shared = false // since version 5, transformers then ties nothing, and leaves the shared table unused
	}
	if shared {
		target = append([]string{"shared.weight", source}, target...)
	}
	if tied {
		target = append(target, output)
	}
	d.Words = embeddings(root, root.Tie(target[0], target[1:]...), words, s.width)
	if e.Words = d.Words; !shared {
		e.Words = embeddings(root, source, s.words, s.width)
	}
	if head.Output = nn.Tied(d.Words); !tied {
		head.Output = nn.Tied(embeddings(root, output, words, s.width))
	}
	return words
}

// marianSide reads the encoder or the decoder, without its words.
func marianSide(c *checkpoint.Checkpoint, side checkpoint.Scope, k keys, decodes bool) *Model {
	const epsilon, positions = 1e-5, "embed_positions.weight"
	s := marianDefaults.read(c, k)
	e := new(nn.Embeddings)
	m := newModel(e, s.layers, s.positions)
	if flag(c, "scale_embedding", false) {
		e.Scale = float32(math.Sqrt(float64(s.width)))
	}
	var err error
	if side.Contains(positions) {
		e.Positions = exact(side.Frozen(), positions, s.positions, s.width)
	} else if e.Sinusoids, err = rope.New(rope.Config{Dim: s.width}); err != nil {
		c.Refuse(k.width, "the sinusoids cannot have that width: %v", err)
	}
	headSize, activation := s.headSize(c, k.heads), nn.LoadActivation(c.Config, "activation_function", "gelu")
	for i := range m.Blocks {
		in := side.In("layers.%d", i)
		project := func(attention string, names ...string) nn.Linear {
			return nn.LoadFused(in.In("%s", attention), s.width, nn.WithBias, nn.Parts(s.width, names...)...)
		}
		after := func(name string) nn.Norms {
			return nn.Norms{After: nn.LoadLayerNorm(in, name, s.width, epsilon, nn.WithBias)}
		}
		m.Blocks[i] = nn.Block{&nn.Attention{
			Heads: s.heads, KVHeads: s.heads, HeadSize: headSize, Causal: decodes, Norms: after("self_attn_layer_norm"),
			QKV: project("self_attn", "q_proj", "k_proj", "v_proj"), Output: project("self_attn", "out_proj"),
		}}
		if decodes {
			m.Blocks[i] = append(m.Blocks[i], &nn.CrossAttention{
				Heads: s.heads, Query: project("encoder_attn", "q_proj"), KeyValue: project("encoder_attn", "k_proj", "v_proj"),
				Output: project("encoder_attn", "out_proj"), Norms: after("encoder_attn_layer_norm"),
			})
		}
		m.Blocks[i] = append(m.Blocks[i], &nn.FeedForward{
			Up:   nn.LoadLinear(in, "fc1", s.inner, s.width, nn.WithBias).Then(activation),
			Down: nn.LoadLinear(in, "fc2", s.width, s.inner, nn.WithBias), Norms: after("final_layer_norm"),
		})
	}
	return m
}
