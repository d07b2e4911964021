package family

import (
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/nn"
)

var fairseqDropouts = [nn.Sites]rate{
	nn.AtEmbeddings: key(0.1, "dropout"), nn.AtWeights: key(0, "attention_dropout"), nn.AtAttention: key(0.1, "dropout"),
	nn.AtInner: key(0, "activation_dropout"), nn.AtFeedForward: key(0.1, "dropout"),
}

// sideKeys returns the names of an encoder's sizes, and of its decoder's.
func sideKeys(c *checkpoint.Checkpoint) (encoder, decoder keys) {
	side := func(name string) keys {
		return keys{"d_model", name + "_ffn_dim", name + "_layers", name + "_attention_heads", usualKeys.positions}
	}
	encoder, decoder = side("encoder").aliased(c), side("decoder")
	decoder.width = encoder.width
	return encoder, decoder
}

// startToken reads the token that a decoder's text begins with.
func startToken(c *checkpoint.Checkpoint, fallback, words int) int {
	const start = "decoder_start_token_id"
	file := c.ReadConfig(generationFile)
	if !file.Has(start) {
		file = c.Config
	}
	return file.Int(start, fallback, 0, words-1)
}

func readLogitsBias(root checkpoint.Scope, head *nn.LinearHead, words int) {
	if root.Contains("final_logits_bias") {
		head.Output.Bias = root.Frozen().As(checkpoint.Bias).Floats("final_logits_bias", 1, words)
	}
}

func fairseqNorm(in checkpoint.Scope, name string, width int) nn.Norm {
	return nn.LoadLayerNorm(in, name, width, 1e-5, nn.WithBias)
}

// fairseqLayers are those of Marian, BART and Whisper, whose tensors have fairseq's names.
type fairseqLayers struct{ decodes, normBefore, noKeyBias bool }

func (f fairseqLayers) read(c *checkpoint.Checkpoint, side checkpoint.Scope, s sizes, k keys) []nn.Block {
	headSize, activation := s.headSize(c, k.heads), nn.LoadActivation(c.Config, "activation_function", "gelu")
	blocks := make([]nn.Block, s.layers)
	for i := range blocks {
		in := side.In("layers.%d", i)
		self, cross := in.In("self_attn"), in.In("encoder_attn")
		norms := func(name string) nn.Norms {
			if f.normBefore {
				return nn.Norms{Before: fairseqNorm(in, name, s.width)}
			}
			return nn.Norms{After: fairseqNorm(in, name, s.width)}
		}
		blocks[i] = nn.Block{&nn.Attention{
			Heads: s.heads, KVHeads: s.heads, HeadSize: headSize, Causal: f.decodes, Norms: norms("self_attn_layer_norm"),
			QKV: f.project(self, s.width, "q_proj", "k_proj", "v_proj"), Output: f.project(self, s.width, "out_proj"),
		}}
		if f.decodes {
			blocks[i] = append(blocks[i], &nn.CrossAttention{
				Heads: s.heads, Query: f.project(cross, s.width, "q_proj"), KeyValue: f.project(cross, s.width, "k_proj", "v_proj"),
				Output: f.project(cross, s.width, "out_proj"), Norms: norms("encoder_attn_layer_norm"),
			})
		}
		blocks[i] = append(blocks[i], &nn.FeedForward{
			Up:   nn.LoadLinear(in, "fc1", s.inner, s.width, nn.WithBias).Then(activation),
			Down: nn.LoadLinear(in, "fc2", s.width, s.inner, nn.WithBias), Norms: norms("final_layer_norm"),
		})
	}
	return blocks
}

func (f fairseqLayers) project(in checkpoint.Scope, width int, names ...string) nn.Linear {
	l := nn.LoadFused(in, width, !f.noKeyBias, nn.Parts(width, names...)...)
	if !f.noKeyBias || !l.Present() {
		return l
	}
	l.Bias = make([]float32, len(names)*width)
	for i, name := range names {
		if name != "k_proj" {
			copy(l.Bias[i*width:], in.As(checkpoint.Bias).Floats(name+".bias", width))
		}
	}
	return l
}
