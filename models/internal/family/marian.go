package family

import (
	"math"

	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/rope"
)

func init() {
	register(Marian, family{kind: EncoderDecoder, read: marian, training: Training{Class: "MarianMTModel", PadID: 58100, dropouts: fairseqDropouts}})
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

	root := c.Root("model")
	encoderKeys, decoderKeys := sideKeys(c)
	encoder, m := marianSide(c, root.In("encoder"), encoderKeys, false), marianSide(c, root.In("decoder"), decoderKeys, true)
	head := new(nn.LinearHead)
	m.Encoder, m.Rules, m.Heads[nn.NextToken] = &encoder.Stack, readRules(c), head
	words := marianEmbeddings(c, root, encoder.Embeddings(), m.Embeddings(), head, marianDefaults.read(c, encoderKeys))
	m.Rules.Start = startToken(c, 58100, words)
	readLogitsBias(root, head, words)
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
	const positions = "embed_positions.weight"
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
	m.Blocks = fairseqLayers{decodes: decodes}.read(c, side, s, k)
	return m
}
