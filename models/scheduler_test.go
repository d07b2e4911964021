package models_test

import (
	"context"
	"errors"
	"math"
	"os"
	"reflect"
	"slices"
	"sync"
	"testing"

	"github.com/heed/heed/internal/testing/modelkit"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models"
	"github.com/heed/heed/paged"
	"github.com/heed/heed/softmax"
)

func newScheduler(t *testing.T, model *models.Model, opts models.SchedulerOptions) *models.Scheduler {
	t.Helper()
	s, err := model.NewScheduler(opts)
	testkit.Must(t, err)
	return s
}

func longLlama(t *testing.T, layers int) *models.Model {
	return load(t, modelkit.Llama(modelkit.DecoderShape{Layers: layers, Heads: 2, KVHeads: 2, HeadSize: 8, Words: 40, Positions: 1024}).Write(t))
}

// underLoad starts requests with shared prefixes and repeats all at once, and compares each reply with that of Generate.
func underLoad(t *testing.T, model *models.Model, opts models.SchedulerOptions, promptLength, maxNew int) models.Stats {
	t.Helper()
	s := newScheduler(t, model, opts)
	var wait sync.WaitGroup
	var readers []func()
	for i := range 12 {
		prompt := slices.Repeat([]int{3, 4, 5, 6, 7}, promptLength)[:promptLength-i%3*promptLength/4]
		prompt[len(prompt)-1-i%2] = 3 + i/2
		w := models.Writing{MaxNew: maxNew, Seed: uint64(i), LogProbs: true, Alternatives: 2, FrequencyPenalty: float32(i%4) / 64}
		if i%3 == 0 {
			w.Sampling = softmax.Sampling{Temperature: 0.7, TopK: 3}
		}
		want := generate(t, model, models.IDs(prompt), w)
		readers = append(readers, func() {
			var got []models.Token
			for token, err := range s.Generate(models.IDs(prompt), w, usual) {
				if got = append(got, token); err != nil {
					t.Error(err)
				}
			}
			if !reflect.DeepEqual(got, want) {
				t.Errorf("request %d got %v or other log-probabilities, and alone %v", i, idsOf(got), idsOf(want))
			}
		})
	}
	readers[0]()
	for _, read := range readers {
		wait.Go(read)
	}
	wait.Wait()
	return s.Stats()
}

func textBytes(t *testing.T, model *models.Model, tokens int) int {
	cache := newCache(t, model, models.CacheOptions{})
	_, err := cache.Read([]*models.Stream{newStream(t, cache, make([]int, tokens), models.Writing{})}, usual)
	testkit.Must(t, err)
	return cache.Bytes()
}

func TestRepliesUnderLoadEqualThoseAlone(t *testing.T) {
	model := longLlama(t, 2)
	if stats := underLoad(t, model, models.SchedulerOptions{MaxReplies: 4}, 600, 40); stats.CachedTokens < 3000 || stats.Accepted == 0 || stats.Accepted == stats.Guessed {
		t.Errorf("prefixes must be reused, and guesses be both right and wrong: %+v", stats)
	}
	small := models.CacheOptions{MaxBytes: textBytes(t, model, 330)}
	if stats := underLoad(t, model, models.SchedulerOptions{Cache: small}, 60, 200); stats.Dropped == 0 || stats.Bytes > small.MaxBytes {
		t.Errorf("replies must be dropped to keep within %d bytes: %+v", small.MaxBytes, stats)
	}
	for draft, perfect := range map[*models.Model]bool{model: true, longLlama(t, 1): false} {
		stats := underLoad(t, model, models.SchedulerOptions{Draft: draft, NoRepeats: true, MaxReplies: 3}, 20, 30)
		if stats.Guessed == 0 || perfect && stats.Accepted < stats.Guessed/2 {
			t.Errorf("a draft model that is the model itself (%v) gave %+v", perfect, stats)
		}
	}
}

// Windows, recurrent states and positions that depend on the length each limit what can be reused or taken back.
func TestEveryFamilyUnderLoad(t *testing.T) {
	folders, err := os.ReadDir(families)
	testkit.Must(t, err)
	for _, folder := range folders {
		model := load(t, families+folder.Name())
		if _, err := model.Search(models.IDs([]int{3, 4}), models.SearchOptions{MaxNew: 1}); model.Can(models.Generation) != nil || err != nil {
			continue
		}
		t.Run(folder.Name(), func(t *testing.T) {
			length := min(model.MaxTokens(), 64)
			underLoad(t, model, models.SchedulerOptions{}, length*3/8, length/2)
			underLoad(t, model, models.SchedulerOptions{Cache: models.CacheOptions{MaxBytes: 3 * textBytes(t, model, length)}}, length/6, length*3/4)
		})
	}
}

func TestOneRequestFailsAlone(t *testing.T) {
	model := longLlama(t, 1)
	s := newScheduler(t, model, models.SchedulerOptions{Cache: models.CacheOptions{MaxBytes: textBytes(t, model, 200)}})
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	start := func(tokens int, opts models.Options) (last error) {
		for _, last = range s.Generate(models.IDs(make([]int, tokens)), models.Writing{MaxNew: 50}, opts) {
			continue
		}
		return last
	}
	var wait sync.WaitGroup
	for tokens, want := range map[int]error{10: nil, 20: nil, 900: paged.ErrFull, 1024: models.ErrTooLong, 30: context.Canceled} {
		wait.Go(func() {
			if err := start(tokens, models.Options{Context: map[int]context.Context{30: ctx}[tokens]}); !errors.Is(err, want) {
				t.Errorf("a prompt of %d tokens gave %v, want %v", tokens, err, want)
			}
		})
	}
	wait.Wait()
}

