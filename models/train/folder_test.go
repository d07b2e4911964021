package train_test

import (
	"bytes"
	"encoding/binary"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testing/modelkit"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models/train"
)

const families = "../testdata/families/"

func write(t *testing.T, dir, name, text string) {
	t.Helper()
	testkit.Must(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
	testkit.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
}

func copyOf(t *testing.T, folder string, more ...string) string {
	dir := t.TempDir()
	testkit.Must(t, os.CopyFS(dir, os.DirFS(folder)))
	for _, name := range more {
		write(t, dir, name, "{}")
	}
	return dir
}

func contents(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	testkit.Must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name] = string(read(t, dir, name))
		}
		return err
	}))
	return files
}

func onText(model, out string, opts train.RunOptions) error {
	_, err := train.Run(model, strings.NewReader("the cat sat\non the mat"), out, train.DefaultPlan(2), opts)
	return err
}

func TestATrainedFolderIsTheInputWithNewWeights(t *testing.T) {
	stale := []string{"onnx/model.onnx", "pytorch_model.bin", "openvino/openvino_model.xml"}
	for _, inPlace := range []bool{false, true} {
		model, out := copyOf(t, families+"recipe", append(stale, "additional_chat_templates/rag.jinja", "generation_config.json", "LICENSE")...), t.TempDir()
		testkit.Must(t, os.Remove(filepath.Join(model, "answers.json")))
		want, opts := contents(t, model), train.RunOptions{Overwrite: inPlace}
		if inPlace {
			out = model
		} else {
			opts.Report = func(train.Step) { testkit.Must(t, os.RemoveAll(model)) }
		}
		testkit.Must(t, onText(model, out, opts))
		got := contents(t, out)
		for _, name := range []string{"config.json", "model.safetensors", "training.safetensors", "losses.tsv"} {
			if got[name] == want[name] {
				t.Errorf("%s is not new", name)
			}
			want[name] = got[name]
		}
		maps.DeleteFunc(want, func(name, _ string) bool { return slices.Contains(stale, name) })
		if !maps.Equal(got, want) {
			t.Errorf("the folder has %q, want the same %q", slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
		}
	}
}

func TestNothingOfAnOverwrittenModelStays(t *testing.T) {
	k, out := tasks["rnope"], copyOf(t, families+"recipe", "notes.txt", "3_Dense/notes.txt", "README.md", "model.onnx", "model.safetensors.index.json", "adapter_config.json")
	_, err := k.run(t, k.folder(t), out, k.plan(1), train.RunOptions{Overwrite: true})
	testkit.Must(t, err)
	want := []string{"3_Dense/notes.txt", "README.md", "answers.json", "config.json", "losses.tsv", "model.safetensors", "notes.txt", "training.safetensors"}
	if got := slices.Sorted(maps.Keys(contents(t, out))); !slices.Equal(got, want) {
		t.Errorf("the folder has %q", got)
	}
}

func TestUntrainedHeadsStay(t *testing.T) {
	for _, name := range []string{"bert-mask", "distilbert-mask", "roberta-mask", "modernbert-mask", "mpnet-mask"} {
		model, err := train.Load(families+name, train.LoadOptions{Labels: []string{"a", "b"}})
		testkit.Must(t, err)
		out := t.TempDir()
		testkit.Must(t, model.Save(out))
		testkit.SameBits(t, name, weightsOf(t, out), weightsOf(t, families+name))
	}
	folder, out := modelkit.Read(t, families+"bert-mask"), t.TempDir()
	folder.Linear("pooler.dense", 3, 3)
	testkit.Must(t, onIDs(folder.Write(t), out))
	if got := modelkit.Read(t, out).Tensors["bert.pooler.dense.weight"]; !slices.Equal(got.Values, folder.Tensors["pooler.dense.weight"].Values) {
		t.Errorf("the pooler is %v", got)
	}
}

func onIDs(model, out string) error {
	plan := train.DefaultPlan(1)
	plan.IDs = true
	_, err := train.Run(model, strings.NewReader("5 6 7"), out, plan, train.RunOptions{})
	return err
}

func TestATrainedHeadIsTrainedOnOrRefused(t *testing.T) {
	with := func(key string, value any) string {
		folder := modelkit.Read(t, families+"roberta-classify")
		folder.Config[key] = value
		return folder.Write(t)
	}
	for _, c := range []struct {
		folder string
		labels []string
		phrase string
	}{
		{families + "bert-tag", nil, "does not train it"}, {families + "distilbert-classify", nil, "does not train it"},
		{families + "bert-tag", []string{"0", "1"}, "no classifier of texts"}, {families + "roberta-classify", []string{"yes", "No"}, `and not "No"`},
		{with("id2label", settings{"0": "LABEL_0"}), []string{"0", "1"}, "reranker"}, {with("problem_type", "multi_label_classification"), []string{"yes", "no"}, "scores"},
	} {
		_, err := train.Load(c.folder, train.LoadOptions{Labels: c.labels})
		testkit.Refused(t, err, "trained head", c.phrase)
		_, err = train.Load(c.folder, train.LoadOptions{Labels: c.labels, NewHead: true})
		testkit.Must(t, err)
	}
}

func TestNoFileIsTouchedBeforeAGoodSave(t *testing.T) {
	k, out := tasks["rnope"], t.TempDir()
	model, plan, overwrite := k.folder(t), k.plan(200), train.RunOptions{Overwrite: true}
	_, err := k.run(t, model, out, k.plan(2), overwrite)
	testkit.Must(t, err)
	untouched := func(phrase string, run func() (train.Result, error)) {
		t.Helper()
		before := contents(t, out)
		_, err := run()
		if testkit.Refused(t, err, phrase); !maps.Equal(before, contents(t, out)) {
			t.Errorf("%s: the folder has changed", phrase)
		}
	}
	plan.Rate, plan.WeightDecay = 100, 1
	untouched("nothing has been saved", func() (train.Result, error) { return k.run(t, model, out, plan, overwrite) })

	plan = k.plan(1)
	write(t, out, "vocab.txt", k.data(t))
	data, err := os.Open(filepath.Join(out, "vocab.txt"))
	testkit.Must(t, err)
	defer data.Close()
	untouched("would replace the data", func() (train.Result, error) { return train.Run(model, data, out, plan, overwrite) })
	write(t, out, "losses.tsv", "4 5 6")
	untouched("not heed's table", func() (train.Result, error) { return k.run(t, model, out, plan, overwrite) })
	write(t, out, "training.safetensors", string(read(t, out, "model.safetensors")))
	untouched("not a state", func() (train.Result, error) { return k.run(t, model, out, plan, overwrite) })
}

func TestOnlyTheSameRunIsResumed(t *testing.T) {
	k, first := tasks["ponet"], t.TempDir()
	_, err := k.run(t, k.folder(t), first, k.plan(2), train.RunOptions{})
	testkit.Must(t, err)
	for phrase, change := range map[string]func(k *task, plan *train.Plan, out string){
		"num_attention_heads was 2 and not 4": func(k *task, _ *train.Plan, _ string) { k.config["num_attention_heads"] = 4 },
		"hidden_dropout_prob was not set":     func(k *task, _ *train.Plan, _ string) { k.config["hidden_dropout_prob"] = 0 },
		"warm-up was 0 and not 2":             func(_ *task, plan *train.Plan, _ string) { plan.Warmup = 2 },
		"checksum": func(_ *task, _ *train.Plan, out string) {
			state := read(t, out, "training.safetensors")
			clear(state[len(state)/2:][:4096])
			write(t, out, "training.safetensors", string(state))
		},
		"not saved with the weights": func(_ *task, _ *train.Plan, out string) {
			write(t, out, "model.safetensors", string(read(t, "testdata/version-1/ponet", "model.safetensors")))
		},
	} {
		k, plan, out, fresh := task{maps.Clone(k.config), k.line, false}, k.plan(2), copyOf(t, first), t.TempDir()
		change(&k, &plan, out)
		_, err := k.run(t, k.folder(t), out, plan, train.RunOptions{})
		testkit.Refused(t, err, phrase)
		for _, dir := range []string{out, fresh} {
			_, err := k.run(t, k.folder(t), dir, plan, train.RunOptions{Overwrite: true})
			testkit.Must(t, err)
		}
		if !maps.Equal(contents(t, out), contents(t, fresh)) {
			t.Errorf("%s: overwriting does not start afresh", phrase)
		}
	}
	if result, err := k.run(t, k.folder(t), first, k.plan(10), train.RunOptions{}); err != nil || result.Resumed != 2 {
		t.Errorf("more steps, with their warm-up, give %+v and %v", result, err)
	}
}

func TestAStateOfVersion1KnowsItsRun(t *testing.T) {
	k, out := tasks["ponet"], copyOf(t, "testdata/version-1/ponet")
	model, plan := t.TempDir(), k.plan(6)
	write(t, model, "config.json", string(bytes.Replace(read(t, out, "config.json"), []byte(`heads": 2`), []byte(`heads": 4`), 1)))
	_, err := k.run(t, model, out, plan, train.RunOptions{})
	testkit.Refused(t, err, "num_attention_heads was 2")
	write(t, model, "config.json", string(read(t, out, "config.json")))
	plan.Warmup = 3
	_, err = k.run(t, model, out, plan, train.RunOptions{})
	testkit.Refused(t, err, "warm-up was 1 and not 3")
}

func TestAStaleStateReplacesNoWeightsInPlace(t *testing.T) {
	model, other, overwrite := copyOf(t, families+"bert-mask"), t.TempDir(), train.RunOptions{Overwrite: true}
	testkit.Must(t, onIDs(model, other))
	testkit.Must(t, onText(model, model, overwrite))
	write(t, model, "model.safetensors", string(read(t, other, "model.safetensors")))
	testkit.Refused(t, onText(model, model, overwrite), "not saved with the weights")
}

// Another pooling of the same width leaves the weights, the data and config.json as they were.
func TestAnEmbedderWithAnotherPoolingIsNotResumed(t *testing.T) {
	model, out := copyOf(t, families+"recipe-older"), t.TempDir()
	run := func(steps int) error {
		_, err := train.Run(model, strings.NewReader("anchor,positive\na,b\nc,d"), out, train.DefaultPlan(steps), train.RunOptions{})
		return err
	}
	testkit.Must(t, run(1))
	testkit.Must(t, run(2))
	const pooling = "1_Pooling/config.json"
	write(t, model, pooling, strings.Replace(string(read(t, model, pooling)), "mean_tokens", "max_tokens", 1))
	testkit.Refused(t, run(3), "another run", "recipe")
}

func TestSavingCopiesNoWeights(t *testing.T) {
	if binary.NativeEndian.Uint16([]byte{1, 0}) != 1 {
		t.Skip("a big-endian processor must swap the bytes")
	}
	const words, width = 1 << 15, 32
	dir := modelkit.Llama(modelkit.DecoderShape{Layers: 1, Heads: 2, KVHeads: 2, HeadSize: width / 2, Words: words, Positions: 8}).Write(t)
	model, err := train.Load(dir, train.LoadOptions{})
	testkit.Must(t, err)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	testkit.Must(t, model.Save(t.TempDir()))
	runtime.ReadMemStats(&after)
	if took, embeddings := after.TotalAlloc-before.TotalAlloc, uint64(4*words*width); took >= embeddings {
		t.Errorf("saving takes %d bytes, and the embeddings have %d", took, embeddings)
	}
}
