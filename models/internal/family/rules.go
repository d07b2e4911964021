package family

import (
	"slices"

	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/decoder"
)

// GenerationConfig returns, for a key, the file that has it: generation_config.json, or else config.json.
func GenerationConfig(c *checkpoint.Checkpoint) func(key string) checkpoint.Config {
	generation := c.ReadConfig("generation_config.json")
	return func(key string) checkpoint.Config {
		if generation.Has(key) {
			return generation
		}
		return c.Config
	}
}

func readRules(c *checkpoint.Checkpoint) decoder.Rules {
	file := GenerationConfig(c)
	count := func(key string) int { return file(key).Int(key, 0, 0, MaxSize) }
	ids := func(key string) []int { // one id, or a list of them
		if _, isOne := checkpoint.Setting[any](file(key), key, nil).(float64); isOne {
			return []int{checkpoint.Setting(file(key), key, 0)}
		}
		return checkpoint.Setting[[]int](file(key), key, nil)
	}
	const start, badWords, marianStart = "decoder_start_token_id", "bad_words_ids", 58100
	r := decoder.Rules{
		End: ids("eos_token_id"), Start: checkpoint.Setting(file(start), start, marianStart),
		BannedFirst: ids("begin_suppress_tokens"), ForcedFirst: ids("forced_bos_token_id"), ForcedLast: ids("forced_eos_token_id"),
		NoRepeat: count("no_repeat_ngram_size"), MinLength: count("min_length"), MinNew: count("min_new_tokens"),
	}
	r.Renormalize = checkpoint.Setting(file("renormalize_logits"), "renormalize_logits", false)
	switch checkpoint.Setting[any](file("early_stopping"), "early_stopping", false) {
	case true:
		r.Stopping = decoder.StopEarly
	case "never":
		r.Stopping = decoder.StopNever
	}
	for _, run := range checkpoint.Setting[[][]int](file(badWords), badWords, nil) {
		if len(run) > 1 || len(run) == 1 && !slices.Contains(r.End, run[0]) { // transformers never bans an end token
			r.Banned = append(r.Banned, run)
		}
	}
	for _, id := range ids("suppress_tokens") {
		r.Banned = append(r.Banned, []int{id})
	}
	return r
}
