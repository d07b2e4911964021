package tokenizer

import (
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"
)

// A ggufPre is what the name in tokenizer.ggml.pre stands for.
type ggufPre struct {
	names      string
	patterns   []string // each cuts the pieces that the one before has left
	composes   bool     // the text is first brought to NFC
	wholeWords bool     // a word that is a token is not merged
	withBOS    bool     // unless the file says otherwise
}

// The patterns, and their parts. Those for GPT-2's words and for single digits have faster code.
const (
	gpt2Words   = "GPT-2"
	oneDigit    = `\p{N}`
	threeDigits = `\p{N}{1,3}`
	contraction = `(?i:'s|'t|'re|'ve|'m|'ll|'d)`
	wordPrefix  = `[^\r\n\p{L}\p{N}]?`
	symbols     = `| ?[^\s\p{L}\p{N}]+`
	spaces      = `|\s*[\r\n]+|\s+(?!\S)|\s+`
	lineBreak   = `[\r\n]`
	bloomWords  = ` ?[^(\s|.,!?…。，、।۔،)]+`
	eastAsian   = `[\u0800-\u9FA5\uAC00-\uD7FF]+`

	// DeepSeek's list of letters lacks some of those that have a case.
	deepSeekLetters = `[\p{Lu}\p{Ll}\p{Lt}-[\u0560-\u0588\u10C7-\u10FF\u1C80-\u1C8A\u2D00-\u2D2D\uA790-\uAB68` +
		"\U00010570-\U000105BC\U00010D50-\U00010D85\U00016E40-\U0001DFFF]]"
)

// llamaWords is the pattern of Llama 3, which takes up to three digits together, and of Qwen, which takes one.
func llamaWords(digits string) string {
	return contraction + `|` + wordPrefix + `\p{L}+|` + digits + symbols + `[\r\n]*` + spaces
}

// markedWords is Qwen3.5's, in which combining marks count as letters.
const markedWords = contraction + `|` + wordPrefix + `[\p{L}\p{M}]+|\p{N}| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*` + spaces

// casedWords also cuts where small letters are followed by capitals.
func casedWords(capital, small, suffix, digits string) string {
	return wordPrefix + capital + `*` + small + `+` + suffix + `|` + wordPrefix + capital + `+` + small + `*` + suffix +
		`|` + digits + symbols + `[\r\n/]*` + spaces
}

// For most of these patterns, llama.cpp knows the case of ASCII's letters only.
const (
	notSmall, notCapital = `[\p{L}\p{M}-[a-z]]`, `[\p{L}\p{M}-[A-Z]]`
	anyCapital, anySmall = `[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]`, `[\p{Ll}\p{Lm}\p{Lo}\p{M}]`
)

var ggufPres = []ggufPre{
	{names: "default", patterns: []string{`[\p{P}$+<=>^~|]+`, gpt2Words, `\p{N}+`, `[0-9]{3}`}},
	{names: "falcon", patterns: []string{"[\\p{P}$+<=>^~|`]+", gpt2Words, `[0-9]{3}`}},
	{names: "gpt-2 phi-2 mpt olmo jais gigachat a.x-4.0 mellum trillion granite-docling exaone4", patterns: []string{gpt2Words}},
	{names: "smollm starcoder refact codeshell exaone minerva-7b", patterns: []string{oneDigit, gpt2Words}},
	{names: "command-r", patterns: []string{oneDigit, gpt2Words}, composes: true},
	{names: "llama-bpe llama3 llama-v3 falcon3 falcon-h1 midm-2.0 lfm2 jina-v5-nano", patterns: []string{llamaWords(threeDigits)}, wholeWords: true, withBOS: true},
	{names: "smaug-bpe dbrx chatglm-bpe", patterns: []string{llamaWords(threeDigits)}},
	{names: "qwen2 deepseek-r1-qwen", patterns: []string{llamaWords(oneDigit)}, composes: true},
	{names: "qwen35", patterns: []string{markedWords}, composes: true},
	{names: "stablelm2 megrez kormo f2llmv2 hunyuan solar-open", patterns: []string{llamaWords(oneDigit)}},
	{names: "seed-coder", patterns: []string{contraction + `|` + wordPrefix + `\p{L}+|` + oneDigit + symbols + spaces}},
	{names: "tekken pixtral", patterns: []string{casedWords(notSmall, notCapital, "", oneDigit)}, wholeWords: true, withBOS: true},
	{names: "gpt-4o llama4 kanana2", patterns: []string{casedWords(notSmall, notCapital, contraction+"?", threeDigits)}},
	{names: "tiny_aya", patterns: []string{`\d{1,3}(?=(?:\d{3})*\b)`, casedWords(anyCapital, anySmall, contraction+"?", threeDigits)}},
	{names: "superbpe", patterns: []string{`\p{N}+`, `[0-9]{1,3}(?=(?:[0-9]{3})*(?![0-9]))`}},
	{names: "poro-chat bloom gpt3-finnish", patterns: []string{bloomWords}},
	{names: "viking", patterns: []string{bloomWords, oneDigit}},
	{names: "deepseek-coder", patterns: []string{lineBreak, `\s?\p{L}+`, `\s?\p{P}+`, eastAsian, oneDigit}},
	{names: "deepseek-llm", patterns: []string{
		lineBreak, `\s?` + deepSeekLetters + `+`, `\s?[!-/:-~\uFF01-\uFF0F\uFF1A-\uFF5E\u2018-\u201F\u3001\u3002]+`, `(?<!\s)\s+\z`, eastAsian, `\p{N}+`,
	}},
	{names: "deepseek-v3 hunyuan-dense", patterns: []string{
		threeDigits, `[\u4E00-\u9FA5\u3040-\u30FF]+`,
		`[!-/:-@\x5B-\x60{-~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+| ?[\p{P}\p{S}]+[\r\n]*` + spaces,
	}},
}

func findGGUFPre(name string) (ggufPre, error) {
	for _, pre := range ggufPres {
		if slices.Contains(strings.Fields(pre.names), name) {
			return pre, nil
		}
	}
	return ggufPre{}, unsupported("%spre %.40q", ggufPrefix, name)
}

func (pre ggufPre) apply(d *definition) {
	if pre.composes {
		d.normalizers = []rewrite{normalForm(norm.NFC)}
	}
	for _, source := range pre.patterns {
		switch source {
		case gpt2Words:
			d.preTokenizers = append(d.preTokenizers, splitLikeGPT2)
		case oneDigit:
			d.preTokenizers = append(d.preTokenizers, splitDigits(true))
		default:
			d.preTokenizers = append(d.preTokenizers, split(mustCompile(source), isolated, false))
		}
	}
	d.useBytes(false, false)
	d.model.IgnoreMerges = pre.wholeWords
}
