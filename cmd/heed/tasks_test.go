package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testing/modelkit"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models"
)

const families = "../../models/testdata/families/"

func loadFamily(t *testing.T, name string) *models.Model {
	model, err := models.Load(families+name, models.LoadOptions{})
	testkit.Must(t, err)
	return model
}

func prints(t *testing.T, want, input string, args ...string) {
	t.Helper()
	if status, got, message := heed(input, args...); status != 0 || got != want {
		t.Errorf("%q gives status %d, output %q and message %q; want %q", args, status, got, message, want)
	}
}

func row(numbers []float32) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers), "[]"), " ", "\t") + "\n"
}

func TestClassifyTakesTextsAndPairs(t *testing.T) {
	long := strings.Repeat("cat ", 300)
	classes, err := loadFamily(t, "bert-classify").Classify([]models.Input{models.Text(long), models.Pair("the cat", "sat")}, models.Options{Truncate: true})
	testkit.Must(t, err)
	input, args := long+"\r\nthe cat\tsat\r\n", []string{"classify", "-model", families + "bert-classify"}
	prints(t, row(classes[0].Logits)+row(classes[1].Logits), input, append(args, "-logits")...)
	if _, got, _ := heed(input, args...); !strings.HasPrefix(got, classes[0].Label+"\t") {
		t.Errorf("the classes are %q, want %v", got, classes)
	}
	fails(t, 1, "text 1: ", append(args, "-truncate=false", long)...)
	fails(t, 1, "heed embed", "classify", "-model", families+"bert-mask", "cat")
	fails(t, 1, "heed answer", "classify", "-model", families+"bert-answer", "cat")
}

func TestEmbedFollowsTheRecipeUnlessToldToPool(t *testing.T) {
	for flag, opts := range map[string]models.EmbedOptions{"-threads=1": {}, "-pooling=mean": {Pooling: models.Mean}, "-prompt=query": {Prompt: "query"}} {
		vectors, err := loadFamily(t, "recipe").Embed(models.Texts("the cat"), opts)
		testkit.Must(t, err)
		prints(t, row(vectors.Data), "", "embed", "-model", families+"recipe", flag, "the cat")
	}
	if status, _, message := heed("the\ncaf\xe9\n", "embed", "-model", families+"recipe"); status != 1 || !strings.Contains(message, "line 2") {
		t.Errorf("Latin-1 gives status %d and message %q", status, message)
	}
}

func TestTokenizeNeverTruncates(t *testing.T) {
	prints(t, "0 5 4 2\n0 2\n0 "+strings.Repeat("6 ", 300)+"2\n", "The [MASK]\n\n"+strings.Repeat("cat ", 300), "tokenize", "-model", families+"bert-mask")
}

func TestGenerateSamplesAndSearches(t *testing.T) {
	write := func(flags ...string) string {
		return succeeds(t, append([]string{"generate", "-model", cohere2Folder, "-ids", "-n", "8", "1", "17"}, flags...)...)
	}
	greedy, drawn := write(), write("-seed", "1")
	if drawn == greedy || drawn == write("-seed", "2") || drawn != write("-seed", "1", "-temperature", "1", "-threads", "1") {
		t.Errorf("greedy choice writes %q, and seed 1 %q", greedy, drawn)
	}
	for _, flag := range []string{"-top-k=1", "-top-p=1e-6", "-min-p=1", "-beams=1"} {
		if got := write(flag); got != greedy {
			t.Errorf("%s writes %q, want %q", flag, got, greedy)
		}
	}
	replies, err := loadFamily(t, "marian").Search(models.IDs([]int{9, 8, 2}), models.SearchOptions{Beams: 3, LengthPenalty: 2, MaxNew: 9})
	testkit.Must(t, err)
	prints(t, strings.Trim(fmt.Sprint(replies[0].IDs), "[]")+"\n", "9 8 2", "generate", "-model", families+"marian", "-ids", "-beams=3", "-length-penalty=2", "-n=9")
	for flags, phrase := range map[string]string{
		"-top-p=2": "TopP is 2", "-top-p=0": "above 0", "-temperature=hot": "invalid", "-beams=0": "-beams is 0", "-beams=2 -seed=1": "sampling",
		"-length-penalty=1": "needs -beams", "-ids -stop=a": "-ids", "-stop=": "needs a text",
	} {
		fails(t, 2, phrase, append([]string{"generate", "-model", cohere2Folder}, strings.Fields(flags)...)...)
	}
}

func TestScoreInChunks(t *testing.T) {
	args := []string{"score", "-model", cohere2Folder, "-ids", "-each", fmt.Sprint(modelkit.IDs(100, 131))}
	for _, chunk := range []string{"1", "13"} {
		prints(t, succeeds(t, args...), "", append(args, "-chunk", chunk)...)
	}
	fails(t, 2, "-chunk is -1", append(args, "-chunk", "-1")...)
}

