package tokenizer

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf8"
)

// contents is a folder's contents by name.
type contents map[string]string

const (
	byteLevelJSON = `{"version": "1.0", "truncation": null, "padding": null, "normalizer": null,
"added_tokens": [{"id": 0, "content": "<s>", "special": true}, {"id": 1, "content": "</s>", "special": true}],
"pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false, "use_regex": true},
"post_processor": {"type": "RobertaProcessing", "cls": ["<s>", 0], "sep": ["</s>", 1]},
"decoder": {"type": "ByteLevel"},
"model": {"type": "BPE", "dropout": null, "vocab": ` + smallVocab + `, "merges": ["a b", "Ġ ab", "# #"]}}`
	smallVocab = `{"<s>": 0, "</s>": 1, "<mask>": 2, "a": 3, "b": 4, "Ġ": 5, "ab": 6, "Ġab": 7, "#": 8, "##": 9, "<|endoftext|>": 10}`

	newerSpelling = `"pre_tokenizer": {"type": "Metaspace", "replacement": "\u2581", "prepend_scheme": "first", "split": false}`
	llamaJSON     = `{"added_tokens": [{"id": 0, "content": "<s>", "special": true, "normalized": false}], ` + newerSpelling + `,
"post_processor": {"type": "TemplateProcessing", "special_tokens": {"<s>": {"ids": [0]}},
  "single": [{"SpecialToken": {"id": "<s>"}}, {"Sequence": {"id": "A"}}],
  "pair": [{"Sequence": {"id": "A"}}, {"Sequence": {"id": "B"}}]},
"decoder": {"type": "Sequence", "decoders": [{"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
  {"type": "ByteFallback"}, {"type": "Fuse"}, {"type": "Strip", "content": " ", "start": 1, "stop": 0}]},
"model": {"type": "BPE", "byte_fallback": true, "vocab": {"<s>": 0, "▁": 1, "a": 2, "▁a": 3, "<0x21>": 4}, "merges": [["▁", "a"]]}}`
	olderSpelling = `"normalizer": {"type": "Sequence", "normalizers": [{"type": "Prepend", "prepend": "▁"},
  {"type": "Replace", "pattern": {"String": " "}, "content": "▁"}]}`

	configFile = "tokenizer_config.json"
)

var (
	byteLevelFiles = contents{"tokenizer.json": byteLevelJSON}
	llamaFiles     = contents{"tokenizer.json": llamaJSON}
	bertFiles      = contents{"vocab.txt": "[UNK]\n[CLS]\n[SEP]\n[MASK]\na\nb\n##b\nkanto\nて\né\n語\n"}
	unigramFiles   = contents{"tokenizer.json": `{"added_tokens": [{"id": 2, "content": "<s>", "special": true}],
"model": {"unk_id": 1, "vocab": [["a", -1], ["?", 0], ["<s>", 0], ["<0x21>", 0]]}}`}
	vocabFiles = contents{"vocab.json": smallVocab, "merges.txt": "#version: 0.2\n# #\na b\nĠ ab\n"}
)

func (f contents) with(name, content string) contents {
	f = maps.Clone(f)
	f[name] = content
	return f
}

// edit replaces some text in tokenizer.json.
func (f contents) edit(from, to string) contents {
	if !strings.Contains(f["tokenizer.json"], from) {
		panic("tokenizer.json lacks " + from)
	}
	return f.with("tokenizer.json", strings.Replace(f["tokenizer.json"], from, to, 1))
}

func (f contents) withAdded(token string) contents {
	return f.edit(`"added_tokens": [`, `"added_tokens": [{"id": 20, `+token+`}, `)
}

func (f contents) withClass(class, settings string) contents {
	return f.with(configFile, `{"tokenizer_class": "`+class+`Tokenizer", `+settings+`}`)
}

func (f contents) withPattern(pattern string) contents {
	return f.edit(newerSpelling, `"pre_tokenizer": {"type": "Split", "behavior": "Isolated", "pattern": {"Regex": "`+pattern+`"}}`)
}

func (f contents) load() (*Tokenizer, error) {
	dir := fstest.MapFS{}
	for name, content := range f {
		dir[name] = &fstest.MapFile{Data: []byte(content)}
	}
	return LoadFS(dir)
}

