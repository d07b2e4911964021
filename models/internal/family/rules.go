package family

import (
	"encoding/json"
	"math"
	"slices"

	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/decoder"
	"github.com/heed/heed/models/internal/files"
	"github.com/heed/heed/softmax"
)

const generationFile = "generation_config.json"

// readRules reads the settings that transformers obeys when it does not sample. Like it, it takes them
// from config.json only if they have no file of their own.
func readRules(c *checkpoint.Checkpoint) decoder.Rules {
	file := c.ReadConfig(generationFile)
	if !file.Exists() {
		file = c.Config
	}
	count := func(key string) int { return file.Int(key, 0, 0, math.MaxInt32) }
	ids := func(key string) []int { return oneOrMore[int](file, key) }
	r := decoder.Rules{
		End: ids("eos_token_id"), Stop: oneOrMore[string](file, "stop_strings"),
		BannedFirst: ids("begin_suppress_tokens"), ForcedFirst: ids("forced_bos_token_id"), ForcedLast: ids("forced_eos_token_id"),
		NoRepeat: count("no_repeat_ngram_size"), RepetitionPenalty: float32(file.Positive("repetition_penalty", 1)),
		MinNew: count("min_new_tokens"), MaxNew: count("max_new_tokens"),
		Beams: count("num_beams"), LengthPenalty: checkpoint.Setting(file, "length_penalty", 1.0),
		Renormalize: checkpoint.Setting(file, "renormalize_logits", false), Unsupported: unsupportedRule(file),
	}
	if checkpoint.Setting(file, "do_sample", false) {
		r.Sampling = readSampling(file)
	}
	if !file.Has("min_new_tokens") {
		r.MinLength = count("min_length")
	}
	const placeholder = 20 // which older versions of transformers wrote into every file
	if length := count("max_length"); length != placeholder {
		r.MaxLength = length
	}
	switch checkpoint.Setting[any](file, "early_stopping", false) {
	case true:
		r.Stopping = decoder.StopEarly
	case "never":
		r.Stopping = decoder.StopNever
	}
	for _, pair := range checkpoint.Setting[[][2]json.RawMessage](file, "sequence_bias", nil) {
		var run []int
		var bias float64
		if json.Unmarshal(pair[0], &run) != nil || json.Unmarshal(pair[1], &bias) != nil || len(run) == 0 {
			file.Refuse("sequence_bias", "must list pairs of some ids and a number")
			break
		}
		r.Biases = append(r.Biases, decoder.Bias{Run: run, By: float32(min(max(bias, -math.MaxFloat32), math.MaxFloat32))})
	}
	for _, run := range checkpoint.Setting[[][]int](file, "bad_words_ids", nil) {
		if len(run) > 1 || len(run) == 1 && !slices.Contains(r.End, run[0]) { // transformers never bans an end token
			r.Biases = append(r.Biases, decoder.Ban(run...))
		}
	}
	for _, id := range ids("suppress_tokens") {
		r.Biases = append(r.Biases, decoder.Ban(id))
	}
	return r
}

// readSampling has transformers' defaults.
func readSampling(file checkpoint.Config) softmax.Sampling {
	number := func(key string, otherwise float64) float32 { return float32(checkpoint.Setting(file, key, otherwise)) }
	if number("temperature", 1) == 0 {
		return softmax.Sampling{}
	}
	return softmax.Sampling{Temperature: number("temperature", 1), TopK: max(int(number("top_k", 50)), 0), TopP: number("top_p", 1), MinP: number("min_p", 0)}
}

// oneOrMore returns a setting that is one value, or a list of them.
func oneOrMore[T any](file checkpoint.Config, key string) []T {
	if _, isList := checkpoint.Setting[any](file, key, nil).([]any); isList || !file.Has(key) {
		return checkpoint.Setting[[]T](file, key, nil)
	}
	return []T{checkpoint.Setting(file, key, *new(T))}
}

// unsupportedRule names a setting that would change transformers' text, and is not implemented.
func unsupportedRule(file checkpoint.Config) error {
	for _, rule := range []struct {
		key string
		off any
	}{
		{"encoder_repetition_penalty", 1.0}, {"encoder_no_repeat_ngram_size", 0.0}, {"exponential_decay_length_penalty", nil},
		{"guidance_scale", 1.0}, {"watermarking_config", nil}, {"token_healing", false}, {"max_time", nil},
		{"penalty_alpha", 0.0}, {"dola_layers", nil}, {"num_beam_groups", 1.0}, {"constraints", nil}, {"force_words_ids", nil},
	} {
		if checkpoint.Setting(file, rule.key, rule.off) != rule.off {
			return files.Unsupportedf("the model's generation setting %s is not supported; remove it to generate without it", rule.key)
		}
	}
	return nil
}
