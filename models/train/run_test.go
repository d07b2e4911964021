package train_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models"
	"github.com/heed/heed/models/train"
)

func read(t *testing.T, dir, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	testkit.Must(t, err)
	return data
}

func weightsOf(t *testing.T, dir string) (all []float32) {
	t.Helper()
	model, err := train.Load(dir, train.LoadOptions{NewHead: true})
	testkit.Must(t, err)
	for tensor := range model.Tensors() {
		all = append(all, tensor.Values...)
	}
	return all
}

// killedAfter makes a run end as a crash would, without a save.
func killedAfter(steps int, run func(train.RunOptions)) {
	defer func() { _ = recover() }()
	run(train.RunOptions{SaveEvery: 3, Threads: 1, Report: func(step train.Step) {
		if step.Number == steps {
			panic("killed")
		}
	}})
}

func TestAResumedRunEndsWithTheSameBits(t *testing.T) {
	testkit.Procs(t, 3)
	for name, k := range tasks {
		model, whole, parts, plan := k.folder(t), t.TempDir(), t.TempDir(), k.plan(20)
		plan.Batch, plan.Accumulate = 7, 2
		want, err := k.run(t, model, whole, plan, train.RunOptions{})
		testkit.Must(t, err)

		for _, step := range []int{2, 8} {
			killedAfter(step, func(opts train.RunOptions) { _, _ = k.run(t, model, parts, plan, opts) })
		}
		testkit.Must(t, os.Remove(filepath.Join(parts, "model.safetensors"))) // as if killed within a save
		ctx, cancel := context.WithCancel(t.Context())
		result, err := k.run(t, model, parts, plan, train.RunOptions{Context: ctx, Threads: 2, Report: func(train.Step) { cancel() }})
		if cancel(); !errors.Is(err, context.Canceled) || result.Resumed != 6 {
			t.Fatalf("%s: a cancelled run gives %+v and %v", name, result, err)
		}
		for _, want.Resumed = range []int{7, 20} {
			if got, err := k.run(t, model, parts, plan, train.RunOptions{}); err != nil || got != want {
				t.Errorf("%s: the result is %+v (%v), want %+v", name, got, err, want)
			}
		}
		for _, file := range []string{"model.safetensors", "losses.tsv", "config.json"} {
			if !bytes.Equal(read(t, parts, file), read(t, whole, file)) {
				t.Errorf("%s: %s differs", name, file)
			}
		}
	}
}

func TestRunsHaveTheSameBitsEverywhere(t *testing.T) {
	testkit.Digests(t, "training", func(t *testing.T, record func(string, []float32)) {
		for _, name := range []string{"classifier", "ponet", "rnope", "roberta", "transformer", "transformer-xl"} {
			k, out := tasks[name], t.TempDir()
			_, err := k.run(t, k.folder(t), out, k.plan(3), train.RunOptions{})
			testkit.Must(t, err)
			record(name, weightsOf(t, out))
		}
	})
}

// The samples are runs of 6 steps that were stopped after 3. They must resume in every release.
func TestStoredRunsResume(t *testing.T) {
	for _, sample := range []string{"version-1/ponet", "version-1/transformer-xl", "version-2/transformer-xl"} {
		name, sample := filepath.Base(sample), "testdata/"+sample
		k, out, whole := tasks[name], t.TempDir(), t.TempDir()
		k.config = nil
		testkit.Must(t, json.Unmarshal(read(t, sample, "config.json"), &k.config))
		testkit.Must(t, os.CopyFS(out, os.DirFS(sample)))
		got, err := k.run(t, k.folder(t), out, k.plan(6), train.RunOptions{})
		testkit.Must(t, err)
		want, err := k.run(t, k.folder(t), whole, k.plan(6), train.RunOptions{})
		testkit.Must(t, err)
		if got.Resumed != 3 || !(math.Abs(got.Loss-want.Loss) < 1e-4) {
			t.Errorf("%s: the result is %+v, want %+v", name, got, want)
		}
	}
}

func TestADivergingRunKeepsItsLastGoodSave(t *testing.T) {
	k, out, plan := tasks["rnope"], t.TempDir(), tasks["rnope"].plan(200)
	plan.Rate, plan.WeightDecay = 100, 1 // each step multiplies the weights by more
	_, err := k.run(t, k.folder(t), out, plan, train.RunOptions{SaveEvery: 1})
	if testkit.Refused(t, err, "stays"); !errors.Is(err, train.ErrDiverged) {
		t.Fatalf("the error is %v", err)
	}
	model, err := train.Load(out, train.LoadOptions{})
	testkit.Must(t, err)
	_, err = model.Evaluate([]train.Example{{IDs: []int{4, 5}, Labels: []int{5, 6}}}, train.PassOptions{})
	testkit.Must(t, err)
}

