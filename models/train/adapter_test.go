package train_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models"
	"github.com/heed/heed/models/train"
)

const adapters = "testdata/tuning/adapter-"

// outputsOf returns what a model makes of the ids 5 to 9: its logits, its scores or its vector.
func outputsOf(t *testing.T, name string, task models.Task, quantize kernels.Format) []float32 {
	m, err := models.Load(name, models.LoadOptions{Quantize: quantize})
	testkit.Must(t, err)
	inputs := []models.Input{models.IDs([]int{5, 6, 7, 8, 9})}
	switch task {
	case models.Classification:
		classes, err := m.Classify(inputs, models.Options{})
		testkit.Must(t, err)
		return classes[0].Logits
	case models.Tagging:
		tags, err := m.Tag(inputs, models.Options{})
		testkit.Must(t, err)
		return tags[0][1].Logits
	case models.Embedding:
		vectors, err := m.Embed(inputs, models.EmbedOptions{})
		testkit.Must(t, err)
		return vectors.Data
	default:
		_, scores, err := m.Score(inputs[0], models.ScoreOptions{})
		testkit.Must(t, err)
		return scores[1:]
	}
}

func widened(values []float32) (wide []float64) {
	for _, value := range values {
		wide = append(wide, float64(value))
	}
	return wide
}

func TestPEFTsAdaptersLoadAndMerge(t *testing.T) {
	for name, task := range map[string]models.Task{"llama": models.Scoring, "gpt2": models.Scoring, "qwen35": models.Scoring, "bert-classify": models.Classification} {
		var want []float64
		text, err := os.ReadFile(adapters + name + "/answers.json")
		testkit.Must(t, err)
		testkit.Must(t, json.Unmarshal(text, &want))
		testkit.Close(t, name, outputsOf(t, adapters+name, task, 0), want, 1e-4, 0)
		out := t.TempDir()
		testkit.Must(t, train.Merge(adapters+name, out, train.MergeOptions{}))
		testkit.Close(t, name+" merged", outputsOf(t, out, task, 0), want, 1e-4, 0)
		testkit.Refused(t, train.Merge(adapters+name, out, train.MergeOptions{}), "overwrite")
		testkit.Must(t, train.Merge(adapters+name, out, train.MergeOptions{Overwrite: true}))
	}
}

func TestAnAdapterThatWouldRunWronglyIsRefused(t *testing.T) {
	for _, c := range [][3]string{
		{`"use_dora": false`, `"use_dora": true`, "use_dora"}, {`"LORA"`, `"IA3"`, "peft_type"}, {`"r": 2`, `"r": 4`, "does not fit"},
		{`"init_lora_weights": false`, `"init_lora_weights": "pissa"`, "init_lora_weights"}, {"families/llama", "families/gpt2", "the base lacks"},
		{"families/llama", "families/absent", "base_model_name_or_path"}, {"../testdata/families/llama", adapters + "gpt2", "an adapter too"},
	} {
		dir := t.TempDir()
		testkit.Must(t, os.CopyFS(dir, os.DirFS(adapters+"llama")))
		file := filepath.Join(dir, "adapter_config.json")
		config, err := os.ReadFile(file)
		testkit.Must(t, err)
		testkit.Must(t, os.WriteFile(file, []byte(strings.Replace(string(config), c[0], c[1], 1)), 0o600))
		_, err = models.Load(dir, models.LoadOptions{})
		testkit.Refused(t, err, c[2])
	}
	testkit.Refused(t, train.Merge(adapters+"llama", families+"llama", train.MergeOptions{}), "replace the adapter or its base")
	_, err := train.Load(adapters+"llama", train.LoadOptions{})
	testkit.Refused(t, err, "merge it first")
}

func TestATrainedAdapterLoadsAndMerges(t *testing.T) {
	for _, c := range []struct {
		folder, rows string
		task         models.Task
	}{
		{"recipe", "anchor,positive\na,b\nc,d", models.Embedding}, {"roberta-mask", "text,label\na,x\nb,y\nc,z", models.Classification},
		{"bert-mask", "text,label\na,x\nb,y", models.Classification}, {"distilbert-mask", "a O\nb B-X", models.Tagging},
	} {
		plan, adapter, merged := train.DefaultPlan(3), t.TempDir(), t.TempDir()
		plan.LoRA.Rank, plan.Rate = 2, 0.02
		_, err := train.Run(families+c.folder, strings.NewReader(c.rows), adapter, plan, train.RunOptions{})
		testkit.Must(t, err)
		testkit.Must(t, train.Merge(adapter, merged, train.MergeOptions{}))
		testkit.Close(t, c.folder, outputsOf(t, merged, c.task, 0), widened(outputsOf(t, adapter, c.task, 0)), 1e-4, 0)
	}
}

func TestAnAdapterLearnsOnQuantisedWeights(t *testing.T) {
	for name, format := range map[string]kernels.Format{"../testdata/gguf/llama-q8_0.gguf": 0, families + "gpt2": kernels.BF16} {
		plan, out := train.DefaultPlan(30), t.TempDir()
		plan.LoRA, plan.Rate, plan.IDs, plan.HeldOut, plan.Batch = train.LoRA{Rank: 4, Quantize: format}, 0.02, true, 0.5, 1
		result, err := train.Run(name, strings.NewReader("prompt,completion\n5,6 7 8 9\n5,6 7 8 9"), out, plan, train.RunOptions{})
		if testkit.Must(t, err); result.Loss > 0.9*result.Before.Loss {
			t.Errorf("%s goes from %v to %v", name, result.Before.Loss, result.Loss)
		}
		var loss float32
		for _, score := range outputsOf(t, out, models.Scoring, format) {
			loss -= score / 4
		}
		testkit.Close(t, name+"'s loss once loaded", []float32{loss}, []float64{result.Loss}, 0.02, 0)
	}
}
