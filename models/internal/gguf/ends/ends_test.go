package ends

import (
	"slices"
	"testing"
)

func TestByName(t *testing.T) {
	const userDefined = 4
	for model, c := range map[string]struct {
		tokens []string
		types  []int32
		want   []int
	}{
		"Qwen2":    {[]string{"</s>", "<|im_start|>", "<|im_end|>", "<|file_sep|>"}, []int32{normal, control, normal, userDefined}, []int{2, 3}},
		"Gemma":    {[]string{"<eos>", "<end_of_turn>", "</s>"}, []int32{control, userDefined, userDefined}, []int{0, 1}},
		"Phi-3":    {[]string{"</s>", "<|end|>"}, []int32{userDefined, userDefined}, []int{0, 1}},
		"gpt-oss":  {[]string{"<|end|>", "<|return|>", "<|call|>"}, []int32{control, control, control}, []int{1, 2}},
		"no types": {[]string{"</s>", "<|eot_id|>"}, nil, []int{1}},
	} {
		if got := ByName(c.tokens, c.types); !slices.Equal(got, c.want) {
			t.Errorf("%s ends at %v, want %v", model, got, c.want)
		}
	}
}
