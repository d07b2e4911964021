package gguf

// PoolingKey is the setting that holds a file's pooling_type, if it has one.
const PoolingKey = "gguf_pooling_type"

func init() {
	Register("bert", Architecture{ModelType: "bert", Positions: func(*Translation) {}, Finish: bert, Names: map[string]string{
		"token_embd": "embeddings.word_embeddings", "token_types": "embeddings.token_type_embeddings", "position_embd": "embeddings.position_embeddings",
		"token_embd_norm": "embeddings.LayerNorm", "blk": "encoder.layer",
		".attn_q": "attention.self.query", ".attn_k": "attention.self.key", ".attn_v": "attention.self.value",
		".attn_output": "attention.output.dense", ".attn_output_norm": "attention.output.LayerNorm",
		".ffn_up": "intermediate.dense", ".ffn_down": "output.dense", ".layer_output_norm": "output.LayerNorm",
	}})
	Register("nomic-bert", Architecture{ModelType: "nomic_bert", Finish: bert, Names: map[string]string{
		"token_embd": "embeddings.word_embeddings", "token_types": "embeddings.token_type_embeddings", "token_embd_norm": "emb_ln", "blk": "encoder.layers",
		".attn_qkv": "attn.Wqkv", ".attn_output": "attn.out_proj", ".attn_output_norm": "norm1",
		".ffn_up": "mlp.fc11", ".ffn_gate": "mlp.fc12", ".ffn_down": "mlp.fc2", ".layer_output_norm": "norm2",
	}})
	names := LikeLlama(gemmaNames)
	names["dense_2"], names["dense_3"] = "dense_2", "dense_3"
	Register("gemma-embedding", Architecture{ModelType: "gemma3_text", Names: names, Finish: embeddingGemma})
}

func bert(t *Translation) {
	t.Copy(t.Config, "layer_norm_eps", "attention.layer_norm_epsilon")
	t.take("classifier.output_labels") // converters copy any names, also where there is no head
	if types := t.stored["token_types.weight"]; types != nil {
		if len(types.Shape) == 1 {
			types.Shape = []uint64{1, types.Shape[0]}
		}
		t.Config["type_vocab_size"] = types.Shape[0]
	}
}

func embeddingGemma(t *Translation) {
	gemma3(t)
	t.Config["use_bidirectional_attention"] = true
	for _, size := range []string{"dense_2_feat_in", "dense_2_feat_out", "dense_3_feat_in", "dense_3_feat_out"} {
		t.take(size) // the tensors have them too
	}
}
