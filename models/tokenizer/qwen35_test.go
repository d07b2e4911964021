package tokenizer

import (
	"slices"
	"testing"
	"testing/fstest"
)

// Published folders of Qwen3.5 name Qwen2's class, which transformers overrules.
func TestQwen35KeepsMarksInTheirWords(t *testing.T) {
	for modelType, want := range map[string][]int{"qwen3": {0, 1, 2}, "qwen3_5": {3, 2}, "qwen3_5_moe": {3, 2}} {
		tok, err := LoadFS(fstest.MapFS{
			"config.json":           {Data: []byte(`{"model_type": "` + modelType + `"}`)},
			"tokenizer_config.json": {Data: []byte(`{"tokenizer_class": "Qwen2Tokenizer"}`)},
			"vocab.json":            {Data: []byte(`{"x": 0, "Ì": 1, "ģ": 2, "xÌ": 3, "<|endoftext|>": 4}`)},
			"merges.txt":            {Data: []byte("x Ì\n")},
		})
		if err != nil {
			t.Fatal(err)
		}
		if got, err := tok.Encode("x\u0301"); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s gives %v (%v), want %v", modelType, got, err, want)
		}
	}
}
