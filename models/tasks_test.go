package models_test

import (
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/heed/heed/internal/testing/modelkit"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models"
)

func embedding(t *testing.T, model *models.Model, inputs ...models.Input) []float32 {
	t.Helper()
	vectors, err := model.Embed(inputs, models.EmbedOptions{Options: cut})
	testkit.Must(t, err)
	return vectors.Data
}

func TestGoroutinesShareAModel(t *testing.T) {
	testkit.Procs(t, 4)
	for _, family := range []string{"recipe", "mpnet-mask", "modernbert-mask"} {
		model, texts := load(t, families+family), models.Texts("the cat", strings.Repeat("sat on ", 70), "", "query: the mat")
		want := slices.Collect(slices.Chunk(embedding(t, model, slices.Repeat(texts, 9)...), len(embedding(t, model, texts[0]))))
		var group sync.WaitGroup
		for i := range want {
			group.Add(1)
			go func() {
				defer group.Done()
				if got, err := model.Embed(texts[i%4:][:1], models.EmbedOptions{Options: cut}); err != nil || !slices.Equal(got.Data, want[i]) {
					t.Errorf("%s: text %d alone gives %v (%v), and among others %v", family, i, got.Data, err, want[i])
				}
			}()
		}
		group.Wait()
	}
}

func TestALongTextIsCutOrRefusedWithLittleWork(t *testing.T) {
	model, long := load(t, families+"bert-mask"), models.Text(strings.Repeat("the cat sat. ", 800_000))
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err := model.Embed([]models.Input{{}, long}, models.EmbedOptions{})
	got := embedding(t, model, long)
	runtime.ReadMemStats(&after)
	if at := new(models.InputError); !errors.Is(err, models.ErrTooLong) || !errors.As(err, &at) || at.Index != 1 {
		t.Errorf("the error is %v", err)
	}
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 20<<20 {
		t.Errorf("the calls allocated %d bytes", allocated)
	}
	testkit.SameBits(t, "the text's beginning", got, embedding(t, model, models.Text(strings.Repeat("the cat sat. ", 50))))
}

func TestLiteralKeepsControlTokensOut(t *testing.T) {
	model, text := load(t, families+"bert-mask"), models.Text("the [MASK]")
	_, err := model.FillMask(text, models.FillOptions{})
	testkit.Must(t, err)
	_, err = model.FillMask(text, models.FillOptions{Options: models.Options{Literal: true}})
	testkit.Refused(t, err, "[MASK]")
}

func TestPoNetTakesText(t *testing.T) {
	dir, words := modelkit.Read(t, "../testdata/models/ponet").Write(t), make([]string, 105)
	for id := range words {
		words[id] = fmt.Sprint("w", id)
	}
	words[0], words[100], words[101], words[102], words[103] = "[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "vocab.txt"), []byte(strings.Join(words, "\n")), 0o600))
	model := load(t, dir)
	testkit.SameBits(t, "embeddings", embedding(t, model, models.Text("w5 W7 [SEP] w104 x")), embedding(t, model, models.IDs([]int{101, 5, 7, 102, 104, 100, 102})))
}

func TestQuantizedModelsStayClose(t *testing.T) {
	dir := modelkit.Llama(modelkit.DecoderShape{Layers: 2, Heads: 2, KVHeads: 1, HeadSize: 32, Words: 40, Positions: 64}).Write(t)
	want := scoresOf(t, dir)
	for format, tolerance := range map[kernels.Format]float64{kernels.Q8_0: 0.05, kernels.Q4_0: 0.8} {
		model, err := models.Load(dir, models.LoadOptions{Quantize: format})
		testkit.Must(t, err)
		_, got, err := model.Score(models.IDs(someIDs), models.ScoreOptions{})
		testkit.Must(t, err)
		mean := 0.0
		for i := range got {
			mean += math.Abs(float64(got[i]-want[i])) / float64(len(got))
		}
		if !(tolerance/16 < mean && mean < tolerance) { // four bits more or fewer would fall outside
			t.Errorf("%v changes a score by %g on average", format, mean)
		}
	}
	_, err := models.Load(dir, models.LoadOptions{Quantize: kernels.Q4_K})
	testkit.Refused(t, err, "Q4_K")
}

func TestEntitiesInEachScheme(t *testing.T) {
	for labels, want := range map[string]string{
		"B-PER E-PER O S-LOC S-LOC":     "PER:0-2 LOC:3-4 LOC:4-5",
		"B-PER I-PER L-PER U-PER U-LOC": "PER:0-3 PER:3-4 LOC:4-5",
		"I-PER E-PER I-PER E-PER E-PER": "PER:0-2 PER:2-4 PER:4-5",
		"B-PER I-PER B-PER O I-PER":     "PER:0-2 PER:2-3 PER:4-5",
		"NOUN NOUN X-RAY -LRB- BI-X":    "NOUN:0-2 X-RAY:2-3 -LRB-:3-4 BI-X:4-5",
	} {
		var tags []models.Tag
		for i, label := range strings.Fields(labels) {
			tags = append(tags, models.Tag{Class: models.Class{Label: label}, Start: i, End: i + 1, Word: i})
		}
		var got []string
		for _, e := range models.Entities(tags) {
			got = append(got, fmt.Sprintf("%s:%d-%d", e.Label, e.Start, e.End))
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s gives %v, want %s", labels, got, want)
		}
	}
}
