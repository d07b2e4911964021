package models_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testing/modelkit"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models"
)

type files = map[string]string

func readText(t *testing.T, name string) string {
	data, err := os.ReadFile(name)
	testkit.Must(t, err)
	return string(data)
}

// withFiles returns a copy of a family's folder, in which some files are added or replaced.
func withFiles(t *testing.T, family string, others files) string {
	dir := t.TempDir()
	testkit.Must(t, os.CopyFS(dir, os.DirFS(families+family)))
	for name, text := range others {
		testkit.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	return dir
}

func TestARecipeAtFaultRefusesOnlyItsOwnUse(t *testing.T) {
	for phrase, change := range map[string][3]string{
		"Mystery":  {"modules.json", "Normalize\"", "Mystery\""},
		"median":   {"1_Pooling/config.json", `"max"`, `"median"`},
		"../other": {"modules.json", `"1_Pooling"`, `"../other"`},
	} {
		text := readText(t, families+"recipe/"+change[0])
		model := load(t, withFiles(t, "recipe", files{change[0]: strings.ReplaceAll(text, change[1], change[2])}))
		_, err := model.Embed(models.Texts("cat"), models.EmbedOptions{})
		testkit.Refused(t, err, phrase)
		_, err = model.Embed(models.Texts("cat"), models.EmbedOptions{Pooling: models.Mean})
		testkit.Must(t, err)
	}
	_, err := load(t, families+"recipe").Embed(models.Texts("cat"), models.EmbedOptions{Prompt: "poem"})
	testkit.Refused(t, err, "poem", "query")
	_, err = load(t, families+"recipe").Embed([]models.Input{models.IDs([]int{1, 2})}, models.EmbedOptions{Prompt: "query"})
	testkit.Refused(t, err, "Prompt", "ids")
}

func TestRerankFollowsACrossEncodersFiles(t *testing.T) {
	const transformer = `{"path": "", "type": "sentence_transformers.base.modules.transformer.Transformer"}`
	saved := func(modules, module, whole string) *models.Model {
		return load(t, withFiles(t, "bert-classify", files{
			"modules.json": "[" + modules + "]", "sentence_bert_config.json": module, "config_sentence_transformers.json": whole,
			"tokenizer_config.json": `{"tokenizer_class": "BertTokenizer", "do_lower_case": false}`,
		}))
	}
	rank := func(model *models.Model, query, document string) []models.Rank {
		ranks, err := model.Rerank(query, []string{document}, cut)
		testkit.Must(t, err)
		return ranks
	}
	const crossEncoder = `{"model_type": "CrossEncoder"}`
	plain := saved("", "{}", "{}")
	for what, c := range map[string]struct {
		module, whole, query, document string
	}{
		"the prompt":     {"{}", `{"model_type": "CrossEncoder", "prompts": {"q": "on "}, "default_prompt_name": "q"}`, "on The", "the cat Sat"},
		"the length":     {`{"transformer_task": "sequence-classification", "max_seq_length": 5}`, crossEncoder, "The", "the"},
		"the lower case": {`{"do_lower_case": true}`, crossEncoder, "the", "the cat sat"},
	} {
		model := saved(transformer, c.module, c.whole)
		got, want := rank(model, "The", "the cat Sat"), rank(plain, c.query, c.document)
		if !slices.Equal(got, want) || slices.Equal(got, rank(plain, "The", "the cat Sat")) {
			t.Errorf("with %s, the ranks are %v, want %v", what, got, want)
		}
		testkit.SameBits(t, "embeddings", embedding(t, model, models.Text("The cat sat on the mat")), embedding(t, plain, models.Text("The cat sat on the mat")))
	}
	for phrase, model := range map[string]*models.Model{
		"Dense":             saved(transformer+`, {"type": "sentence_transformers.base.modules.dense.Dense"}`, "{}", crossEncoder),
		"processing_kwargs": saved(transformer, `{"processing_kwargs": {"text": {"max_length": 9}}}`, crossEncoder),
	} {
		_, err := model.Rerank("the", []string{"cat"}, cut)
		if testkit.Refused(t, err, phrase); !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("%v is not ErrUnsupported", err)
		}
	}
}

func TestRanksKeepTheirOrderWhereScoresRoundToOne(t *testing.T) {
	rank := func(activation string) []models.Rank {
		dir := changed(t, "bert-classify", nil, func(f *modelkit.Folder) { f.Tensors["classifier.bias"].Values[0] = 50 })
		for name, text := range (files{
			"vocab.txt":                         readText(t, families+"bert-classify/vocab.txt"),
			"config_sentence_transformers.json": `{"activation_fn": "torch.nn.` + activation + `"}`,
		}) {
			testkit.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		}
		ranks, err := load(t, dir).Rerank("the cat", []string{"the", "cat", "sat on", "the mat", "on", ""}, cut)
		testkit.Must(t, err)
		return ranks
	}
	logits := rank("Identity")
	for i, got := range rank("Sigmoid") {
		if got != (models.Rank{Index: logits[i].Index, Score: 1}) || !(logits[i].Score > 40) {
			t.Errorf("rank %d is %v, and %v by the logits", i, got, logits[i])
		}
	}
}

