package models_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testing/modelkit"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models"
	"github.com/heed/heed/models/rnope"
	"github.com/heed/heed/models/transformer"
	"github.com/heed/heed/paged"
	"github.com/heed/heed/tensor"
)

type settings = map[string]any

// changed returns a folder with only the config.json and weights of a family, after some changes.
func changed(t *testing.T, family string, config settings, edits ...func(*modelkit.Folder)) string {
	folder := modelkit.Read(t, families+family)
	maps.Copy(folder.Config, config)
	for _, edit := range edits {
		edit(folder)
	}
	return folder.Write(t)
}

func without(names ...string) func(*modelkit.Folder) {
	return func(f *modelkit.Folder) {
		for _, name := range names {
			delete(f.Config, name)
			delete(f.Tensors, name)
		}
	}
}

var someIDs = modelkit.IDs(20, 38)

func scoresOf(t *testing.T, dir string) []float32 {
	t.Helper()
	_, scores, err := load(t, dir).Score(models.IDs(someIDs), models.ScoreOptions{})
	testkit.Must(t, err)
	return scores
}

func TestSettingsThatCannotBeObeyedAreRefusedByName(t *testing.T) {
	for _, c := range []struct {
		family, key string
		value       any
	}{
		{"lfm2", "is_causal", false}, {"qwen35", "is_causal", false}, {"roberta-mask", "is_causal", true}, {"bert-mask", "is_decoder", true},
		{"llama", "rope_parameters", settings{"full_attention": settings{"rope_theta": 5}}},
		{"llama", "per_layer_config", settings{"1": settings{"intermediate_size": 4}}},
		{"llama", "quantization_config", settings{"bits": 4}}, {"llama", "hidden_act", "mish"}, {"llama", "model_type", "mamba"},
		{"bert-mask", "position_embedding_type", "relative_key"}, {"gemma4", "use_bidirectional_attention", "all"},
		{"bert-mask", "transformers_weights", "other.safetensors"},
	} {
		_, err := models.Load(changed(t, c.family, settings{c.key: c.value}), models.LoadOptions{})
		if testkit.Refused(t, err, c.key); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("%s with %s: %v is not ErrUnsupported", c.family, c.key, err)
		}
	}
	_, err := models.Load(changed(t, "llama", nil, without("model.norm.weight")), models.LoadOptions{})
	if testkit.Refused(t, err, "norm.weight"); errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("a damaged file is taken for an unsupported one: %v", err)
	}
}

func TestAnAdapterIsNotPassedOver(t *testing.T) {
	dir := withFiles(t, "llama", files{"adapter_config.json": `{"peft_type": "LORA", "r": 8}`})
	_, incomplete := models.Load(dir, models.LoadOptions{})
	_, withinFS := models.LoadFS(os.DirFS(dir), ".", models.LoadOptions{})
	for phrase, err := range map[string]error{"adapter_model.safetensors": incomplete, "heed merge": withinFS} {
		if testkit.Refused(t, err, phrase); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("%v is not ErrUnsupported", err)
		}
	}
}

func TestWhatTransformersLoadsLoads(t *testing.T) {
	testkit.SameBits(t, "Cohere2 without a window",
		scoresOf(t, changed(t, "cohere2", nil, without("sliding_window"))), scoresOf(t, changed(t, "cohere2", settings{"sliding_window": 4096})))
	both := changed(t, "llama-yarn", nil, func(f *modelkit.Folder) { f.Config["rope_scaling"] = f.Config["rope_parameters"] })
	testkit.SameBits(t, "equal rope_scaling and rope_parameters", scoresOf(t, both), scoresOf(t, families+"llama-yarn"))
	generate(t, load(t, changed(t, "marian", nil, without("final_logits_bias"))), models.IDs(someIDs), models.Writing{MaxNew: 2})
	testkit.Refused(t, load(t, changed(t, "llama", nil, without("lm_head.weight"))).Can(models.Generation), "lm_head")
}

func TestGenerationSettings(t *testing.T) {
	const pad = 39
	padFirst := func(f *modelkit.Folder) { f.Tensors["final_logits_bias"].Values[pad] = 100 }
	for banned, config := range map[bool]settings{false: nil, true: {"bad_words_ids": [][]int{{pad}}}} {
		ids := idsOf(generate(t, load(t, changed(t, "marian", config, padFirst)), models.IDs(someIDs), models.Writing{MaxNew: 4}))
		if slices.Contains(ids, pad) == banned {
			t.Errorf("with pad banned: %v, Marian writes %v", banned, ids)
		}
	}

	dir := changed(t, "llama", nil)
	ids := idsOf(generate(t, load(t, dir), models.IDs(someIDs), models.Writing{MaxNew: 4}))
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "generation_config.json"), fmt.Appendf(nil, `{"eos_token_id": [2, %d]}`, ids[0]), 0o600))
	if got := generate(t, load(t, dir), models.IDs(someIDs), models.Writing{}); len(ids) < 2 || len(got) != 1 || got[0].Ending != models.EndToken {
		t.Errorf("the model writes %v, and %v once the first ends a text", ids, got)
	}
}

