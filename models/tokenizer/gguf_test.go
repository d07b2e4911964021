package tokenizer

import (
	"errors"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// convert returns the metadata that a converter would write for a test tokenizer.
func convert(t *testing.T, name, model, pre string) map[string]any {
	tok := fixture(t, name)
	data, err := os.ReadFile("../../testdata/tokenizers/" + name + "/tokenizer.json")
	if err != nil {
		t.Fatal(err)
	}
	tokens, types, scores := make([]string, tok.Size()), make([]int32, tok.Size()), make([]float32, tok.Size())
	for id := range tokens {
		tokens[id], _ = tok.Token(id)
		types[id], scores[id] = normalPiece, -float32(id)
		if added := tok.vocab.added[id]; added != nil {
			types[id] = map[bool]int32{true: controlPiece, false: userPiece}[added.Special]
		}
	}
	var merges []string
	for _, pair := range gjson.GetBytes(data, "model.merges").Array() {
		merges = append(merges, pair.Get("0").Str+" "+pair.Get("1").Str)
	}
	metadata := map[string]any{}
	for key, value := range map[string]any{"model": model, "pre": pre, "tokens": tokens, "token_type": types, "scores": scores, "merges": merges} {
		metadata[ggufPrefix+key] = value
	}
	if ids, _ := tok.Encode(""); len(ids) > 0 {
		metadata[ggufPrefix+"bos_token_id"], metadata[ggufPrefix+"add_bos_token"] = uint32(ids[0]), true
	}
	return metadata
}

func TestGGUFMatchesFolder(t *testing.T) {
	for name, c := range map[string]struct{ model, pre string }{
		"llama3": {"gpt2", "llama-bpe"}, "qwen": {"gpt2", "qwen2"}, "command_r": {"gpt2", "command-r"},
		"gemma": {"llama", "default"}, "llama2": {"llama", "default"}, "gemma/4": {"gemma4", ""}, "qwen/3.5": {"gpt2", "qwen35"},
	} {
		name, _, _ = strings.Cut(name, "/")
		metadata := convert(t, name, c.model, c.pre)
		if name == "gemma" {
			metadata[ggufPrefix+"add_space_prefix"] = false
		}
		tok, err := FromGGUF(metadata)
		if err != nil {
			t.Fatal(err)
		}
		for _, text := range []string{"", "The cat's  edge, I'LL go.\n\n x 12345", "Kantō ☃ 海 aaaaaaa<think>"} {
			want, _ := fixture(t, name).Encode(text)
			got, err := tok.Encode(text)
			if decoded, _ := tok.Decode(got, DecodeOptions{}); err != nil || !slices.Equal(got, want) || decoded != text {
				t.Errorf("%s: %q gives %v, %v and back %q; want %v", name, text, got, err, decoded, want)
			}
		}
	}
}

func TestGGUFDigits(t *testing.T) {
	for pre, want := range map[string][]int{
		"llama-bpe": {0, 1, 2, 2, 2, 3, 3}, "smaug-bpe": {0, 1, 2, 2, 2, 3, 3}, "gpt-2": {0, 1, 1, 1, 1, 1, 1},
		"qwen2": {0, 1, 2, 3, 4, 5, 6}, "smollm": {0, 1, 2, 3, 4, 5, 6}, "deepseek-r1-qwen": {0, 1, 2, 3, 4, 5, 6}, "tekken": {0, 1, 2, 3, 4, 5, 6},
		"falcon3": {0, 1, 2, 2, 2, 3, 3}, "dbrx": {0, 1, 2, 2, 2, 3, 3}, "": {0, 1, 2, 2, 2, 3, 3}, "superbpe": {0, 0, 1, 1, 2, 2, 2},
	} {
		tok, err := FromGGUF(convert(t, "llama3", "gpt2", pre))
		if err != nil {
			t.Fatal(err)
		}
		if got := mustTokenize(t, tok, "x 98768", Options{Bare: true, Offsets: true}).Words; !slices.Equal(got, want) {
			t.Errorf("%s cuts words %v, want %v", pre, got, want)
		}
	}
}

func TestGGUFPatternsCompile(t *testing.T) {
	for _, pre := range ggufPres {
		tok, err := FromGGUF(convert(t, "llama3", "gpt2", strings.Fields(pre.names)[0]))
		if err != nil {
			t.Fatal(err)
		}
		checkRoundTrip(t, tok, "It's camelCase,\n  1234 海.")
	}
}

func TestGGUFEndOfTurnIsWholeWhateverItsType(t *testing.T) {
	for _, kind := range []int32{normalPiece, userPiece} {
		metadata := convert(t, "qwen", "gpt2", "qwen2")
		id, _ := fixture(t, "qwen").ID("<|im_end|>")
		metadata[ggufPrefix+"token_type"].([]int32)[id] = kind
		tok, err := FromGGUF(metadata)
		if err != nil {
			t.Fatal(err)
		}
		if got, _ := tok.EncodeBare("<|im_end|>"); !slices.Equal(got, []int{id}) || !tok.IsSpecial(id) {
			t.Errorf("as type %d, it gives %v, want the special token %d", kind, got, id)
		}
	}
}

func TestGGUFRefusals(t *testing.T) {
	good := convert(t, "llama3", "gpt2", "llama-bpe")
	for _, c := range []struct {
		key   string
		value any
		cause string
		kind  error
	}{
		{"pre", "novel", `pre "novel"`, ErrUnsupported},
		{"model", "rwkv", `model "rwkv"`, ErrUnsupported},
		{"model", "none", "no tokenizer", ErrNotFound},
		{"tokens", 3, "tokens is of type int", nil},
		{"token_type", []int32{1}, "1 token types", nil},
		{"bos_token_id", uint64(9999), "is 9999", nil},
		{"merges", []string{"x"}, "merge 1", nil},
	} {
		metadata := maps.Clone(good)
		metadata[ggufPrefix+c.key] = c.value
		if _, err := FromGGUF(metadata); err == nil || !strings.Contains(err.Error(), c.cause) || c.kind != nil && !errors.Is(err, c.kind) {
			t.Errorf("error %v, want one naming %s", err, c.cause)
		}
	}
}
