package train_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models"
	"github.com/heed/heed/models/train"
)

type settings = map[string]any

// A task is a model without weights, and data in which there is something to learn.
type task struct {
	config   settings
	line     func(s testkit.Source, number int) string
	classify bool
}

func list(ids ...int) string { return strings.Trim(fmt.Sprint(ids), "[]") }

// counting gives runs of ids, in documents of three lines.
func counting(s testkit.Source, number int) string {
	first := s.Between(4, 15)
	return list(first, first+1, first+2, first+3, first+4, first+5) + strings.Repeat("\n", number%3/2)
}

func small(modelType string, more settings) settings {
	config := settings{
		"model_type": modelType, "vocab_size": 24, "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2,
		"max_position_embeddings": 18, "initializer_range": 0.1,
	}
	maps.Copy(config, more)
	return config
}

var tasks = map[string]task{
	"roberta": {config: small("roberta", nil), line: func(s testkit.Source, _ int) string { return list(slices.Repeat([]int{s.Between(4, 20)}, 13)...) }},
	"ponet": {config: small("ponet", nil), line: func(_ testkit.Source, number int) string {
		return list(slices.Repeat([]int{4 + number/2%8*2 + number%2}, 6)...) + strings.Repeat("\n", number%2)
	}},
	"rnope": {config: small("cohere2", settings{"sliding_window": 3, "sliding_window_pattern": 2, "logit_scale": 1}), line: counting},
	"transformer-xl": {line: func(_ testkit.Source, number int) string { return list(4+number%4, 1, 2, 3) }, config: settings{
		"model_type": "transformer-xl", "n_token": 24, "cutoffs": []int{6}, "d_model": 32, "n_head": 2, "d_head": 8, "d_inner": 32, "n_layer": 1,
		"tgt_len": 3, "mem_len": 3, "dropout": 0.02, "init_std": 0.1, "pre_lnorm": true,
	}},
	"transformer": {
		config: settings{
			"model_type": "marian", "vocab_size": 24, "d_model": 32, "encoder_layers": 1, "decoder_layers": 1, "encoder_attention_heads": 2,
			"decoder_attention_heads": 2, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32, "max_position_embeddings": 16, "scale_embedding": true,
			"pad_token_id": 23, "decoder_start_token_id": 23, "eos_token_id": 0, "init_std": 0.1,
		},
		line: func(s testkit.Source, _ int) string {
			a, b := s.Between(1, 8), s.Between(1, 8)
			return list(a, b, 0) + "\t" + list(b+10, a+10, 0)
		},
	},
	"classifier": {config: small("bert", nil), classify: true, line: func(s testkit.Source, number int) string {
		ids := []int{2, s.Between(6, 20), s.Between(6, 20), s.Between(6, 20), 3}
		ids[s.Between(1, 3)] = 4 + number%2
		return []string{"four", "five"}[number%2] + "\t" + list(ids...)
	}},
}

func (k task) folder(t testing.TB) string {
	dir := t.TempDir()
	config, err := json.Marshal(k.config)
	testkit.Must(t, err)
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "config.json"), config, 0o600))
	return dir
}

func (k task) data(t testing.TB) (text string) {
	s := testkit.Seed(t, 1)
	for number := range 300 {
		text += k.line(s, number) + "\n"
	}
	return text
}

func (k task) plan(steps int) train.Plan {
	plan := train.DefaultPlan(steps)
	plan.IDs, plan.Classify, plan.HeldOut, plan.Rate = true, k.classify, 0.2, 0.01
	return plan
}

func (k task) run(t testing.TB, model, out string, plan train.Plan, opts train.RunOptions) (train.Result, error) {
	return train.Run(model, strings.NewReader(k.data(t)), out, plan, opts)
}

func TestEachSystemLearns(t *testing.T) {
	for name, k := range tasks {
		t.Run(name, func(t *testing.T) {
			out := t.TempDir()
			result, err := k.run(t, k.folder(t), out, k.plan(250), train.RunOptions{Threads: 1})
			testkit.Must(t, err)
			// Guessing has a loss of 3.2. Without its memory, Transformer-XL would get no lower than 0.34.
			most := map[string]float64{"transformer-xl": 0.08, "ponet": 1, "transformer": 0.3}[name]
			if !(result.Loss < max(most, 0.05)) || (k.classify || name == "ponet") && !(result.Accuracy > 0.6) {
				t.Errorf("the result is %+v", result)
			}
			if whole := math.Exp(result.Loss); (result.Perplexity == 0) != k.classify || !k.classify && (result.Perplexity < whole) != (name == "ponet") {
				t.Errorf("the perplexity is %v for a loss of %v", result.Perplexity, result.Loss)
			}
			model, err := models.Load(out, models.LoadOptions{})
			testkit.Must(t, err)
			checkWhatWasLearned(t, name, model)
		})
	}
}

func checkWhatWasLearned(t *testing.T, name string, model *models.Model) {
	var got, want string
	switch name {
	case "roberta", "ponet":
		masks, err := model.FillMask(models.IDs([]int{0, 8, 8, 23, 8, 8, 8, 2, 9, 9, 9, 9, 9, 9, 2}[:map[string]int{"roberta": 8, "ponet": 15}[name]]), models.FillOptions{Positions: []int{3}})
		testkit.Must(t, err)
		got, want = list(masks[0][0].ID), "8"
	case "classifier":
		classes, err := model.Classify([]models.Input{models.IDs([]int{2, 9, 5, 7, 3}), models.IDs([]int{2, 4, 9, 7, 3})}, models.Options{})
		testkit.Must(t, err)
		got, want = classes[0].Label+classes[1].Label, "fivefour"
	case "transformer-xl":
		_, scores, err := model.Score(models.IDs([]int{4, 1, 2, 3, 5, 1, 2, 3, 6, 1, 2, 3, 7}), models.ScoreOptions{})
		testkit.Must(t, err)
		got, want = fmt.Sprint(scores[12] > -0.5), "true"
	default:
		prompt := map[string][]int{"rnope": {7, 8}, "transformer": {3, 5, 0}}[name]
		replies, err := model.Search(models.IDs(prompt), models.SearchOptions{MaxNew: 3, LengthPenalty: 1})
		testkit.Must(t, err)
		got, want = list(replies[0].IDs...), map[string]string{"rnope": "9 10 11", "transformer": "15 13 0"}[name]
	}
	if got != want {
		t.Errorf("the saved model gives %s, want %s", got, want)
	}
}