func TestASourceBeyondTheBudgetFails(t *testing.T) {
	s, err := load(t, families+"t5").NewScheduler(models.SchedulerOptions{Cache: models.CacheOptions{MaxBytes: 1 << 16}})
	if err != nil {
		t.Fatal(err)
	}
	for tokens, want := range map[int]error{4: nil, 2000: paged.ErrFull} {
		for _, err := range s.Generate(models.IDs(slices.Repeat([]int{5}, tokens)), models.Writing{MaxNew: 1}, models.Options{}) {
			if !errors.Is(err, want) {
				t.Errorf("a source of %d tokens gives %v, want %v", tokens, err, want)
			}
		}
	}
}

func TestBiasPenaltiesAndOdds(t *testing.T) {
	model, prompt := longLlama(t, 1), models.IDs([]int{3, 4})
	plain := generate(t, model, prompt, models.Writing{MaxNew: 1, LogProbs: true, Alternatives: 40})[0]
	_, scores, err := model.Score(models.IDs([]int{3, 4, plain.ID}), models.ScoreOptions{})
	testkit.Must(t, err)
	if best := plain.LogProbs.Top[0]; best.ID != plain.ID || best.LogProb != plain.LogProbs.LogProb || math.Abs(float64(best.LogProb-scores[2])) > 1e-5 {
		t.Errorf("the log-probabilities are %v, but the score is %v", plain.LogProbs, scores[2])
	}
	bias := map[int]float32{7: 1000, 8: 750}
	for want, w := range map[[4]int]models.Writing{{7, 7, 7, 7}: {PresencePenalty: 100}, {7, 8, 7, 7}: {PresencePenalty: 300}, {7, 7, 7, 8}: {FrequencyPenalty: 100}} {
		w.MaxNew, w.LogitBias = 4, bias
		if got := idsOf(generate(t, model, prompt, w)); !slices.Equal(got, want[:]) {
			t.Errorf("%+v wrote %v, want %v", w, got, want)
		}
	}
	_, err = newScheduler(t, model, models.SchedulerOptions{}).Start(prompt, models.Writing{LogitBias: map[int]float32{40: 1}}, usual)
	testkit.Refused(t, err, "token 40")
}

func TestPackedEmbeddingsEqualThoseAlone(t *testing.T) {
	model := load(t, families+"recipe")
	s := newScheduler(t, model, models.SchedulerOptions{})
	var wait sync.WaitGroup
	for i := range 8 {
		inputs := slices.Repeat([]models.Input{models.IDs([]int{2, 5 + i, 3}), models.IDs([]int{2, 6, 7, 8 + i, 3})}, 1+i*i*6)
		want, err := model.Embed(inputs, models.EmbedOptions{})
		testkit.Must(t, err)
		wait.Go(func() {
			if got, err := s.Embed(inputs, models.EmbedOptions{}); err != nil || !slices.Equal(got.Data, want.Data) {
				t.Errorf("call %d got other vectors, or the error %v", i, err)
			}
		})
	}
	wait.Wait()
}

// spoiled returns a model whose embedding of one token has a NaN.
func spoiled(t *testing.T, family, table string, id int) *models.Model {
	return load(t, changed(t, family, nil, func(f *modelkit.Folder) {
		embeddings := f.Tensors[table]
		embeddings.Values[id*embeddings.Shape[1]] = testkit.NaN
	}))
}

func TestAReplyThatIsNotFiniteSpoilsNoOther(t *testing.T) {
	const bad = 9
	model, good := spoiled(t, "llama", "model.embed_tokens.weight", bad), models.IDs([]int{3, 4})
	w := models.Writing{MaxNew: 20, LogitBias: map[int]float32{bad: -100}}
	want, s := idsOf(generate(t, model, good, w)), newScheduler(t, model, models.SchedulerOptions{})
	var jobs []*models.Job
	for _, prompt := range slices.Repeat([]models.Input{good, models.IDs([]int{3, bad})}, 8) {
		job, err := s.Start(prompt, w, usual)
		testkit.Must(t, err)
		jobs = append(jobs, job)
	}
	for i, job := range jobs {
		var got []int
		var last error
		for token, err := range job.Tokens() {
			got, last = append(got, token.ID), err
		}
		if i%2 == 1 {
			testkit.Refused(t, last, "finite")
		} else if last != nil || !slices.Equal(got, want) {
			t.Errorf("reply %d is %v (%v), want %v", i, got, last, want)
		}
	}
}

func TestAPackedCallThatIsNotFiniteSpoilsNoOther(t *testing.T) {
	const bad = 9
	model := spoiled(t, "bert-embed", "embeddings.word_embeddings.weight", bad)
	good, opts := slices.Repeat([]models.Input{models.IDs([]int{2, 5, 3})}, 20), models.EmbedOptions{Pooling: models.Mean}
	want, err := model.Embed(good, opts)
	testkit.Must(t, err)
	s := newScheduler(t, model, models.SchedulerOptions{})
	var wait sync.WaitGroup
	for range 200 { // so many that some share a pack
		wait.Go(func() {
			if got, err := s.Embed(good, opts); err != nil || !slices.Equal(got.Data, want.Data) {
				t.Errorf("a sound call got other vectors, or the error %v", err)
			}
		})
		wait.Go(func() {
			if _, err := s.Embed([]models.Input{models.IDs([]int{2, bad, 3})}, opts); err == nil {
				t.Error("a call that is not finite has no error")
			}
		})
	}
	wait.Wait()
}