func (f contents) mustLoad(t *testing.T) *Tokenizer {
	t.Helper()
	tok, err := f.load()
	if err != nil {
		t.Fatal(err)
	}
	return tok
}

func spellings(tok *Tokenizer, ids []int) []string {
	tokens := make([]string, len(ids))
	for i, id := range ids {
		tokens[i], _ = tok.Token(id)
	}
	return tokens
}

func TestSettings(t *testing.T) {
	older := llamaFiles.edit(newerSpelling, olderSpelling)
	for name, c := range map[string]struct {
		files      contents
		text, want string
	}{
		"merges as strings":      {byteLevelFiles, "ab ab", "<s> ab Ġab </s>"},
		"merges as pairs":        {byteLevelFiles.edit(`"a b"`, `["a", "b"]`), "ab", "<s> ab </s>"},
		"untyped model":          {byteLevelFiles.edit(`"type": "BPE",`, ""), "ab", "<s> ab </s>"},
		"prefix":                 {byteLevelFiles.edit("false", "true"), "ab<s>ab", "<s> Ġab <s> Ġab </s>"},
		"prefix in config":       {byteLevelFiles.withClass("Roberta", `"add_prefix_space": true`), "ab", "<s> Ġab </s>"},
		"prefix without a class": {byteLevelFiles.with(configFile, `{"add_prefix_space": true}`), "ab", "<s> ab </s>"},
		"no prefix, no class":    {llamaFiles.with(configFile, `{"add_prefix_space": false}`), "a", "<s> ▁a"},
		"swallowed added token":  {byteLevelFiles.withAdded(`"content": "\n", "lstrip": true, "rstrip": true`), "a\n\nb", "<s> a \n b </s>"},
		"one space, not legacy":  {older.withClass("Llama", `"legacy": false`), " a", "<s> ▁a"},
		"legacy":                 {older.withClass("Llama", `"legacy": true`), "a<s>a", "<s> ▁a <s> ▁a"},
		"class of another kind":  {byteLevelFiles.withClass("Llama", `"legacy": true`), "ab ab", "<s> ab Ġab </s>"},
		"no regex":               {byteLevelFiles.edit(`"use_regex": true`, `"use_regex": false`).edit(`"# #"`, `"a #"`).edit(`"##"`, `"a#"`), "a#", "<s> a# </s>"},
		"ignore merges":          {byteLevelFiles.edit(`"dropout": null`, `"ignore_merges": true`).edit(`, "# #"`, ""), "##", "<s> ## </s>"},
		"metaspace, no split":    {llamaFiles.edit(`, "split": false`, ""), "a a", "<s> ▁a ▁a"},
		"unspelled":              {byteLevelFiles, "azb", "<s> ab </s>"},
		"fused unknown":          {llamaFiles.edit(`"byte_fallback"`, `"unk_token": "<s>", "fuse_unk": true, "byte_fallback"`), "aéé!", "<s> ▁a <s> <0x21>"},
		"token without an id":    {llamaFiles.with(configFile, `{"pad_token": "[PAD]"}`), "[PAD]", "<s> [PAD]"},
		"split special tokens":   {byteLevelFiles.with(configFile, `{"split_special_tokens": true}`), "a<s>", "<s> a </s>"},
		"word level":             {contents{"tokenizer.json": `{"pre_tokenizer": {"type": "Whitespace"}, "model": {"vocab": {"?": 0, "ab": 1}, "unk_token": "?"}}`}, "ab a", "ab ?"},
		"accents":                {bertFiles, "Kantō で", "[CLS] kanto て [SEP]"},
		"controls":               {bertFiles, "a\nb a\u200Bb", "[CLS] a b a ##b [SEP]"},
		"long word":              {bertFiles, "a" + strings.Repeat("b", 100), "[CLS] [UNK] [SEP]"},
		"PoNet":                  {bertFiles.with("config.json", `{"model_type": "ponet", "x": NaN}`), "AB", "[CLS] a ##b [SEP]"},
		"vocab.txt from Windows": {contents{"vocab.txt": "\uFEFF" + strings.ReplaceAll(bertFiles["vocab.txt"], "\n", "\r\n")}, "ab", "[CLS] a ##b [SEP]"},
		"unknowns in a row":      {unigramFiles, "a☃☃a", "a ? a"},
		"unigram in bytes":       {unigramFiles.edit(`"unk_id"`, `"byte_fallback": true, "unk_id"`), "a!a☃", "a <0x21> a ?"},
		"lstrip":                 {byteLevelFiles.withAdded(`"content": "X", "lstrip": true`), "a \n X ab", "<s> a X Ġab </s>"},
		"rstrip":                 {byteLevelFiles.withAdded(`"content": "X", "rstrip": true`), "a X \n ab", "<s> a Ġ X ab </s>"},
		"single word":            {byteLevelFiles.withAdded(`"content": "ba", "single_word": true`), "ba bab", "<s> ba Ġ b ab </s>"},
		"longest added":          {byteLevelFiles.withAdded(`"content": "<s>a", "special": true`), "<s>a<s>b", "<s> <s>a <s> b </s>"},
		"verbatim goes first":    {byteLevelFiles.withAdded(`"content": "a<s>"`), "a<s>", "<s> a <s> </s>"},
		"vocab and merges":       {vocabFiles, "## <mask>", "<s> ## <mask> </s>"},
		"no version line":        {vocabFiles.with("merges.txt", "# #"), "##", "<s> ## </s>"},
		"BOM and CRLF":           {vocabFiles.with("merges.txt", "\uFEFF#version: 0.2\r\na b\r\n\r\nĠ ab").with("vocab.json", "\uFEFF"+smallVocab+"\r\n"), " ab", "<s> Ġab </s>"},
		"gpt2":                   {vocabFiles.with("config.json", `{"model_type": "gpt2"}`), "ab<|endoftext|>", "ab <|endoftext|>"},
		"gpt2 with BOS":          {vocabFiles.with(configFile, `{"tokenizer_class": "GPT2Tokenizer", "add_bos_token": true}`), "ab", "<|endoftext|> ab"},
		"special tokens map":     {vocabFiles.with("special_tokens_map.json", `{"mask_token": {"content": "<mask>"}, "cls_token": "</s>"}`), " <mask>", "</s> Ġ <mask> </s>"},
		"added tokens file":      {vocabFiles.with("added_tokens.json", `{"ba": 11}`), "bab", "<s> ba b </s>"},
		"added tokens decoder":   {byteLevelFiles.with(configFile, `{"added_tokens_decoder": {"0": {"content": "<s>", "rstrip": true}}}`), "<s> a", "<s> <s> a </s>"},
		"extra special":          {vocabFiles.with(configFile, `{"additional_special_tokens": ["ab"]}`), " ab", "<s> Ġ ab </s>"},
		"metaspace first":        {llamaFiles, "a!<s>a", "<s> ▁a <0x21> <s> a"},
		"metaspace always":       {llamaFiles.edit("first", "always"), " a<s>a", "<s> ▁a <s> ▁a"},
		"metaspace never":        {llamaFiles.edit("first", "never"), "a a", "<s> a ▁a"},
		"older spelling":         {older, " a<s>a", "<s> ▁ ▁a <s> ▁a"},
		"older, normalized":      {older.edit(`"normalized": false`, `"normalized": true`), "a <s>a", "<s> ▁a <s> a"},
		"llama with no prefix":   {older.withClass("Llama", `"add_prefix_space": false`), "a a", "<s> a ▁a"},
	} {
		t.Run(name, func(t *testing.T) {
			tok := c.files.mustLoad(t)
			ids, err := tok.Encode(c.text)
			if got := strings.Join(spellings(tok, ids), " "); err != nil || got != c.want {
				t.Errorf("%q gives %q, %v; want %q", c.text, got, err, c.want)
			}
		})
	}
}