func TestARecipeWithoutALengthHasTheTokenizers(t *testing.T) {
	dir := withFiles(t, "recipe", files{"tokenizer_config.json": `{"model_max_length": 20}`})
	_, err := load(t, dir).Embed(models.Texts(strings.Repeat("cat ", 20)), models.EmbedOptions{})
	testkit.Refused(t, err, "limit of 20")
}

func TestARecipeLowersALiteralSpecialToken(t *testing.T) {
	vocabulary := strings.Replace(readText(t, families+"recipe-older/vocab.txt"), "\ncat\n", "\nsep\n", 1)
	model := load(t, withFiles(t, "recipe-older", files{"vocab.txt": vocabulary, "tokenizer_config.json": `{"do_lower_case": false}`}))
	got, err := model.Embed(models.Texts("[SEP]"), models.EmbedOptions{Options: models.Options{Literal: true}})
	testkit.Must(t, err)
	testkit.SameBits(t, "embeddings", got.Data, embedding(t, model, models.Text("[ sep ]")))
}

func TestAnOlderRecipeHasItsEncoderInASubfolder(t *testing.T) {
	const older = families + "recipe-older"
	dir := withFiles(t, "recipe-older", files{"modules.json": strings.Replace(readText(t, older+"/modules.json"), `"path": ""`, `"path": "0_Transformer"`, 1)})
	testkit.Must(t, os.Mkdir(filepath.Join(dir, "0_Transformer"), 0o700))
	for _, name := range []string{"config.json", "model.safetensors", "sentence_bert_config.json", "tokenizer_config.json", "vocab.txt"} {
		testkit.Must(t, os.Rename(filepath.Join(dir, name), filepath.Join(dir, "0_Transformer", name)))
	}
	text := models.Text(strings.Repeat("The cat ", 20))
	testkit.SameBits(t, "embeddings", embedding(t, load(t, dir), text), embedding(t, load(t, older), text))
}

func TestAPromptThatTheModelLacksIsAnError(t *testing.T) {
	for prompts, phrase := range map[string]string{`{}`: "has none", `{"query": "", "document": ""}`: "has none", `{"passage": "p: "}`: `has ["passage"]`} {
		model := load(t, withFiles(t, "recipe", files{"config_sentence_transformers.json": `{"prompts": ` + prompts + "}"}))
		_, err := model.Embed(models.Texts("cat"), models.EmbedOptions{Prompt: "query"})
		testkit.Refused(t, err, phrase)
	}
}

func TestARecipeCannotAskForRemoteCode(t *testing.T) {
	with := func(arguments string) *models.Model {
		return load(t, withFiles(t, "recipe", files{"sentence_bert_config.json": `{"tokenizer_args": {"trust_remote_code": true}, "model_args": ` + arguments + "}"}))
	}
	testkit.SameBits(t, "embeddings", embedding(t, with(`{"trust_remote_code": true}`), models.Text("cat")), embedding(t, load(t, families+"recipe"), models.Text("cat")))
	_, err := with(`{"trust_remote_code": true, "add_pooling_layer": false}`).Embed(models.Texts("cat"), models.EmbedOptions{})
	testkit.Refused(t, err, "model_args")
}

func TestTheExtentOfEachInputIsTold(t *testing.T) {
	model := load(t, withFiles(t, "recipe-older", files{"sentence_bert_config.json": `{"max_seq_length": 6}`}))
	got := make([]models.Extent, 3)
	opts := models.Options{Truncate: true, OnRead: func(i int, read models.Extent) { got[i] = read }}
	_, err := model.Embed(models.Texts("cat", "the cat sat on", "the cat sat on the mat"), models.EmbedOptions{Options: opts})
	testkit.Must(t, err)
	if want := []models.Extent{{Tokens: 3}, {Tokens: 6}, {Tokens: 6, Cut: true}}; !slices.Equal(got, want) || model.InputLimit(models.Embedding) != 6 {
		t.Errorf("the extents are %v, want %v; the limit is %d", got, want, model.InputLimit(models.Embedding))
	}
}

func TestTwoOutputsRankByTheSecondsProbability(t *testing.T) {
	dir := changed(t, "bert-classify", settings{"id2label": map[string]string{"0": "no", "1": "yes"}}, func(f *modelkit.Folder) {
		for _, name := range []string{"classifier.weight", "classifier.bias"} {
			tensor := f.Tensors[name]
			second := slices.Clone(tensor.Values)
			slices.Reverse(second)
			tensor.Values, tensor.Shape[0] = append(tensor.Values, second...), 2
			f.Tensors[name] = tensor
		}
	})
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "vocab.txt"), []byte(readText(t, families+"bert-classify/vocab.txt")), 0o600))
	model, documents := load(t, dir), []string{"the", "cat", "sat on", "the mat"}
	ranks, err := model.Rerank("the cat", documents, cut)
	testkit.Must(t, err)
	sameLength(t, "ranks", ranks, documents)
	for i, rank := range ranks {
		classes, err := model.Classify([]models.Input{models.Pair("the cat", documents[rank.Index])}, cut)
		testkit.Must(t, err)
		if near(t, "the score", rank.Score, classes[0].Scores[1], 1e-6); i > 0 && rank.Score >= ranks[i-1].Score {
			t.Errorf("the ranks are %v", ranks)
		}
	}
}
