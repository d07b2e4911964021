package models_test

import (
	"errors"
	"math"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models"
)

func (a *answers) checkSpans(t *testing.T, model *models.Model) {
	found, err := model.Answer(a.Question, a.Texts, models.AnswerOptions{Top: 3})
	testkit.Must(t, err)
	for i, want := range a.Spans {
		got := found[i]
		testkit.Close(t, "score", []float32{got[0].Score}, []float32{want.Score}, 0, 1e-3)
		if want.Score = got[0].Score; len(got) != 3 || got[0] != want || got[1].Score < got[2].Score || got[1].Start == want.Start && got[1].End == want.End {
			t.Errorf("text %d has the answers %v, want three that begin with %v", i, got, want)
		}
	}
}

func TestAnswerEdges(t *testing.T) {
	model := load(t, families+"bert-answer")
	found, err := model.Answer("the cat", []string{" ", "cat"}, models.AnswerOptions{Top: 5, AllowNone: true})
	if testkit.Must(t, err); len(found[0]) != 1 || found[0][0].Text != "" || len(found[1]) != 2 || found[1][0].Text+found[1][1].Text != "cat" {
		t.Errorf("the answers are %v", found)
	}
	for _, words := range []int{150, 1000} {
		if _, err := model.Answer(strings.Repeat("a ", words), []string{strings.Repeat("b ", 99)}, models.AnswerOptions{}); !errors.Is(err, models.ErrTooLong) {
			t.Errorf("a question of %d words gives %v", words, err)
		}
	}
}

// The files are llama.cpp's conversions of the folders with their names.
func TestGGUFEmbedders(t *testing.T) {
	files, err := filepath.Glob("testdata/embedders/*.gguf")
	testkit.Must(t, err)
	sameLength(t, "files", files, make([]int, 4))
	for _, file := range files {
		a := readAnswers(t, families+strings.TrimSuffix(filepath.Base(file), ".gguf")+"/answers.json")
		got, err := load(t, file).Embed([]models.Input{models.IDs(a.IDs[0]), models.IDs(a.IDs[1])}, models.EmbedOptions{})
		testkit.Must(t, err)
		testkit.Close(t, file, got.Data, slices.Concat(a.Embeddings[""][:2]...), 3e-5, 0)
	}
}

func TestDimensions(t *testing.T) {
	model, text := load(t, families+"qwen3-embed"), models.Texts("the cat")
	whole, err := model.Embed(text, models.EmbedOptions{})
	testkit.Must(t, err)
	got, err := model.Embed(text, models.EmbedOptions{Dimensions: 2})
	testkit.Must(t, err)
	length := float32(math.Hypot(float64(whole.Data[0]), float64(whole.Data[1])))
	testkit.Close(t, "the cut vector", got.Data, []float32{whole.Data[0] / length, whole.Data[1] / length}, 1e-6, 0)
	for _, n := range []int{-1, 9} {
		if _, err := model.Embed(text, models.EmbedOptions{Dimensions: n}); err == nil || !strings.Contains(err.Error(), "from 1 to 8") {
			t.Errorf("%d dimensions give %v", n, err)
		}
	}
}

func randomText(random *rand.Rand, words int) string {
	var text strings.Builder
	for range words {
		text.WriteString([]string{"the ", "cat", "é", " sat, ", "\n\n", "quay ", "☃ ", strings.Repeat("ab", 20)}[random.IntN(8)])
	}
	return text.String()
}

func TestWindowsCoverATextAndFit(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, name := range []string{"bert-embed", "camembert", "qwen3-messages"} {
		model := load(t, families+name)
		for range 12 {
			text, opts := randomText(random, random.IntN(200)), models.WindowOptions{Tokens: 24 + random.IntN(130), Overlap: random.IntN(8) - 1}
			spans, err := model.Windows(text, opts)
			testkit.Must(t, err)
			done := 0
			for _, s := range spans {
				if s.End <= done || strings.TrimSpace(text[done:max(done, s.Start)]) != "" {
					t.Fatalf("%s: %v repeats or skips text", name, spans)
				}
				done = s.End
				_, err := model.Embed(models.Texts(text[s.Start:s.End]), models.EmbedOptions{Options: models.Options{OnRead: func(_ int, read models.Extent) {
					if read.Tokens > opts.Tokens {
						t.Errorf("%s: a window has %d tokens, over %d", name, read.Tokens, opts.Tokens)
					}
				}}})
				testkit.Must(t, err)
			}
			if strings.TrimSpace(text[done:]) != "" {
				t.Errorf("%s: %v ends before %d", name, spans, len(text))
			}
		}
	}
}

func TestTagReadsAnyLength(t *testing.T) {
	model, text := load(t, families+"bert-tag"), strings.Repeat("the cat sat on a b , ", 100)
	tagged, err := model.Tag(models.Texts("cat", text, text[:3]), models.Options{})
	testkit.Must(t, err)
	words := strings.Fields(text)
	sameLength(t, "tags", tagged[1], words)
	for i, tag := range tagged[1] {
		if text[tag.Start:tag.End] != words[i] || tag.Word != i {
			t.Fatalf("tag %d is %v", i, tag)
		}
	}
	// Windows have 158 tokens of text, and share 40.
	second, err := model.Tag(models.Texts(strings.Join(words[118:276], " ")), models.Options{})
	testkit.Must(t, err)
	for i := 138; i < 256; i++ {
		testkit.Close(t, "logits", tagged[1][i].Logits, second[0][i-118].Logits, 0, 0)
	}
}

func TestDecodersWithoutARecipePoolByTheirClass(t *testing.T) {
	for file, folder := range map[string]string{
		"cohere": "cohere", "cohere2": "cohere2", "gemma3": "gemma3", "gemma4": "gemma4", "gpt-oss": "gpt-oss", "gpt2": "gpt2", "lfm2": "lfm2",
		"llama-llama3": "llama-llama3", "mistral": "mistral", "phi3": "phi3", "qwen2": "qwen2", "qwen3": "qwen3", "qwen35": "qwen35",
		"qwen35moe": "qwen35-moe", "qwen3moe": "qwen3-moe", "smollm3": "smollm3",
	} {
		usual := models.Last
		if file == "gpt2" {
			usual = models.Mean
		}
		for _, name := range []string{"testdata/gguf/" + file + ".gguf", families + folder} {
			model, err := models.Load(name, models.LoadOptions{})
			if err != nil {
				t.Fatal(err)
			}
			inputs := []models.Input{models.IDs([]int{5, 6, 7})}
			got, err := model.Embed(inputs, models.EmbedOptions{})
			want, errWant := model.Embed(inputs, models.EmbedOptions{Pooling: usual})
			if err != nil || errWant != nil || !slices.Equal(got.Data, want.Data) {
				t.Errorf("%s is not pooled by %d; the errors are %v and %v", name, usual, err, errWant)
			}
		}
	}
}