func TestChatAnswersAsAFreshPromptWould(t *testing.T) {
	dir := llamaWithTokenizer(t)
	fails(t, 1, "no chat template", "chat", "-model", dir, "the")
	const template = "{{ bos_token }}{% for m in messages if m.role != 'assistant' %}{{ m.content }}.{% endfor %}"
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "chat_template.jinja"), []byte(template), 0o600))
	want := succeeds(t, "chat", "-model", dir, "-n", "4", "a.the", "cat") + succeeds(t, "chat", "-model", dir, "-n", "4", "a.the cat.sat")
	prints(t, want, "\uFEFFthe cat\r\n\r\nsat", "chat", "-model", dir, "-n", "4", "-system", "a")
	fails(t, 1, "conversation does not fit the model's 64 positions", "chat", "-model", dir, strings.Repeat("the ", 70))
}

func TestBenchTimesAModel(t *testing.T) {
	dir := modelkit.Llama(modelkit.DecoderShape{Layers: 1, Heads: 2, KVHeads: 1, HeadSize: 16, Words: 50, Positions: 600}).Write(t)
	got := succeeds(t, "bench", "-model", dir, "-tsv", "-streams", "2", "-quantize", "q8_0")
	if !regexp.MustCompile(`^model\tstreams\tthreads\tprompt_tok_s\tgenerate_tok_s\n[^\t]+\t2\t1\t[1-9][0-9.]+\t[1-9][0-9.]+\n$`).MatchString(got) {
		t.Errorf("the output is %q", got)
	}
	fails(t, 1, "512 positions", "bench", "-model", cohere2Folder)
	fails(t, 2, "need -model", "bench", "-streams", "2")
}

func TestRerankPrintsTheBestFirst(t *testing.T) {
	documents := []string{"the cat", "sat\t\"on\"", "a mat"}
	for _, family := range []string{"roberta-classify", "xlm-roberta-classify", "mpnet-classify", "distilbert-classify"} {
		if ranks, err := loadFamily(t, family).Rerank("cat", documents, models.Options{}); err == nil {
			want := ""
			for _, rank := range ranks[:2] {
				want += fmt.Sprintf("%d\t%.6f\t%q\n", rank.Index+1, rank.Score, documents[rank.Index])
			}
			prints(t, want, strings.Join(documents, "\n"), "rerank", "-model", families+family, "-top", "2", "cat")
			return
		}
	}
	t.Fatal("no model ranks")
}

func TestTagPrintsEachSpan(t *testing.T) {
	texts := []string{"Dogs on logs", "The cat sat on the quay, é a b c d e f."}
	tagged, err := loadFamily(t, "bert-tag").Tag(models.Texts(texts...), models.Options{})
	testkit.Must(t, err)
	want := ""
	for i, tags := range tagged {
		for _, e := range models.Entities(tags) {
			want += fmt.Sprintf("%d\t%d\t%d\t%s\t%.6f\t%q\n", i+1, e.Start, e.End, e.Label, e.Score, texts[i][e.Start:e.End])
		}
	}
	args := append([]string{"tag", "-model", families + "bert-tag"}, texts...)
	if prints(t, want, "", args...); want == "" || strings.Count(succeeds(t, append(args, "-tokens")...), "\n") != len(tagged[0])+len(tagged[1]) {
		t.Error("there are no entities, or -tokens does not give a line for each token")
	}
}

func TestLabelsStayText(t *testing.T) {
	for label, want := range map[string]string{"B-PER": "B-PER", "=1+1": `"=1+1"`, "a\tb": `"a\tb"`, "": `""`} {
		if got := labelCell(label); got != want {
			t.Errorf("%q is printed as %s, want %s", label, got, want)
		}
	}
}

func TestFlagsReachTheModel(t *testing.T) {
	dir := modelkit.Llama(modelkit.DecoderShape{Layers: 1, Heads: 2, KVHeads: 1, HeadSize: 16, Words: 50, Positions: 64}).Write(t)
	score := []string{"score", "-model", dir, "-ids", "1 2 3 4 5 6"}
	for flag, args := range map[string][]string{
		"-cache=int8": score, "-quantize=q4_0": score, "-literal": {"embed", "-model", families + "recipe", "the [SEP]"},
	} {
		if succeeds(t, args...) == succeeds(t, append(args, flag)...) {
			t.Errorf("%s changes nothing", flag)
		}
	}
	long := strings.Repeat("cat ", 300)
	succeeds(t, "embed", "-model", families+"recipe", long)
	fails(t, 1, "limit", "embed", "-model", families+"recipe", "-pooling=mean", long)
}

