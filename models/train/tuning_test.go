package train

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/files"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/tensor"
)

const published, chatModel = "../testdata/families/", "testdata/tuning/chat"

// scripts/golden/tuning.py writes the cases.
type tuningCase struct {
	Objective, Folder string
	Plan              Plan
	Rows              json.RawMessage
	Losses            []float64
}

func tuningCases(t *testing.T) (cases []tuningCase) {
	text, err := os.ReadFile("testdata/tuning/losses.json")
	testkit.Must(t, err)
	if testkit.Must(t, json.Unmarshal(text, &cases)); len(cases) != 8 {
		t.Fatalf("there are %d cases", len(cases))
	}
	return cases
}

func jobFor(t *testing.T, folder, rows string, plan Plan) (*job, error) {
	o, err := find(t.Context(), folder, nil)
	if err != nil {
		return nil, err
	}
	return newJob(o, strings.NewReader(rows), plan, RunOptions{Context: t.Context()})
}

func TestTuningFollowsTheReferences(t *testing.T) {
	for _, c := range tuningCases(t) {
		j, err := jobFor(t, c.Folder, string(c.Rows), c.Plan)
		if testkit.Must(t, err); j.model.objective.Spec().Name != c.Objective {
			t.Fatalf("the data for %s chooses %s", c.Objective, j.model.objective.Spec().Name)
		}
		for _, p := range j.model.parameters {
			for i := 0; i < len(p.Values) && strings.Contains(p.Pieces[0].Name, "lora_A"); i++ {
				p.Values[i] = float32(i*7%11-5) / 16
			}
		}
		testkit.Must(t, j.model.pack())
		r, losses := run{job: j}, []float32{}
		for step := range c.Plan.Steps {
			testkit.Must(t, r.step())
			losses = append(losses, r.history[step].Loss)
		}
		t.Run(c.Objective, func(t *testing.T) { testkit.Close(t, c.Folder, losses, c.Losses, 1e-4, 0) })
	}
}

// The run that stops also has other threads, and recomputes its layers.
func TestTuningResumesWithTheSameBits(t *testing.T) {
	for _, c := range tuningCases(t) {
		for _, rank := range []int{0, 2} {
			plan, whole, parts := c.Plan, t.TempDir(), t.TempDir()
			plan.Steps, plan.Batch, plan.NoDropout, plan.HeldOut, plan.LoRA.Rank = 3, 2, false, 0.3, rank
			want, err := Run(c.Folder, bytes.NewReader(c.Rows), whole, plan, RunOptions{Threads: 1})
			testkit.Must(t, err)
			ctx, stop := context.WithCancel(t.Context())
			_, err = Run(c.Folder, bytes.NewReader(c.Rows), parts, plan, RunOptions{Context: ctx, Report: func(Step) { stop() }, Recompute: true})
			stop()
			testkit.Refused(t, err, "stopped after step 1")
			got, err := Run(c.Folder, bytes.NewReader(c.Rows), parts, plan, RunOptions{Threads: 3, Recompute: true})
			testkit.Must(t, err)
			first, _ := os.ReadFile(filepath.Join(whole, stateName))
			second, _ := os.ReadFile(filepath.Join(parts, stateName))
			if want.Resumed = 1; got != want || len(first) == 0 || !bytes.Equal(first, second) {
				t.Errorf("%s with rank %d ends in %+v, and not %+v, or in another state", c.Objective, rank, got, want)
			}
			plan.LoRA.Rank = 3
			_, err = Run(c.Folder, bytes.NewReader(c.Rows), parts, plan, RunOptions{})
			testkit.Refused(t, err, "another run")
		}
	}
}

// Under any other name, peft and transformers pass over a tensor.
func TestTensorsAreNamedAsTheReferencesNameThem(t *testing.T) {
	for _, c := range []struct {
		model, like string
		opts        LoadOptions
	}{
		{"llama", published + "llama", LoadOptions{}}, {"llama", "testdata/tuning/adapter-llama", LoadOptions{LoRA: LoRA{Rank: 2}}},
		{"gpt2", "testdata/tuning/adapter-gpt2", LoadOptions{LoRA: LoRA{Rank: 2}}},
		{"bert-classify", "testdata/tuning/adapter-bert-classify", LoadOptions{ObjectiveName: Rerank, LoRA: LoRA{Rank: 2}}},
	} {
		m, err := Load(published+c.model, c.opts)
		testkit.Must(t, err)
		folder := &files.Reader{FS: os.DirFS(c.like)}
		theirs, err := m.savedIn(folder)
		folder.Close()
		testkit.Must(t, err)
		for own := range m.Tensors() {
			if theirs[own.Name] == nil {
				t.Errorf("%s has no %s", c.like, own.Name)
			}
		}
	}
}

