package models

import (
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models/tokenizer"
)

func TestStopStringsMaySpellSpecialTokens(t *testing.T) {
	codec, err := tokenizer.Load("../testdata/tokenizers/qwen")
	testkit.Must(t, err)
	ids, err := codec.EncodeBare("the<|im_end|> cat<|im_end|>sat")
	testkit.Must(t, err)
	for stop, want := range map[string]string{
		"<|im_end|>": "the$", "t<|im_end|>": "the ca$", "<|im_end|>s": "the cat$",
		"<|im_end|>x": "the catsat", "|": "the catsat", "end": "the catsat", "e c": "th$",
	} {
		r, got := reply{tokenizer: codec, text: codec.NewStream(tokenizer.DecodeOptions{})}, ""
		for i, id := range ids {
			token := Token{ID: id}
			if i == len(ids)-1 {
				token.Ending = EndMaxNew
			}
			r.spell(&token, []string{stop}, nil)
			if got += token.Text; token.Ending == EndString {
				got += "$"
				break
			}
		}
		if got != want {
			t.Errorf("with the stop string %q, the reply is %q, want %q", stop, got, want)
		}
	}
}
