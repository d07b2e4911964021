package models_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models"
)

// answers are what the reference libraries make of a model, as scripts/golden writes them.
type answers struct {
	Model      string
	Texts      []string
	IDs        [][]int
	Embeddings map[string][][]float32 // by the prompt's name
	Pairs      [][2]string
	Logits     [][]float32 // of the texts, and then of the pairs
	Classes    []models.Class
	Ranks      []models.Rank
	Tags       [][]models.Tag
	Entities   [][]models.Entity
	Masks      []struct {
		Text       string
		Candidates [][]models.Candidate
	}
	Question    string
	Spans       []models.Answer
	Decoding    *decoding
	Transcripts []transcript
	ZeroShot    *zeroShot

	tolerance, logitTolerance float64
}

func readAnswers(t *testing.T, file string) *answers {
	data, err := os.ReadFile(file)
	testkit.Must(t, err)
	a := new(answers)
	testkit.Must(t, json.Unmarshal(data, a))
	return a
}

const families = "testdata/families/"

func load(t *testing.T, name string) *models.Model {
	t.Helper()
	model, err := models.Load(name, models.LoadOptions{})
	testkit.Must(t, err)
	return model
}

func TestFamilies(t *testing.T) {
	folders, err := os.ReadDir(families)
	testkit.Must(t, err)
	for _, folder := range folders {
		t.Run(folder.Name(), func(t *testing.T) {
			a := readAnswers(t, families+folder.Name()+"/answers.json")
			a.Model, a.tolerance, a.logitTolerance = families+folder.Name(), 3e-5, 1e-4
			model := load(t, a.Model)
			testkit.EachISA(t, func(t *testing.T) { a.check(t, model) })
		})
	}
}

// TestPublished downloads the models whose names match HEED_PUBLISHED.
func TestPublished(t *testing.T) {
	pattern := os.Getenv("HEED_PUBLISHED")
	if pattern == "" {
		t.Skip("it needs the network: run make test-published")
	}
	files, err := filepath.Glob("testdata/published/*.json")
	testkit.Must(t, err)
	files = slices.DeleteFunc(files, func(file string) bool { return !regexp.MustCompile(pattern).MatchString(filepath.Base(file)) })
	if len(files) == 0 {
		t.Fatalf("no published model matches %q", pattern)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			a := readAnswers(t, file)
			a.tolerance, a.logitTolerance = 1e-4, 1e-3
			a.check(t, load(t, a.Model))
		})
	}
}

var cut = models.Options{Truncate: true}

func (a *answers) check(t *testing.T, model *models.Model) {
	checked := false
	for _, part := range []struct {
		present bool
		check   func(*testing.T, *models.Model)
	}{
		{a.Embeddings != nil, a.checkEmbeddings}, {a.Logits != nil, a.checkClasses}, {a.Ranks != nil, a.checkRanks},
		{a.Tags != nil, a.checkTags}, {a.Masks != nil, a.checkMasks}, {a.Decoding != nil, a.checkDecoding},
		{a.Spans != nil, a.checkSpans}, {a.ZeroShot != nil, a.checkZeroShot}, {a.Transcripts != nil, a.checkTranscripts},
	} {
		if checked = checked || part.present; part.present {
			part.check(t, model)
		}
	}
	if !checked {
		t.Fatal("there are no answers")
	}
	for i, text := range a.Texts {
		codec, err := model.Tokenizer()
		testkit.Must(t, err)
		if ids, err := codec.Encode(text); err != nil || !slices.Equal(ids, a.IDs[i]) {
			t.Errorf("text %d has the ids %v (%v), want %v", i, ids, err, a.IDs[i])
		}
	}
}

func near(t *testing.T, what string, got, want float32, tolerance float64) {
	t.Helper()
	testkit.Close(t, what, []float32{got}, []float32{want}, tolerance, 0)
}

func sameLength[A, B any](t *testing.T, what string, got []A, want []B) {
	t.Helper()
	if len(got) != len(want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (a *answers) checkEmbeddings(t *testing.T, model *models.Model) {
	for prompt, want := range a.Embeddings {
		got, err := model.Embed(models.Texts(a.Texts...), models.EmbedOptions{Prompt: prompt, Options: cut})
		testkit.Must(t, err)
		testkit.Close(t, "embeddings with the prompt "+prompt, got.Data, slices.Concat(want...), a.tolerance, 0)
	}
}

func (a *answers) checkClasses(t *testing.T, model *models.Model) {
	inputs := models.Texts(a.Texts...)
	for _, pair := range a.Pairs {
		inputs = append(inputs, models.Pair(pair[0], pair[1]))
	}
	got, err := model.Classify(inputs, cut)
	testkit.Must(t, err)
	for i, want := range a.Logits {
		testkit.Close(t, "logits", got[i].Logits, want, a.logitTolerance, 0)
	}
	for i, want := range a.Classes {
		if near(t, "score", got[i].Score, want.Score, a.logitTolerance); got[i].Label != want.Label {
			t.Errorf("text %d has the label %s, want %s", i, got[i].Label, want.Label)
		}
	}
}

func (a *answers) checkRanks(t *testing.T, model *models.Model) {
	got, err := model.Rerank(a.Pairs[0][0], a.Texts, cut)
	testkit.Must(t, err)
	sameLength(t, "ranks", got, a.Ranks)
	for i, want := range a.Ranks {
		if near(t, "score", got[i].Score, want.Score, a.logitTolerance); got[i].Index != want.Index {
			t.Errorf("the ranks are %v, want %v", got, a.Ranks)
		}
	}
}

func (a *answers) checkTags(t *testing.T, model *models.Model) {
	tagged, err := model.Tag(models.Texts(a.Texts...), cut)
	testkit.Must(t, err)
	for i, tags := range tagged {
		sameLength(t, "tags", tags, a.Tags[i])
		for j, want := range a.Tags[i] {
			if testkit.Close(t, "logits", tags[j].Logits, want.Logits, a.logitTolerance, 0); tags[j].Start != want.Start || tags[j].End != want.End {
				t.Errorf("text %d: tag %d is %v, want %v", i, j, tags[j], want)
			}
		}
		entities := models.Entities(tags)
		sameLength(t, "entities", entities, a.Entities[i])
		for j, want := range a.Entities[i] {
			near(t, "score", entities[j].Score, want.Score, a.logitTolerance)
			if want.Score = entities[j].Score; entities[j] != want {
				t.Errorf("text %d: entity %d is %v, want %v", i, j, entities[j], want)
			}
		}
	}
}

func (a *answers) checkMasks(t *testing.T, model *models.Model) {
	for _, c := range a.Masks {
		masks, err := model.FillMask(models.Text(c.Text), models.FillOptions{Top: 3})
		testkit.Must(t, err)
		sameLength(t, "masks", masks, c.Candidates)
		got := slices.Concat(masks...)
		for i, want := range slices.Concat(c.Candidates...) {
			near(t, "logit", got[i].Logit, want.Logit, a.logitTolerance)
			if near(t, "probability", got[i].Probability, want.Probability, a.tolerance); got[i].ID != want.ID {
				t.Errorf("%q has the candidates %v, want %v", c.Text, masks, c.Candidates)
			}
		}
	}
}