func TestAdaptersHaveTheRightGradients(t *testing.T) {
	for _, name := range []string{"mpnet-mask", "modernbert-mask", "t5", "gpt2", "cohere", "gemma3"} {
		m, err := Load(published+name, LoadOptions{LoRA: LoRA{Rank: 2}})
		testkit.Must(t, err)
		s := testkit.Seed(t, 2)
		for _, p := range m.parameters {
			for i := range p.Values {
				p.Values[i] = float32(s.NormFloat64() / 100)
			}
		}
		m.tensors = m.tensors[:8]
		t.Run(name, func(t *testing.T) { holdToDifferences(t, m) })
	}
}

// With dropout on, the gradient is only right if each group draws the same masks both times.
func TestCachedGradientsAgreeWithFiniteDifferences(t *testing.T) {
	m, err := Load(published+"recipe-older", LoadOptions{ObjectiveName: Pairs})
	testkit.Must(t, err)
	s, examples := testkit.Seed(t, 3), make([]Example, 40)
	for i := range 2 * len(examples) {
		ids := make([]int, 60)
		for j := range ids {
			ids[j] = s.Between(5, 8) + i%50
		}
		examples[i/2].Texts = append(examples[i/2].Texts, TextIDs{IDs: ids})
	}
	if groups, _ := groupsOf(examples); len(groups) != 3 {
		t.Fatalf("there are %d groups", len(groups))
	}
	p := m.parameters[0]
	lossAfter := func(step float32, direction []float32) float64 {
		testkit.Must(t, kernels.Axpy(p.Values, direction, step, kernels.Options{}))
		testkit.Must(t, m.pack())
		m.clearGradients()
		loss, err := m.Backward(examples, PassOptions{Seed: 1})
		testkit.Must(t, err)
		return loss
	}
	lossAfter(0, p.gradient)
	gradient := slices.Clone(p.gradient)
	squares, _ := kernels.Dot(gradient, gradient, kernels.Options{})
	step := 2e-3 / squares
	high := lossAfter(step, gradient)
	testkit.Close(t, "the slope", []float32{squares}, []float64{(high - lossAfter(-2*step, gradient)) / float64(2*step)}, 0, 0.02)
}

func TestDuplicatesAreNoNegatives(t *testing.T) {
	pair := func(anchor, positive int) Example {
		return Example{Texts: []TextIDs{{IDs: []int{anchor}}, {IDs: []int{positive}}}}
	}
	// All vectors are alike, so an anchor's loss is the logarithm of how many documents it chooses from.
	examples := []Example{pair(1, 5), pair(1, 6), pair(2, 5), pair(5, 7)}
	vectors := tensor.RowMajor(slices.Repeat([]float32{1}, 8), 8, 1)
	loss, err := contrastiveLoss(examples, vectors, matrix(8, 1), kernels.Options{})
	testkit.Must(t, err)
	testkit.Close(t, "the loss", []float32{float32(loss)}, []float64{math.Log(2 * 2 * 3 * 2)}, 1e-5, 0)
}

func TestHeldOutFigures(t *testing.T) {
	texts := func(a, b int) []TextIDs { return []TextIDs{{IDs: []int{a}}, {IDs: []int{b}}} }
	search := tally{outputs: []float32{1, 0, 0.8, 0.6, 0.6, 0.8, 0, 1}, width: 2} // the second anchor is nearer to the first positive
	testkit.Must(t, pairs{}.judge([]Example{{Texts: texts(1, 2)}, {Texts: texts(3, 4)}}, &search, kernels.Options{}))
	tags := tally{labels: []string{"O", "B-X", "I-X", "S-Y"}, guesses: []int{1, 2, 2, 0, 3, 3}}
	testkit.Must(t, tagging{}.judge([]Example{{Labels: []int{1, Ignored, 2, 1, 0, 3, 3}}}, &tags, kernels.Options{}))
	got := []float32{
		float32(search.score.MRR), float32(search.score.Recall), float32(tags.score.F1), float32(spearman([]float32{1, 2, 3, 4}, []float32{0, 1, 0, 1})),
		float32(meanNDCG([]string{"a", "a", "b", "a"}, []float32{3, 2, 9, 1}, []float32{0, 1, 1, 0})),
	}
	testkit.Close(t, "the figures", got, []float64{0.75, 1, 4.0 / 7, 1 / math.Sqrt(5), 1 / math.Log2(3)}, 1e-6, 0)
}

