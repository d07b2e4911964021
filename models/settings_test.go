package models_test

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models"
	"github.com/heed/heed/softmax"
)

var shortPrompt = models.IDs([]int{1, 5, 9})

func withGeneration(t *testing.T, settings string) *models.Model {
	return load(t, withFiles(t, "llama", files{"generation_config.json": settings}))
}

func TestTheRepetitionPenaltySeesTheWholeText(t *testing.T) {
	write := func(model *models.Model, penalty float32) []int {
		return idsOf(generate(t, model, shortPrompt, models.Writing{Sampling: softmax.Sampling{RepetitionPenalty: penalty}, MaxNew: 12}))
	}
	// The biases make every logit positive, and those of the prompt's tokens the largest.
	const biases = `"sequence_bias": [[[1], 400], [[5], 400], [[9], 400], [[20], 300], [[21], 200], [[22], 100]]`
	plain, own := withGeneration(t, "{"+biases+"}"), withGeneration(t, `{"repetition_penalty": 10, `+biases+"}")
	if got := write(plain, 10); !slices.Equal(got[:3], []int{20, 21, 22}) || !slices.Equal(got, write(own, 0)) {
		t.Errorf("with a penalty the reply is %v, and with the model's own %v", got, write(own, 0))
	}
	if got := write(own, 1); !slices.Equal(got, write(plain, 0)) || slices.Contains(got, 20) {
		t.Errorf("with the model's penalty turned off, the reply is %v", got)
	}
}

func TestTheModelsOwnLengthsAndEnds(t *testing.T) {
	const all = 64 - 3
	for settings, want := range map[string]int{
		`{}`: all, `{"max_length": 20}`: all, `{"max_length": 10}`: 7, `{"max_length": 10, "max_new_tokens": 9}`: 9,
		`{"sequence_bias": [[[2], 1e3]]}`:                    all, // the end token of config.json does not count
		`{"sequence_bias": [[[2], 1e3]], "eos_token_id": 2}`: 1,
	} {
		if got := generate(t, withGeneration(t, settings), shortPrompt, models.Writing{}); len(got) != want {
			t.Errorf("with %s, the reply has %d tokens, want %d", settings, len(got), want)
		}
	}
	model := withGeneration(t, `{"max_new_tokens": 2, "forced_eos_token_id": 39}`)
	if got := idsOf(generate(t, model, shortPrompt, models.Writing{MaxNew: 5})); slices.Index(got, 39) != 4 {
		t.Errorf("with a forced end, a reply of 5 tokens is %v", got)
	}
}

func TestTheModelsOwnBeams(t *testing.T) {
	search := func(settings string, opts models.SearchOptions) []models.Reply {
		opts.MaxNew = 5
		replies, err := withGeneration(t, settings).Search(shortPrompt, opts)
		testkit.Must(t, err)
		return replies
	}
	for settings, opts := range map[string]models.SearchOptions{
		`{}`: {Beams: 4, LengthPenalty: 1}, `{"num_beams": 3, "length_penalty": 2}`: {Beams: 3, LengthPenalty: 2}, `{"length_penalty": 0}`: {NoLengthPenalty: true},
	} {
		if got, want := search(settings, models.SearchOptions{}), search(`{"length_penalty": 5}`, opts); !reflect.DeepEqual(got, want) {
			t.Errorf("with %s, the replies are %v, want %v", settings, got, want)
		}
	}
}

func TestAnUnsupportedGenerationSettingRefusesOnlyGenerating(t *testing.T) {
	for key, value := range map[string]string{"guidance_scale": "1.5", "exponential_decay_length_penalty": "[2, 1.1]", "watermarking_config": "{}"} {
		model := withGeneration(t, `{"num_beam_groups": 1, "`+key+`": `+value+"}")
		_, errStream := newCache(t, model, models.CacheOptions{}).NewStream(shortPrompt, models.Writing{}, usual)
		_, errSearch := model.Search(shortPrompt, models.SearchOptions{})
		for _, err := range []error{errStream, errSearch} {
			if testkit.Refused(t, err, key); !errors.Is(err, errors.ErrUnsupported) {
				t.Errorf("%v is not ErrUnsupported", err)
			}
		}
		_, _, err := model.Score(shortPrompt, models.ScoreOptions{})
		testkit.Must(t, err)
	}
}

func TestPythonsInfinityAndNaN(t *testing.T) {
	with := func(name, more string) string {
		text := strings.TrimSpace(readText(t, families+"recipe/"+name))
		return strings.TrimSuffix(text, "}") + ", " + more + "}"
	}
	const unused = `"limits": [-Infinity, Infinity, NaN], "note": "\\\"NaN\\"`
	model := load(t, withFiles(t, "recipe", files{
		"config.json":           with("config.json", unused),
		"1_Pooling/config.json": with("1_Pooling/config.json", unused),
		"tokenizer_config.json": with("tokenizer_config.json", `"model_max_length": Infinity`),
	}))
	testkit.SameBits(t, "embeddings", embedding(t, model, models.Text("the cat")), embedding(t, load(t, families+"recipe"), models.Text("the cat")))
	for more, phrase := range map[string]string{`"layer_norm_eps": NaN`: "layer_norm_eps", `"layer_norm_eps": Infinity`: "layer_norm_eps", unused + `, "hidden_act": "NaN"`: `is "NaN"`} {
		_, err := models.Load(withFiles(t, "recipe", files{"config.json": with("config.json", more)}), models.LoadOptions{})
		testkit.Refused(t, err, phrase)
	}
}

func TestPhi3AsItIsPublished(t *testing.T) {
	config := func(scaling, fraction string) string {
		return withFiles(t, "phi3", files{"config.json": `{"model_type": "phi3", "vocab_size": 40, "hidden_size": 32, "intermediate_size": 12,
			"num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2, "sliding_window": 7, "rope_theta": 50.0,
			"max_position_embeddings": 64, "original_max_position_embeddings": 12, "partial_rotary_factor": ` + fraction + `,
			"rope_scaling": {"type": "` + scaling + `", "short_factor": [1, 1.5, 2], "long_factor": [3, 5, 7]}}`})
	}
	text := models.IDs(readAnswers(t, families+"phi3/answers.json").Decoding.Text)
	score := func(folder string) []float32 {
		_, scores, err := load(t, folder).Score(text, models.ScoreOptions{})
		testkit.Must(t, err)
		return scores
	}
	for _, scaling := range []string{"longrope", "su", "yarn"} {
		testkit.SameBits(t, scaling, score(config(scaling, "0.75")), score(families+"phi3"))
	}
	for phrase, folder := range map[string]string{"rope_scaling.type": config("linear", "0.75"), "partial_rotary_factor": config("su", "0.01")} {
		_, err := models.Load(folder, models.LoadOptions{})
		testkit.Refused(t, err, phrase)
	}
}