func TestChatRemembersItsReplies(t *testing.T) {
	dir := llamaWithTokenizer(t)
	const template = "{% if messages[1] %}{{ raise_exception(messages[1].role + ':' + messages[1].content + '!') }}{% endif %}a"
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "chat_template.jinja"), []byte(template), 0o600))
	if _, reply, message := heed("a\nb\n", "chat", "-model", dir, "-n", "3"); len(reply) < 2 || !strings.Contains(message, "assistant:"+printable(strings.TrimSuffix(reply, "\n"))+"!") {
		t.Errorf("after the reply %q, the template says %q", reply, message)
	}
}

func TestEveryCommandReadsTables(t *testing.T) {
	texts := []string{`the "cat"`, "sat,\non"}
	for _, args := range [][]string{
		{"embed", "-model", families + "recipe"}, {"classify", "-model", families + "bert-classify", "-logits"},
		{"tag", "-model", families + "bert-tag", "-tokens"}, {"tokenize", "-model", families + "bert-mask"},
	} {
		want := succeeds(t, append(args, texts...)...)
		prints(t, want, "id,Text\n1,\"the \"\"cat\"\"\"\n2,\"sat,\non\"\n", args...)
		prints(t, want, `{"blurb": "the \"cat\""}`+"\n"+`{"blurb": "sat,\non"}`, append(args, "-column", "blurb")...)
		fails(t, 2, "not for arguments", append(args, "-format", "csv", "a")...)
	}
	classify := []string{"classify", "-model", families + "bert-classify", "-logits"}
	prints(t, succeeds(t, append(classify, texts[0])...), `"the ""cat"""`, classify...)
}

func TestArgumentsStayAsTyped(t *testing.T) {
	args := []string{"tokenize", "-model", "../../testdata/tokenizers/byte_level"}
	if succeeds(t, append(args, "a\n")...) == succeeds(t, append(args, "a")...) {
		t.Error("the newline at the end is lost")
	}
	prints(t, succeeds(t, append(args, "a\rb", "c")...), "a\rb\nc\n", args...)
}

func TestCutTextsAreCounted(t *testing.T) {
	long := strings.Repeat("the cat ", 300)
	for _, c := range []struct {
		family string
		task   models.Task
		args   []string
	}{
		{"recipe-older", models.Embedding, []string{"embed"}},
		{"bert-classify", models.Classification, []string{"classify"}},
		{"bert-classify", models.Ranking, []string{"rerank", "cat"}},
	} {
		args := append(slices.Clone(c.args), "-model", families+c.family, "the")
		want := fmt.Sprintf("heed %s: cut 2 of 3 texts to the model's limit of %d tokens\n", args[0], loadFamily(t, c.family).InputLimit(c.task))
		if status, _, message := heed("", append(args, long, long)...); status != 0 || message != want {
			t.Errorf("status %d and message %q, want %q", status, message, want)
		}
		if _, _, message := heed("", args...); message != "" {
			t.Errorf("with nothing cut, the message is %q", message)
		}
	}
}

func TestATemperatureOfZeroOverridesTheFilters(t *testing.T) {
	args := []string{"generate", "-model", families + "gpt2", "-ids", "-n", "20", "1", "5"}
	greedy := succeeds(t, args...)
	if succeeds(t, append(args, "-top-k", "30", "-temperature", "0")...) != greedy || succeeds(t, append(args, "-top-k", "30")...) == greedy {
		t.Error("-top-k must sample unless -temperature is 0")
	}
}

func TestAnswerPrintsSpans(t *testing.T) {
	const text = "The cat\tsat on the quay."
	found, err := loadFamily(t, "bert-answer").Answer("the cat", []string{text}, models.AnswerOptions{})
	testkit.Must(t, err)
	a := found[0][0]
	prints(t, fmt.Sprintf("1\t%d\t%d\t%.6f\t%q\n", a.Start, a.End, a.Score, a.Text), "", "answer", "-model", families+"bert-answer", "the cat", text)
	fails(t, 1, "qa_outputs", "answer", "-model", families+"bert-mask", "the cat", text)
}

func TestEmbedCutsWindowsAndDimensions(t *testing.T) {
	model, text, want := loadFamily(t, "bert-embed"), strings.Repeat("the cat sat. ", 60), ""
	spans, err := model.Windows(text, models.WindowOptions{})
	if testkit.Must(t, err); len(spans) != 2 {
		t.Fatalf("the windows are %v", spans)
	}
	for _, s := range spans {
		vector, err := model.Embed(models.Texts(text[s.Start:s.End]), models.EmbedOptions{Dimensions: 3})
		testkit.Must(t, err)
		want += fmt.Sprintf("1\t%d\t%d\t%s", s.Start, s.End, row(vector.Data))
	}
	prints(t, want, "", "embed", "-model", families+"bert-embed", "-windows", "-dimensions", "3", text)
}