func TestTheColumnsChooseTheObjective(t *testing.T) {
	const encoder, embedder, tagger = published + "bert-mask", published + "recipe-older", published + "bert-tag"
	for _, c := range []struct{ folder, rows, want string }{
		{encoder, "question,answer\na,b", "pairs 1"}, {embedder, "query\ttext\na\tb", "pairs 1"}, {embedder, `{"query": "a", "pos": ["b", "c"], "neg": ["d"]}`, "pairs 2"},
		{chatModel, "anchor,positive\na,b", "pairs 1"}, {encoder, "text,label\na,x\nb,y", "classify 2"}, {encoder, "premise,hypothesis,label\na,b,0\nc,d,2", "classify 2"},
		{embedder, "sentence1,sentence2,score\na,b,4.5", "similarity 1"}, {embedder, "text1,text2,label\na,b,1", "similarity 1"},
		{encoder, "-DOCSTART- -X- O O\n\nthe DT B-NP O\ncat NN I-NP B-X\n\n\nsat VB B-VP O", "tags 2"}, {tagger, "the\tO\n\"\tB-X\n", "tags 1"},
		{encoder, `{"tokens": ["a", "b"], "ner_tags": [0, 2], "pos_tags": [4, 5]}`, "tags 1"}, {encoder, "query,text,label\na,b,1", "rerank 1"}, {encoder, "title,text\na,b", "text 1"},
		{chatModel, "prompt,completion\na,b", "completion 1"}, {chatModel, `{"instruction": "a", "input": "", "output": "c"}`, "completion 1"},
		{chatModel, `{"prompt": "a", "completion": "[{\"role\": \"cook\"}]"}`, "completion 1"},
		{chatModel, `{"prompt": [{"role": "user", "content": "a"}], "completion": [{"role": "assistant", "content": "b"}]}`, "completion 1"},
		{chatModel, `{"conversations": [{"from": "human", "value": "a"}, {"from": "gpt", "value": "b"}]}`, "chat 1"},

		{embedder, "premise,hypothesis,label\na,b,0\nc,d,2", "classes or scores"}, {embedder, "sentence1,sentence2,score\na,b,high", "line 2: the score"},
		{tagger, `{"tokens": ["a"], "ner_tags": [1]}`, "-labels"}, {tagger, `{"tokens": ["a"], "ner_tags": ["O", "B-X"]}`, "line 1: it has 2 tags for 1"},
		{tagger, strings.Repeat("a O\nb B-X\n", 4) + "c\n", "line 9: in CoNLL"}, {tagger, "a O\nb B-Z", `not "B-Z"`},
		{chatModel, `{"messages": [{"role": "user", "content": "a"}]}`, "no reply"}, {chatModel, `{"messages": "a"}`, "JSON list"},
		{chatModel, `{"prompt": "a", "chosen": "b", "rejected": "c"}`, "-objective"}, {published + "bert-classify", "anchor,positive\na,b", "trained head"},
	} {
		j, err := jobFor(t, c.folder, c.rows, DefaultPlan(1))
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(j.model.objective.Spec().Name, " ", len(j.train.Examples))
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%q gives %q, and not %q", c.rows, got, c.want)
		}
	}
}

func TestRepliesGetTheirOwnExamplesIfTheTemplateForgets(t *testing.T) {
	folder := t.TempDir()
	testkit.Must(t, os.CopyFS(folder, os.DirFS(chatModel)))
	const forgetful = `{% for m in messages %}{{ m.role[0] }} {% if loop.last and m.role == 'assistant' %}t {% endif %}{{ m.content }} {% endfor %}{% if add_generation_prompt %}a {% endif %}`
	testkit.Must(t, os.WriteFile(filepath.Join(folder, "chat_template.jinja"), []byte(forgetful), 0o600))
	turn := `{"role": "user", "content": "b"}, {"role": "assistant", "content": "c"}`
	j, err := jobFor(t, folder, `{"messages": [`+turn+`,`+turn+`]}`, DefaultPlan(1))
	testkit.Must(t, err)
	const want = "[[-100 -100 32 15] [-100 -100 -100 -100 -100 -100 32 15]]"
	if got := fmt.Sprint([][]int{j.train.Examples[0].Labels, j.train.Examples[1].Labels}); got != want {
		t.Errorf("the labels are %s", got)
	}
}

func TestALossByBandsIsTheKernels(t *testing.T) {
	var results [2][]float32
	for i, softcap := range []float32{0, 1e4} { // too high a cap to matter
		m, err := Load(published+"llama", LoadOptions{})
		testkit.Must(t, err)
		m.head().(*nn.LinearHead).Softcap = softcap
		loss, err := m.Backward(slices.Repeat(randomExamples(testkit.Seed(t, 4), m), 6), PassOptions{Smoothing: 0.2})
		testkit.Must(t, err)
		results[i] = slices.Concat([]float32{float32(loss)}, m.parameters[0].gradient, m.parameters[1].gradient)
	}
	want := make([]float64, len(results[0]))
	for i, value := range results[0] {
		want[i] = float64(value)
	}
	testkit.Close(t, "the loss and gradients", results[1], want, 1e-5, 0)
}
