package conformance

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models/tokenizer"
)

func init() { fileRunners["tokenizations.json"] = runTokenizations }

// A tokenization is a case. All but its text and ids may be absent.
type tokenization struct {
	Text           string
	Pair           *string `json:"text_pair"`
	MaxTokens      int     `json:"max_tokens"`
	IDs            []int
	TargetIDs      []int `json:"target_ids"`
	Types, Words   []int
	Offsets        [][2]int
	Tokens         []string
	Decoded, Plain *string // with the special tokens, and without
}

func runTokenizations(t *testing.T, path string) {
	var file struct{ Cases []tokenization }
	data, err := os.ReadFile(path)
	testkit.Must(t, err)
	testkit.Must(t, json.Unmarshal(data, &file))
	if len(file.Cases) == 0 {
		t.Fatal("the file has no cases")
	}
	tok, err := tokenizer.Load(filepath.Dir(path))
	testkit.Must(t, err)
	for _, c := range file.Cases {
		c.checkEncoding(t, tok)
		c.checkDecoding(t, tok, c.Decoded, tokenizer.DecodeOptions{KeepSpecial: true})
		c.checkDecoding(t, tok, c.Plain, tokenizer.DecodeOptions{})
	}
}

func (c tokenization) checkEncoding(t *testing.T, tok *tokenizer.Tokenizer) {
	opts := tokenizer.Options{MaxTokens: c.MaxTokens, Truncate: true, Offsets: c.Offsets != nil}
	got, err := tok.Tokenize(c.Text, opts)
	if c.Pair != nil {
		got, err = tok.TokenizePair(c.Text, *c.Pair, opts)
	}
	testkit.Must(t, err)
	target, err := tok.Target().Encode(c.Text)
	testkit.Must(t, err)
	offsets := convert(got.Offsets, func(s tokenizer.Span) [2]int { return [2]int{s.Start, s.End} })
	tokens := convert(c.IDs, func(id int) string { token, _ := tok.Token(id); return token })
	checkField(t, c.Text, "ids", got.IDs, c.IDs)
	checkField(t, c.Text, "target ids", target, c.TargetIDs)
	checkField(t, c.Text, "types", got.Types, c.Types)
	checkField(t, c.Text, "words", got.Words, c.Words)
	checkField(t, c.Text, "offsets", offsets, c.Offsets)
	checkField(t, c.Text, "tokens", tokens, c.Tokens)
}

func checkField[T comparable](t *testing.T, text, name string, got, want []T) {
	if want != nil && !slices.Equal(got, want) {
		t.Errorf("%+q: %s %v, want %v", text, name, got, want)
	}
}

func (c tokenization) checkDecoding(t *testing.T, tok *tokenizer.Tokenizer, want *string, opts tokenizer.DecodeOptions) {
	if want == nil {
		return
	}
	// Where bytes make no character, the reference spoils all the byte tokens around them.
	if _, fallsBack := tok.ID("<0x00>"); fallsBack && c.MaxTokens > 0 && strings.Contains(*want, "\uFFFD") {
		return
	}
	if got, err := tok.Decode(c.IDs, opts); err != nil || got != *want {
		t.Errorf("%+q: decoded %+q, %v; want %+q", c.Text, got, err, *want)
	}
}