func TestNothingIsOverwrittenUnasked(t *testing.T) {
	k, out := tasks["rnope"], t.TempDir()
	model, other, plan := k.folder(t), k.folder(t), k.plan(2)
	refused := func(model, out string, plan train.Plan, phrase string) {
		t.Helper()
		before := read(t, out, "config.json")
		_, err := k.run(t, model, out, plan, train.RunOptions{})
		if testkit.Refused(t, err, phrase); !bytes.Equal(before, read(t, out, "config.json")) {
			t.Error("config.json has changed")
		}
	}
	refused(model, model+"/.", plan, "own folder")
	refused(model, other, plan, "no run to resume")
	_, err := k.run(t, model, out, plan, train.RunOptions{Report: func(train.Step) {
		_, err := k.run(t, model, out, plan, train.RunOptions{})
		testkit.Refused(t, err, "another run is writing")
	}})
	testkit.Must(t, err)
	refused(out, out, plan, "own folder")
	refused(model, out, k.plan(1), "more than the plan's 1")
	_, err = train.Run(model, strings.NewReader("4 5 6"), out, plan, train.RunOptions{})
	testkit.Refused(t, err, "other data")

	plan.Rate /= 2
	refused(model, out, plan, "rate was 0.01")
	first := weightsOf(t, out)
	for _, resumed := range []int{0, 2} {
		if result, err := k.run(t, out, out, plan, train.RunOptions{Overwrite: true}); err != nil || result.Resumed != resumed || slices.Equal(first, weightsOf(t, out)) {
			t.Errorf("training in place gives %+v and %v", result, err)
		}
	}
	refused(model, out, plan, "other weights")

	state := read(t, out, "training.safetensors")
	for phrase, changed := range map[string][]byte{"damaged": state[:len(state)-9], "version": bytes.Replace(state, []byte(`training":"2`), []byte(`training":"9`), 1)} {
		testkit.Must(t, os.WriteFile(filepath.Join(out, "training.safetensors"), changed, 0o600))
		refused(model, out, plan, phrase)
	}
}

func TestFreshWeightsResumeInPlace(t *testing.T) {
	k, whole, plan := tasks["rnope"], t.TempDir(), tasks["rnope"].plan(6)
	model := k.folder(t)
	plan.Rate = 0 // which depends on whether the folder has weights
	_, err := k.run(t, model, whole, plan, train.RunOptions{})
	testkit.Must(t, err)
	killedAfter(5, func(opts train.RunOptions) {
		opts.Overwrite = true
		_, _ = k.run(t, model, model, plan, opts)
	})
	_, err = k.run(t, model, model, plan, train.RunOptions{Overwrite: true})
	testkit.Must(t, err)
	testkit.SameBits(t, "the weights", weightsOf(t, model), weightsOf(t, whole))
}

func TestASavedFolderHasWhatTransformersNeeds(t *testing.T) {
	for _, c := range []struct {
		config     settings
		file, want string
	}{
		{small("roberta", settings{"tie_word_embeddings": false}), "model.safetensors", `"lm_head.bias"`},
		{small("bert", settings{"tie_word_embeddings": false}), "model.safetensors", `"cls.predictions.bias"`},
		{tasks["rnope"].config, "config.json", `"logit_scale": 1.0,`},
		{small("modernbert", nil), "config.json", `"pad_token_id": null`},
	} {
		out := t.TempDir()
		model, err := train.Load(task{config: c.config}.folder(t), train.LoadOptions{})
		testkit.Must(t, err)
		if testkit.Must(t, model.Save(out)); !bytes.Contains(read(t, out, c.file), []byte(c.want)) || weightsOf(t, out) == nil {
			t.Errorf("%s lacks %s", c.file, c.want)
		}
	}
}

func TestThePlanIsFollowed(t *testing.T) {
	steps := func(name string, change func(*train.Plan)) (all []train.Step) {
		k, plan := tasks[name], tasks[name].plan(6)
		plan.Warmup, plan.Rate = 2, 0.008
		change(&plan)
		_, err := k.run(t, k.folder(t), t.TempDir(), plan, train.RunOptions{Report: func(step train.Step) { all = append(all, step) }})
		testkit.Must(t, err)
		return all
	}
	for name, want := range map[string][]float64{"rnope": {0.5, 1, 1, 0.75, 0.5, 0.25}, "transformer": {0.5, 1, math.Sqrt(2.0 / 3), math.Sqrt(0.5), math.Sqrt(0.4), math.Sqrt(1.0 / 3)}} {
		for i, step := range steps(name, func(*train.Plan) {}) {
			testkit.Close(t, name+"'s rate", []float32{float32(step.Rate / 0.008)}, want[i:i+1], 1e-6, 0)
		}
	}
	whole, parts := steps("rnope", func(*train.Plan) {}), steps("rnope", func(p *train.Plan) { p.Batch, p.Accumulate = 4, 4 })
	testkit.Close(t, "the last loss with accumulated gradients", []float32{float32(parts[5].Loss)}, []float64{whole[5].Loss}, 1e-4, 0)
	for i, c := range []struct {
		name   string
		change func(*train.Plan)
	}{
		{"roberta", func(p *train.Plan) { p.FixedMasks = true }}, {"roberta", func(p *train.Plan) { p.NoDropout = true }},
		{"roberta", func(p *train.Plan) { p.Length = 9 }}, {"rnope", func(p *train.Plan) { p.Clip = 0 }}, {"rnope", func(p *train.Plan) { p.WeightDecay = 0 }},
		{"rnope", func(p *train.Plan) { p.Seed = 1 }}, {"transformer", func(p *train.Plan) { p.Smoothing = 0 }},
	} {
		if steps(c.name, c.change)[5] == steps(c.name, func(*train.Plan) {})[5] {
			t.Errorf("change %d makes no difference", i)
		}
	}
}