func TestMarianUsesItsStoredPositions(t *testing.T) {
	encode := func(edits ...func(*modelkit.Folder)) []float32 {
		model, err := transformer.Load(changed(t, "marian", nil, edits...))
		testkit.Must(t, err)
		states, err := model.Encode([]int{5, 5}, transformer.Options{})
		testkit.Must(t, err)
		return states.Data
	}
	const table = "model.encoder.embed_positions.weight"
	byFormula, stored := encode(without(table)), encode(func(f *modelkit.Folder) { f.Random(table, 64, 8); clear(f.Tensors[table].Values) })
	if testkit.SameBits(t, "one token at two equal positions", stored[:8], stored[8:]); slices.Equal(byFormula[:8], byFormula[8:]) {
		t.Error("the formula's positions make no difference")
	}
}

func TestNumbersThatAreNoneAreErrors(t *testing.T) {
	values := func(name string, x float32) func(*modelkit.Folder) {
		return func(f *modelkit.Folder) { f.Tensors[name].Values[0] = x }
	}
	input := models.IDs(someIDs)
	model := load(t, changed(t, "llama", nil, values("model.layers.1.self_attn.v_proj.weight", testkit.NaN)))
	_, _, err := model.Score(input, models.ScoreOptions{})
	testkit.Refused(t, err, "layer 1", "NaN")
	_, err = model.Search(input, models.SearchOptions{})
	testkit.Refused(t, err, "layer 1", "NaN")
	for _, err := range model.Generate(input, models.GenerateOptions{}) {
		testkit.Refused(t, err, "layer 1", "NaN")
	}
	_, err = load(t, changed(t, "bert-mask", nil, values("bert.encoder.layer.0.attention.self.value.weight", testkit.Inf))).Embed([]models.Input{input}, models.EmbedOptions{})
	testkit.Refused(t, err, "layer 0", "infinity")

	large := changed(t, "llama", nil, values("model.layers.1.self_attn.v_proj.bias", 70000))
	_, _, err = load(t, large).Score(input, models.ScoreOptions{Cache: models.CacheOptions{Storage: paged.Float16}})
	testkit.Refused(t, err, "layer 1", "float16")
	released, err := rnope.Load(large)
	testkit.Must(t, err)
	state, err := rnope.NewState[tensor.Float16](released)
	testkit.Must(t, err)
	testkit.Refused(t, state.Feed(someIDs, rnope.Options{}), "layer 1", "float16")
	_, err = rnope.NewState[float32](nil)
	testkit.Refused(t, err, "model")
}

func TestAPanicInACallbackSpoilsNoText(t *testing.T) {
	for _, family := range []string{"llama", "cohere2"} {
		model, err := rnope.Load(families + family)
		testkit.Must(t, err)
		logits := func(disturb bool) ([]float32, error) {
			state, err := rnope.NewState[float32](model)
			testkit.Must(t, err)
			testkit.Must(t, state.Feed(someIDs[:4], rnope.Options{}))
			if disturb {
				func() {
					defer func() { _ = recover() }()
					_ = state.Feed(someIDs[4:8], rnope.Options{Hidden: func(index int, _ tensor.Matrix[float32]) { _ = 1 / (index - 1) }})
				}()
			}
			got, err := state.Logits(someIDs[8:10], rnope.Options{})
			return got.Data, err
		}
		want, err := logits(false)
		testkit.Must(t, err)
		if got, err := logits(true); err == nil {
			testkit.SameBits(t, family, got, want)
		} else if family == "llama" || !strings.Contains(err.Error(), "Reset") {
			t.Errorf("%s: %v", family, err)
		}
	}
}

func TestATextEndsAsSoonAsItMay(t *testing.T) {
	const end = 2
	eager := func(f *modelkit.Folder) { f.Tensors["final_logits_bias"].Values[end] = 100 }
	for key, want := range map[string]int{"min_length": 4, "min_new_tokens": 5} { // a translation has its start token
		if got := generate(t, load(t, changed(t, "marian", settings{key: 4}, eager)), models.IDs(someIDs), models.Writing{}); len(got) != want {
			t.Errorf("with a %s of 4, the reply is %v", key, got)
		}
	}
}

func TestASearchThatNeverStopsEarlyFindsMore(t *testing.T) {
	best := func(stopping any, first int) float32 {
		model := load(t, changed(t, "qwen2", settings{"early_stopping": stopping, "eos_token_id": modelkit.IDs(25, 40)}))
		replies, err := model.Search(models.IDs([]int{1, first}), models.SearchOptions{Beams: 2, LengthPenalty: 2, MaxNew: 30})
		testkit.Must(t, err)
		return replies[0].Score
	}
	var gains []float32
	for first := range 8 {
		gains = append(gains, best("never", first)-best(false, first))
	}
	if !(slices.Min(gains) >= 0 && slices.Max(gains) > 0) {
		t.Errorf("the scores gain %v", gains)
	}
}