// checkRefusals expects each folder's error to hold its key, and to wrap kind
// and no other sentinel.
func checkRefusals(t *testing.T, kind error, cases map[string]contents) {
	t.Helper()
	for cause, f := range cases {
		_, err := f.load()
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("error %v, want one naming %s", err, cause)
		}
		if errors.Is(err, errors.ErrUnsupported) != errors.Is(err, ErrUnsupported) {
			t.Errorf("%v must match both ErrUnsupported or neither", err)
		}
		for _, sentinel := range []error{ErrUnsupported, ErrNotFound} {
			if errors.Is(err, sentinel) != errors.Is(kind, sentinel) {
				t.Errorf("%s: error %v, want one of kind %v", cause, err, kind)
			}
		}
	}
}

func TestUnsupported(t *testing.T) {
	checkRefusals(t, ErrUnsupported, map[string]contents{
		"Novel":              {"tokenizer.json": `{"model": {"type": "Novel"}}`},
		"spiece.model":       {"spiece.model": "x"},
		"dropout":            byteLevelFiles.edit(`"dropout": null`, `"dropout": 0.1`),
		"end_of_word_suffix": byteLevelFiles.edit(`"dropout": null`, `"end_of_word_suffix": "</w>"`),
		"novelty":            byteLevelFiles.edit(`"dropout": null`, `"novelty": 1`),
		"oddity":             byteLevelFiles.edit(`"use_regex"`, `"oddity"`),
		"Nmt":                byteLevelFiles.edit(`"normalizer": null`, `"normalizer": {"type": "Nmt"}`),
		"CTC":                llamaFiles.edit("Fuse", "CTC"),
		`template "pair"`:    llamaFiles.edit(`"B"`, `"A"`),
		`"&&"`:               llamaFiles.withPattern("[a-z&&b]"),
		`pattern "(a"`:       llamaFiles.withPattern("(a"),
		"auto_map":           llamaFiles.with(configFile, `{"auto_map": {"AutoTokenizer": ["a.B", null]}}`),
		"CLIPTokenizer":      vocabFiles.with(configFile, `{"tokenizer_class": "CLIPTokenizer"}`),
		"BertJapanese":       bertFiles.with(configFile, `{"tokenizer_class": "BertJapaneseTokenizer"}`),
	})
}