func TestAModelIsSavedAsItWasLoaded(t *testing.T) {
	for _, folder := range []string{"../testdata/families/gpt2", "../testdata/families/marian", "../testdata/families/mpnet-mask", "../../testdata/models/transformer_xl_adaptive"} {
		model, err := train.Load(folder, train.LoadOptions{})
		testkit.Must(t, err)
		out := t.TempDir()
		testkit.Must(t, model.Save(out))
		testkit.SameBits(t, folder, weightsOf(t, out), weightsOf(t, folder))
	}
}

func TestAClassifierKeepsAHeadThatKnowsItsLabels(t *testing.T) {
	const folder = "../testdata/families/roberta-classify"
	head := func(labels ...string) ([]string, []float32) {
		model, err := train.Load(folder, train.LoadOptions{Labels: labels, NewHead: labels[0] == "new"})
		testkit.Must(t, err)
		for tensor := range model.Tensors() {
			if tensor.Name == "classifier.out_proj.bias" {
				return model.Labels(), tensor.Values
			}
		}
		return nil, nil
	}
	published, err := models.Load(folder, models.LoadOptions{})
	testkit.Must(t, err)
	own := published.Labels()
	if labels, bias := head(own[1], own[0]); !slices.Equal(labels, own) || bias[0] == 0 {
		t.Errorf("its own labels give %q and the bias %v", labels, bias)
	}
	if labels, bias := head("new", own[0]); labels[0] != "new" || !slices.Equal(bias, []float32{0, 0}) {
		t.Errorf("new labels give %q and the bias %v", labels, bias)
	}
}

func TestRefusals(t *testing.T) {
	for folder, phrase := range map[string]string{
		"../testdata/families/gemma4": `"gemma4_text" cannot be trained`, "../testdata/gguf/qwen3.gguf": "GGUF",
		task{config: settings{"model_type": "llama"}}.folder(t):                     "limit for training",
		task{config: small("bert", settings{"hidden_dropout_prob": 1})}.folder(t):   "hidden_dropout_prob",
		task{config: small("bert", settings{"initializer_range": "0.1"})}.folder(t): "initializer_range",
		task{config: small("bert", settings{"mask_token_id": "4"})}.folder(t):       "mask_token_id",
		task{config: settings{"vocab_size": 8}}.folder(t):                           "needs a model_type",
	} {
		_, err := train.Load(folder, train.LoadOptions{})
		testkit.Refused(t, err, phrase)
	}
	model, err := train.Load(tasks["rnope"].folder(t), train.LoadOptions{})
	testkit.Must(t, err)
	for phrase, e := range map[string]train.Example{
		"no tokens": {}, "0 labels for 1": {IDs: []int{1}}, "label 24": {IDs: []int{1}, Labels: []int{24}}, "token id -1": {IDs: []int{-1}, Labels: []int{1}},
		"Target": {IDs: []int{1}, Target: []int{1}}, "Memory": {IDs: []int{1}, Memory: new(train.Memory)}, "18 positions": {IDs: make([]int, 19), Labels: make([]int, 19)},
	} {
		_, err := model.Backward([]train.Example{e}, train.PassOptions{})
		testkit.Refused(t, err, "example 0", phrase)
	}
	_, err = model.Update(math.NaN(), 1, kernels.AdamWOptions{})
	testkit.Refused(t, err, "rate")
	_, err = new(train.Model).Backward(nil, train.PassOptions{})
	testkit.Refused(t, err, "Load")
}

func TestOverwriteStartsAfreshButNeverTrainsTwice(t *testing.T) {
	k, out, overwrite := tasks["rnope"], t.TempDir(), train.RunOptions{Overwrite: true}
	model, plan := k.folder(t), k.plan(6)
	for range 2 {
		if result, err := k.run(t, model, out, plan, overwrite); err != nil || result.Resumed != 0 {
			t.Errorf("overwriting gives %+v and %v", result, err)
		}
	}
	killedAfter(5, func(opts train.RunOptions) {
		opts.Overwrite = true
		_, _ = k.run(t, model, model, plan, opts)
	})
	plan.Seed++
	_, err := k.run(t, model, model, plan, overwrite)
	testkit.Refused(t, err, "seed was", "train them further")
}
