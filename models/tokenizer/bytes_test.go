package tokenizer_test

import (
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models/tokenizer"
)

func TestVerbatimTextIsTheTokensBytes(t *testing.T) {
	for _, name := range []string{"llama2", "llama3", "bert", "xlm_roberta"} {
		words, err := tokenizer.Load("../../testdata/tokenizers/" + name)
		testkit.Must(t, err)
		ids, err := words.EncodeBare("the cat , it 's here .")
		testkit.Must(t, err)
		want := ""
		for _, id := range ids {
			want += words.Bytes(id)
		}
		if got, err := words.Decode(ids, tokenizer.DecodeOptions{KeepSpecial: true, Verbatim: true}); err != nil || got != want {
			t.Errorf("%s gives %q (%v), but the bytes are %q", name, got, err, want)
		}
	}
}
