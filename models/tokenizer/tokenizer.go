// Package tokenizer turns text into token ids and back, from the files in a
// Hugging Face model folder or the metadata of a GGUF file.
//
// It covers WordPiece (BERT), Unigram (XLM-R, Marian) and BPE (RoBERTa, Llama,
// Qwen, Gemma), and gives the ids of AutoTokenizer in transformers 5. [Load]
// refuses any part or setting that it lacks by name. Text is never padded, and
// is truncated only on request.
package tokenizer

// A Tokenizer is made by [Load], [LoadFS] or [FromGGUF]. It is safe for
// concurrent use.
type Tokenizer struct {
	vocab    *vocabulary
	roles    map[Role]int
	pipeline pipeline
	frame    frame
	decoder  decoder
	habits
	target *Tokenizer // if the model writes another language than it reads

	chat, toolUse chatTemplate
}

// habits are the settings that lie outside the pipeline.
type habits struct {
	maxTokens    int
	truncateLeft bool
	typed        bool // the model is given type ids
	literal      bool // Options.Literal is always on
}

// Encode returns the ids of text as the model expects them, within its special
// tokens: <s> text </s> for RoBERTa, <s> text for Llama 2.
//
// A special token spelled out in text, such as <mask>, becomes that token's id.
// Invalid UTF-8 is an error. [Tokenizer.Tokenize] has more options.
func (t *Tokenizer) Encode(text string) ([]int, error) {
	e, err := t.Tokenize(text, Options{})
	return e.IDs, err
}

// EncodePair is like [Tokenizer.Encode] for two texts that the model reads
// together: <s> first </s></s> second </s> for RoBERTa.
func (t *Tokenizer) EncodePair(first, second string) ([]int, error) {
	e, err := t.TokenizePair(first, second, Options{})
	return e.IDs, err
}

// EncodeBare is like [Tokenizer.Encode], but puts no tokens around the text.
func (t *Tokenizer) EncodeBare(text string) ([]int, error) {
	e, err := t.Tokenize(text, Options{Bare: true})
	return e.IDs, err
}

// MaxTokens returns the length that the tokenizer's files give for its model,
// model_max_length, if they give one. Only [Options.MaxTokens] limits a text.
func (t *Tokenizer) MaxTokens() (int, bool) { return t.maxTokens, t.maxTokens > 0 }

// Target returns the tokenizer for the text that the model writes. That is t
// itself, except for Marian, which cuts each language in its own way.
func (t *Tokenizer) Target() *Tokenizer {
	if t.target != nil {
		return t.target
	}
	return t
}
