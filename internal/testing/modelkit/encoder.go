package modelkit

import "fmt"

// EncoderShape is the size of an encoder.
type EncoderShape struct{ Layers, Width, Heads, Inner, Vocab, Positions int }

// RoBERTa returns a random masked-token model, with the tensor names that transformers gives it.
func RoBERTa(s EncoderShape) *Folder {
	s.Positions += 2 // the first token is at position 2
	f := encoder("roberta", s, "query", "key", "value")
	f.Linear("lm_head.dense", s.Width, s.Width)
	f.LayerNorm("lm_head.layer_norm", s.Width)
	f.Random("lm_head.bias", s.Vocab)
	return f
}

// PoNet returns a random PoNet without a pooler.
func PoNet(s EncoderShape) *Folder {
	return encoder("ponet", s, "dense_q", "dense_k", "dense_o", "dense_segment", "dense_local")
}

func encoder(modelType string, s EncoderShape, projections ...string) *Folder {
	f := New(map[string]any{
		"model_type": modelType, "num_hidden_layers": s.Layers, "hidden_size": s.Width, "num_attention_heads": s.Heads,
		"intermediate_size": s.Inner, "vocab_size": s.Vocab, "max_position_embeddings": s.Positions, "type_vocab_size": 2,
	})
	f.Random("embeddings.word_embeddings.weight", s.Vocab, s.Width)
	f.Random("embeddings.position_embeddings.weight", s.Positions, s.Width)
	f.Random("embeddings.token_type_embeddings.weight", 2, s.Width)
	f.LayerNorm("embeddings.LayerNorm", s.Width)
	for i := range s.Layers {
		layer := fmt.Sprintf("encoder.layer.%d.", i)
		for _, name := range projections {
			f.Linear(layer+"attention.self."+name, s.Width, s.Width)
		}
		f.Linear(layer+"attention.output.dense", s.Width, s.Width)
		f.LayerNorm(layer+"attention.output.LayerNorm", s.Width)
		f.Linear(layer+"intermediate.dense", s.Inner, s.Width)
		f.Linear(layer+"output.dense", s.Width, s.Inner)
		f.LayerNorm(layer+"output.LayerNorm", s.Width)
	}
	f.Rename(func(name string) string { return modelType + "." + name })
	return f
}
