package serve

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/heed/heed/models"
	"github.com/heed/heed/models/grammar"
	"github.com/heed/heed/softmax"
)

const (
	maxChoices      = 16 // of a request, over all its prompts
	maxStops        = 16
	maxStopBytes    = 256
	maxAlternatives = 20
)

// settings are what requests for chat and for completions share. A nil one was not given.
type settings struct {
	model, alternativesKey                     string
	maxTokens, n, topK, alternatives           *int
	temperature, topP, minP, repetitionPenalty *float32
	presencePenalty, frequencyPenalty          float32
	seed                                       int64
	logitBias                                  map[int]float32
	logProbs, stream                           bool
	stop                                       json.RawMessage
	regex                                      *string
	streamOptions                              struct {
		IncludeUsage       bool `json:"include_usage"`
		IncludeObfuscation bool `json:"include_obfuscation"`
	}
	format struct {
		Type       string
		JSONSchema struct {
			Name, Description string
			Strict            bool
			Schema            json.RawMessage
		} `json:"json_schema"`
	}
}

func (s *settings) targets() object {
	return object{
		"model": &s.model, "max_tokens": &s.maxTokens, "n": &s.n, "temperature": &s.temperature, "top_k": &s.topK, "top_p": &s.topP, "min_p": &s.minP,
		"repetition_penalty": &s.repetitionPenalty, "presence_penalty": &s.presencePenalty, "frequency_penalty": &s.frequencyPenalty,
		"seed": &s.seed, "logit_bias": &s.logitBias, "stop": &s.stop, "stream": &s.stream, "stream_options": &s.streamOptions,
		"response_format": &s.format, "regex": &s.regex,
	}
}

// take copies a setting, if it was given and is within its range.
func take[T int | float32](to *T, key string, given *T, least, most T) error {
	if given == nil {
		return nil
	}
	if *to = *given; *to < least || *to > most {
		return invalid(key, "is %v, but must be from %v to %v", *to, least, most)
	}
	return nil
}

// writing returns the model's own settings, overlaid with the request's, and the number of choices.
func (s *settings) writing(m *served) (w models.Writing, choices int, err error) {
	w, choices = models.Writing{Sampling: m.Sampling(), Seed: uint64(s.seed), LogitBias: s.logitBias, LogProbs: s.logProbs}, 1
	err = cmp.Or(
		take(&w.MaxNew, "max_tokens", s.maxTokens, 1, math.MaxInt32), take(&choices, "n", s.n, 1, maxChoices),
		take(&w.Temperature, "temperature", s.temperature, 0, 2), take(&w.TopK, "top_k", s.topK, -1, math.MaxInt32),
		take(&w.TopP, "top_p", s.topP, 0, 1), take(&w.MinP, "min_p", s.minP, 0, 1),
		take(&w.RepetitionPenalty, "repetition_penalty", s.repetitionPenalty, 0.01, 100),
		take(&w.PresencePenalty, "presence_penalty", &s.presencePenalty, -2, 2), take(&w.FrequencyPenalty, "frequency_penalty", &s.frequencyPenalty, -2, 2),
		take(&w.Alternatives, s.alternativesKey, s.alternatives, 0, maxAlternatives))
	if w.Alternatives > 0 && !w.LogProbs {
		err = cmp.Or(err, invalid(s.alternativesKey, "needs logprobs to be true"))
	}
	if w.TopK = max(w.TopK, 0); s.temperature != nil && w.Temperature == 0 || s.topP != nil && w.TopP == 0 {
		w.Sampling = softmax.Sampling{RepetitionPenalty: w.RepetitionPenalty}
	}
	for _, bias := range s.logitBias {
		err = cmp.Or(err, take(new(float32), "logit_bias", &bias, -100, 100))
	}
	for _, stop := range gjson.ParseBytes(s.stop).Array() {
		if w.Stop = append(w.Stop, stop.Str); stop.Str == "" || len(stop.Str) > maxStopBytes || len(w.Stop) > maxStops {
			return w, 0, invalid("stop", "must be up to %d texts of 1 to %d bytes", maxStops, maxStopBytes)
		}
	}
	if s.streamOptions.IncludeObfuscation {
		err = invalid("stream_options.include_obfuscation", "is not supported")
	}
	t, noTokenizer := m.Tokenizer()
	if noTokenizer == nil {
		w.End = t.BoundaryIDs()
	}
	return w, choices, cmp.Or(err, noTokenizer)
}

// grammarOf returns what the answer must fit, or nil.
func (h *Handler) grammarOf(s *settings) (g *grammar.Grammar, err error) {
	kind, source := cmp.Or(s.format.Type, "text"), string(s.format.JSONSchema.Schema)
	switch {
	case !slices.Contains([]string{"text", "json_object", "json_schema"}, kind) || (kind == "json_schema") != (source != ""):
		return nil, invalid("response_format", "must have the type text or json_object, or else json_schema and json_schema.schema")
	case s.regex != nil && (kind != "text" || len(*s.regex) > grammar.MaxSchemaBytes):
		return nil, invalid("regex", "does not go with response_format, and may have up to %d bytes", grammar.MaxSchemaBytes)
	case s.regex != nil:
		kind, source = "regex", *s.regex
	case kind == "text":
		return nil, nil
	case kind == "json_object":
		source = `{"type": "object"}`
	}
	if g, ok := h.grammars.Get(kind + source); ok {
		return g, nil
	}
	if kind == "regex" {
		g, err = grammar.Regexp(source)
	} else {
		g, err = grammar.Schema([]byte(source))
	}
	if err == nil {
		h.grammars.Add(kind+source, g)
	}
	return g, err
}