func TestBroken(t *testing.T) {
	checkRefusals(t, nil, map[string]contents{
		"not valid JSON":        {"tokenizer.json": byteLevelJSON[:100]},
		"no model":              {"tokenizer.json": "null"},
		"merges.txt":            {"vocab.json": smallVocab},
		"vocab.json":            {"merges.txt": "a b"},
		"merges.txt is empty":   vocabFiles.with("merges.txt", ""),
		"merges.txt line 2":     vocabFiles.with("merges.txt", "a b\na"),
		"CR alone":              vocabFiles.with("merges.txt", "#version: 0.2\ra b\r"),
		"not valid UTF-8":       vocabFiles.with("merges.txt", "\xFF\xFEa\x00"),
		`the token "ba"`:        vocabFiles.with("merges.txt", "b a"),
		"id 1099511627776":      vocabFiles.with("added_tokens.json", `{"X": 1099511627776}`),
		"source.spm: it is cut": {"vocab.json": smallVocab, "source.spm": "x"},
		"unk_id 9":              unigramFiles.edit(`"unk_id": 1`, `"unk_id": 9`),
		"charsmap is damaged":   byteLevelFiles.edit(`"normalizer": null`, `"normalizer": {"type": "Precompiled", "precompiled_charsmap": "/////wAAAAA="}`),
		"truncation_side":       bertFiles.with(configFile, `{"truncation_side": "up"}`),
		"serve as sep_token":    {"vocab.txt": "[CLS]\n[MASK]"},
		"id -3":                 byteLevelFiles.edit(`"a": 3`, `"a": -3`),
		"both have id 4":        byteLevelFiles.edit(`"a": 3`, `"a": 4`),
		"two ids":               byteLevelFiles.withAdded(`"content": "ab"`),
		"0 bytes long":          byteLevelFiles.withAdded(`"content": ""`),
		"257 bytes long":        byteLevelFiles.withAdded(`"content": "` + strings.Repeat("x", 257) + `"`),
		"adds id 99":            byteLevelFiles.edit(`["<s>", 0]`, `["<s>", 99]`),
		"is not two tokens":     byteLevelFiles.edit(`"a b"`, `["a", "b", "a"]`),
		"tokenizer_config.json": byteLevelFiles.with(configFile, `{"pad_token": 3}`),
	})
}

func TestErrorsQuoteAFilesText(t *testing.T) {
	for _, f := range []contents{
		byteLevelFiles.with(configFile, `{"added_tokens_decoder": {"\u001b": {}}}`),
		byteLevelFiles.with(configFile, `{"\u001b_token": "`+strings.Repeat("a", 300)+`"}`),
		byteLevelFiles.edit(`"1.0"`, "\"\u009b\""),
		byteLevelFiles.edit(`"a": 3`, "\"a\": \"\u009b\""),
		byteLevelFiles.edit(`"a b"`, "\"\u009b\""),
		llamaFiles.withPattern("(\u009b"),
	} {
		if _, err := f.load(); err == nil || strings.ContainsAny(err.Error(), "\x1b\u009b") {
			t.Errorf("the error is %q", err)
		}
	}
}

