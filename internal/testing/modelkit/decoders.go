package modelkit

import "fmt"

// DecoderShape is the size of a Cohere2 or Llama model.
type DecoderShape struct{ Layers, Heads, KVHeads, HeadSize, Words, Positions int }

// Cohere2 returns a random model in which the last of every period layers is full.
func Cohere2(s DecoderShape, window, period int) *Folder {
	f := decoder("cohere2", s, "input_layernorm")
	f.Config["sliding_window"], f.Config["sliding_window_pattern"] = window, period
	return f
}

// Llama returns a random model whose output layer is not tied to its embeddings.
func Llama(s DecoderShape) *Folder {
	f := decoder("llama", s, "input_layernorm", "post_attention_layernorm")
	f.Random("lm_head.weight", s.Words, s.Heads*s.HeadSize)
	return f
}

func decoder(modelType string, s DecoderShape, norms ...string) *Folder {
	width, kvWidth := s.Heads*s.HeadSize, s.KVHeads*s.HeadSize
	inner := width * 7 / 2
	f := New(map[string]any{
		"model_type": modelType, "vocab_size": s.Words, "hidden_size": width, "intermediate_size": inner, "num_hidden_layers": s.Layers,
		"num_attention_heads": s.Heads, "num_key_value_heads": s.KVHeads, "max_position_embeddings": s.Positions,
	})
	f.Random("model.embed_tokens.weight", s.Words, width)
	f.Gain("model.norm.weight", width)
	for i := range s.Layers {
		weight := func(name string) string { return fmt.Sprintf("model.layers.%d.%s.weight", i, name) }
		for _, norm := range norms {
			f.Gain(weight(norm), width)
		}
		f.Random(weight("self_attn.q_proj"), width, width)
		f.Random(weight("self_attn.k_proj"), kvWidth, width)
		f.Random(weight("self_attn.v_proj"), kvWidth, width)
		f.Random(weight("self_attn.o_proj"), width, width)
		f.Random(weight("mlp.gate_proj"), inner, width)
		f.Random(weight("mlp.up_proj"), inner, width)
		f.Random(weight("mlp.down_proj"), width, inner)
	}
	return f
}

// TransformerXL returns a random model with one cluster of tokens.
func TransformerXL(layers, heads, headSize, words int) *Folder {
	width := heads * headSize
	f := New(map[string]any{
		"model_type": "transformer-xl", "n_token": words, "n_layer": layers, "n_head": heads, "d_head": headSize,
		"d_model": width, "d_inner": 4 * width, "tgt_len": 8, "mem_len": 8,
	})
	f.Random("word_emb.emb_layers.0.weight", words, width)
	f.Random("crit.out_layers.0.bias", words)
	f.Random("r_w_bias", heads, headSize)
	f.Random("r_r_bias", heads, headSize)
	for i := range layers {
		in := fmt.Sprintf("layers.%d.", i)
		f.Random(in+"dec_attn.qkv_net.weight", 3*width, width)
		f.Random(in+"dec_attn.r_net.weight", width, width)
		f.Random(in+"dec_attn.o_net.weight", width, width)
		f.LayerNorm(in+"dec_attn.layer_norm", width)
		f.Linear(in+"pos_ff.CoreNet.0", 4*width, width)
		f.Linear(in+"pos_ff.CoreNet.3", width, 4*width)
		f.LayerNorm(in+"pos_ff.layer_norm", width)
	}
	return f
}

// IDs returns a text of token ids below words, the same on every run.
func IDs(tokens, words int) []int {
	ids, random := make([]int, tokens), New(nil).random
	for i := range ids {
		ids[i] = random.IntN(words)
	}
	return ids
}
