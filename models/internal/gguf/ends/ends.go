// Package ends finds the tokens that end a text in a GGUF vocabulary, as llama.cpp does: by their
// names, since converters often give them neither a role nor the type of a control token.
package ends

import "slices"

var names = []string{
	"<|eot_id|>", "<|eom_id|>", "<|end_of_text|>", "<|im_end|>", "<|endoftext|>", "<|end|>", "<|END_OF_TURN_TOKEN|>",
	"<end_of_turn>", "<end_of_utterance>", "<eos>", "<turn|>", "<|tool_response>", "<｜end▁of▁sentence｜>",
	"<|return|>", "<|call|>", "<|calls|>", "<|flush|>", "<|eot|>", "<EOT>", "_<EOT>", "[EOT]", "[EOS]", "[e~[", "</s>",
	// A model that fills in code writes these after a file.
	"<|fim_pad|>", "<fim-pad>", "<fim_pad>", "<|fim_repo|>", "<|repo_name|>", "<fim-repo>", "<REPO>", "<reponame>", "<|file_sep|>",
}

// The types of tokens.
const normal, control = 1, 3

// ByName returns their ids. The types may be missing.
func ByName(tokens []string, types []int32) (ids []int) {
	has := func(token string) bool { return slices.Contains(tokens, token) }
	for id, token := range tokens {
		if !slices.Contains(names, token) {
			continue
		}
		kind := int32(normal)
		if id < len(types) {
			kind = types[id]
		}
		switch {
		case token == "</s>" && (kind == normal || kind != control && has("<eos>")): // a tag of HTML, to Qwen and Gemma
		case token == "<|end|>" && (has("<|return|>") && has("<|call|>") || has("<|calls|>") && has("<|flush|>")): // ends only a part of a reply
		default:
			ids = append(ids, id)
		}
	}
	return ids
}