func TestLoadFromDisk(t *testing.T) {
	dir := t.TempDir()
	if _, err := Load(dir); !errors.Is(err, ErrNotFound) {
		t.Errorf("empty folder: %v", err)
	}
	if _, err := Load(filepath.Join(dir, "absent")); !errors.Is(err, fs.ErrNotExist) || errors.Is(err, ErrNotFound) {
		t.Errorf("absent folder: %v", err)
	}
	name := filepath.Join(dir, "tokenizer.json")
	if os.Symlink("absent", name) == nil {
		if _, err := Load(dir); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("dangling link: %v", err)
		}
		os.Remove(name)
	}
	if err := errors.Join(os.WriteFile(name, nil, 0o600), os.Truncate(name, maxFileSize+1)); err != nil {
		t.Fatal(err)
	}
	if _, err := Load(dir); err == nil || !strings.Contains(err.Error(), "limit of 64 MiB") {
		t.Errorf("huge file: %v", err)
	}
}

func TestLookUps(t *testing.T) {
	tok := vocabFiles.with("added_tokens.json", `{"<pad>": 12}`).with(configFile, `{"bos_token": null}`).mustLoad(t)
	roles := map[Role]int{}
	for _, role := range []Role{BOS, EOS, CLS, Sep, Pad, Mask, Unknown} {
		if id, ok := tok.SpecialID(role); ok {
			roles[role] = id
		}
	}
	if want := (map[Role]int{CLS: 0, EOS: 1, Sep: 1, Mask: 2, Pad: 12}); !maps.Equal(roles, want) {
		t.Errorf("roles %v, want %v", roles, want)
	}
	if got := tok.SpecialIDs(); !slices.Equal(got, []int{0, 1, 2, 12}) || tok.Size() != 13 {
		t.Errorf("special ids %v, size %d", got, tok.Size())
	}
	if id, ok := tok.ID("Ġab"); id != 7 || !ok {
		t.Errorf("ID gives %d, %t", id, ok)
	}
	if token, ok := tok.Token(11); ok {
		t.Errorf("unused id has token %q", token)
	}
}

func FuzzLoad(f *testing.F) {
	f.Add(byteLevelJSON, "", "", `{"added_tokens_decoder": {"11": {"content": " ", "rstrip": true}}}`, "ab  <s>")
	f.Add(llamaJSON, "", "", `{"extra_special_tokens": {"x": "a"}}`, "a <s>!")
	f.Add(llamaFiles.edit(newerSpelling, olderSpelling)["tokenizer.json"], "", "", "", " a")
	f.Add("", smallVocab, vocabFiles["merges.txt"], `{"add_prefix_space": true}`, "ab <mask>")
	f.Add(llamaFiles.withPattern(`\\s+|`)["tokenizer.json"], "", "", `{"truncation_side": "left"}`, "a é a")
	f.Add(unigramFiles["tokenizer.json"], "", "", `{"clean_up_tokenization_spaces": true}`, "a☃ .")
	f.Add(unigramFiles.edit(`"model"`, `"normalizer": {"type": "Replace", "pattern": {"Regex": "a*"}, "content": "é"}, "model"`)["tokenizer.json"], "", "", "", "aa☃")
	f.Fuzz(func(t *testing.T, whole, vocab, merges, config, text string) {
		dir := contents{"tokenizer.json": whole, "vocab.json": vocab, "merges.txt": merges, configFile: config}
		maps.DeleteFunc(dir, func(_, content string) bool { return content == "" })
		tok, err := dir.load()
		if err != nil {
			return
		}
		if e, err := tok.TokenizePair(text, text, Options{MaxTokens: 21, Truncate: true, Offsets: true}); err == nil {
			for _, span := range e.Offsets {
				if !utf8.ValidString(text[span.Start:span.End]) {
					t.Errorf("span %v cuts a character", span)
				}
			}
			if _, err := tok.Decode(e.IDs, DecodeOptions{KeepSpecial: true}); err != nil {
				t.Errorf("cannot decode its own ids: %v", err)
			}
		}
	})
}
