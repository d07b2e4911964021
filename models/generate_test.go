package models_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/heed/heed/internal/testing/modelkit"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models"
	"github.com/heed/heed/models/tokenizer"
	"github.com/heed/heed/paged"
	"github.com/heed/heed/softmax"
)

var usual models.Options

func generate(t *testing.T, model *models.Model, prompt models.Input, w models.Writing) (tokens []models.Token) {
	t.Helper()
	for token, err := range model.Generate(prompt, models.GenerateOptions{Writing: w}) {
		testkit.Must(t, err)
		tokens = append(tokens, token)
	}
	return tokens
}

func idsOf(tokens []models.Token) (ids []int) {
	for _, token := range tokens {
		ids = append(ids, token.ID)
	}
	return ids
}

func textOf(tokens []models.Token) (text string) {
	for _, token := range tokens {
		text += token.Text
	}
	return text
}

func newCache(t *testing.T, model *models.Model, opts models.CacheOptions) *models.Cache {
	t.Helper()
	cache, err := model.NewCache(opts)
	testkit.Must(t, err)
	return cache
}

func newStream(t *testing.T, cache *models.Cache, ids []int, w models.Writing) *models.Stream {
	t.Helper()
	stream, err := cache.NewStream(models.IDs(ids), w, usual)
	testkit.Must(t, err)
	return stream
}

// longModel has full layers and windows, and room for texts of many pages and bands.
func longModel(t *testing.T) *models.Model { return lengthened(t, "gemma3") }

func lengthened(t *testing.T, name string) *models.Model {
	folder := modelkit.Read(t, families+name)
	folder.Config["max_position_embeddings"] = 4096
	return load(t, folder.Write(t))
}

func logitsOf(t *testing.T, cache *models.Cache, streams ...*models.Stream) []float32 {
	t.Helper()
	logits, err := cache.Read(streams, usual)
	testkit.Must(t, err)
	return logits.Data
}

func TestATextHasItsOwnBitsAfterAnyHistory(t *testing.T) { checkHistories(t, longModel(t), 8) }

func checkHistories(t *testing.T, model *models.Model, rounds int) {
	sampled := models.Writing{Sampling: softmax.Sampling{Temperature: 1}, Seed: 5}
	for seed := range testkit.Rounds(rounds) {
		s, opts := testkit.Seed(t, seed), models.CacheOptions{Storage: paged.Storage(seed % 4)}
		random := func() []int {
			ids := make([]int, s.Between(1, testkit.Pick(s, 2, 70, 600)))
			for i := range ids {
				ids[i] = s.IntN(40)
			}
			return ids
		}
		cache := newCache(t, model, opts)
		streams := []*models.Stream{newStream(t, cache, random(), sampled)}
		for range 25 {
			switch one := testkit.Pick(s, streams...); s.IntN(5) {
			case 0:
				streams = append(streams, newStream(t, cache, random(), sampled))
			case 1:
				fork, err := one.Fork(sampled)
				testkit.Must(t, err)
				streams = append(streams, fork)
			case 2:
				testkit.Must(t, one.Truncate(max(1, one.Len()-s.IntN(testkit.Pick(s, 3, 300)))))
			case 3:
				testkit.Must(t, one.Append(models.IDs(random()), usual))
			}
			_, err := cache.Step(streams[s.IntN(len(streams)+1):], models.Options{Threads: s.Between(1, 3)})
			testkit.Must(t, err)
		}
		together := logitsOf(t, cache, streams...)
		for i, stream := range streams {
			own := newCache(t, model, opts)
			testkit.SameBits(t, "logits", together[i*40:][:40], logitsOf(t, own, newStream(t, own, stream.IDs(), sampled)))
			stream.Close()
		}
		if cache.Bytes() != 0 {
			t.Errorf("%d bytes stay after every stream is closed", cache.Bytes())
		}
	}
}

func TestScoresDoNotDependOnTheChunk(t *testing.T) {
	for model, length := range map[*models.Model]int{longModel(t): 700, load(t, families+"llama-longrope"): 60, load(t, families+"llama-dynamic"): 60} {
		input := models.IDs(modelkit.IDs(length, 40))
		_, want, err := model.Score(input, models.ScoreOptions{})
		testkit.Must(t, err)
		for _, chunk := range []int{1, 7, 64, 1000} {
			_, got, err := model.Score(input, models.ScoreOptions{Chunk: chunk})
			testkit.Must(t, err)
			testkit.SameBits(t, "scores", got, want)
		}
	}
}

func TestForksShareTheirPrompt(t *testing.T) {
	cache := newCache(t, longModel(t), models.CacheOptions{})
	prompt := newStream(t, cache, modelkit.IDs(2000, 40), models.Writing{})
	logitsOf(t, cache, prompt)
	alone, texts := cache.Bytes(), map[string]bool{}
	for seed := range uint64(4) {
		fork, err := prompt.Fork(models.Writing{Sampling: softmax.Sampling{Temperature: 2}, Seed: seed / 2})
		testkit.Must(t, err)
		for range 10 {
			_, err := cache.Step([]*models.Stream{fork}, usual)
			testkit.Must(t, err)
		}
		texts[fmt.Sprint(fork.IDs())] = true
	}
	if cache.Bytes() > alone*3/2 || len(texts) != 2 || prompt.Len() != 2000 {
		t.Errorf("forks with two seeds wrote %d texts, took the cache from %d to %d bytes, and left %d tokens", len(texts), alone, cache.Bytes(), prompt.Len())
	}
}

// A countdown is a context that is cancelled once it has been asked so many times.
type countdown struct {
	context.Context
	left atomic.Int64
}

func (c *countdown) Err() error {
	if c.left.Add(-1) < 0 {
		return context.Canceled
	}
	return nil
}

func TestAFailedStepChangesNoText(t *testing.T) {
	model, ids := longModel(t), modelkit.IDs(600, 40)
	free := newCache(t, model, models.CacheOptions{})
	want := logitsOf(t, free, newStream(t, free, ids, models.Writing{}))

	for checks, err := int64(0), context.Canceled; err != nil; checks += 3 {
		cache, ctx := newCache(t, model, models.CacheOptions{}), &countdown{Context: t.Context()}
		stream := newStream(t, cache, ids, models.Writing{})
		ctx.left.Store(checks)
		if _, err = cache.Step([]*models.Stream{stream}, models.Options{Context: ctx}); errors.Is(err, context.Canceled) {
			testkit.SameBits(t, "logits after a cancelled step", logitsOf(t, cache, stream), want)
		} else {
			testkit.Must(t, err)
		}
	}

	cache := newCache(t, model, models.CacheOptions{MaxBytes: 2 * free.Bytes()})
	streams := []*models.Stream{newStream(t, cache, modelkit.IDs(3000, 40), models.Writing{}), newStream(t, cache, ids, models.Writing{})}
	if _, err := cache.Step(streams, usual); !errors.Is(err, paged.ErrFull) || streams[0].Len() != 3000 {
		t.Fatalf("a full cache gives %v, and leaves %d tokens", err, streams[0].Len())
	}
	streams[0].Close()
	testkit.SameBits(t, "logits after the cache was full", logitsOf(t, cache, streams[1]), want)
}

// withTokenizer returns a random model that takes text, and can write only the listed tokens, if there are any.
func withTokenizer(t *testing.T, only ...string) *models.Model {
	const source = "../testdata/tokenizers/byte_fallback"
	codec, err := tokenizer.Load(source)
	testkit.Must(t, err)
	folder := modelkit.Llama(modelkit.DecoderShape{Layers: 1, Heads: 2, KVHeads: 2, HeadSize: 8, Words: codec.Size(), Positions: 64})
	var banned []int
	for id := range codec.Size() {
		if token, _ := codec.Token(id); only != nil && !slices.Contains(only, token) {
			banned = append(banned, id)
		}
	}
	folder.Config["suppress_tokens"] = banned
	dir := folder.Write(t)
	testkit.Must(t, os.CopyFS(dir, os.DirFS(source)))
	return load(t, dir)
}

func TestStopStrings(t *testing.T) {
	model, prompt := withTokenizer(t, "a", "b", "▁the"), models.Text("the")
	for seed := range uint64(30) {
		w := models.Writing{Sampling: softmax.Sampling{Temperature: 9}, Seed: seed, MaxNew: 20}
		want, ending := textOf(generate(t, model, prompt, w)), models.EndMaxNew
		w.Stop = []string{"aab", "e th"}
		if at := regexp.MustCompile("aab|e th").FindStringIndex(want); at != nil {
			want, ending = want[:at[0]], models.EndString
		}
		if got := generate(t, model, prompt, w); textOf(got) != want || got[len(got)-1].Ending != ending {
			t.Errorf("seed %d: got %v, want %q and the ending %d", seed, got, want, ending)
		}
	}
}

func TestRepliesAreWholeText(t *testing.T) {
	if got := generate(t, withTokenizer(t, "▁the"), models.Text("a"), models.Writing{}); !strings.HasPrefix(textOf(got), " the the") || got[len(got)-1].Ending != models.EndPositions {
		t.Errorf("an endless reply is %v", got)
	}
	model := withTokenizer(t, "<0xE8>")
	replies, err := model.Search(models.Text("a"), models.SearchOptions{MaxNew: 1})
	testkit.Must(t, err)
	if got := textOf(generate(t, model, models.Text("a"), models.Writing{MaxNew: 1})); got != "\uFFFD" || len(replies) != 1 || replies[0].Text != got {
		t.Errorf("an unfinished character is %q, and in a search %v", got, replies)
	}
}

func TestTranslationsAdvanceTogether(t *testing.T) {
	model, w := load(t, families+"marian"), models.Writing{MaxNew: 3}
	cache, sources := newCache(t, model, models.CacheOptions{}), [][]int{{5, 6, 2}, {9, 8, 30, 31, 4, 2}}
	streams := []*models.Stream{newStream(t, cache, sources[0], w), newStream(t, cache, sources[1], w)}
	for range w.MaxNew {
		_, err := cache.Step(streams, usual)
		testkit.Must(t, err)
	}
	for i, source := range sources {
		if want := idsOf(generate(t, model, models.IDs(source), w)); !slices.Equal(streams[i].IDs()[1:][:len(want)], want) {
			t.Errorf("translation %d is %v, but alone %v", i, streams[i].IDs(), want)
		}
	}
}

func TestGeneratingRefuses(t *testing.T) {
	model := load(t, families+"llama")
	cache, one := newCache(t, model, models.CacheOptions{}), models.IDs([]int{1})
	stream, closed := newStream(t, cache, []int{1}, models.Writing{}), newStream(t, cache, []int{1}, models.Writing{})
	closed.Close()
	for phrase, streams := range map[string][]*models.Stream{
		"listed twice": {stream, stream}, "closed": {stream, closed}, "NewStream": {nil},
		"another cache": {newStream(t, newCache(t, model, models.CacheOptions{}), []int{1}, models.Writing{})},
		"64 positions":  {newStream(t, cache, make([]int, 64), models.Writing{})},
	} {
		_, err := cache.Step(streams, usual)
		testkit.Refused(t, err, phrase)
	}
	for phrase, w := range map[string]models.Writing{
		"MaxNew": {MaxNew: -1}, "empty string": {Stop: []string{""}}, "needs a tokenizer": {Stop: []string{"a"}}, "TopP": {Sampling: softmax.Sampling{TopP: 3}},
	} {
		_, err := cache.NewStream(one, w, usual)
		testkit.Refused(t, err, phrase)
		_, err = stream.Fork(w)
		testkit.Refused(t, err, phrase)
	}
	for phrase, opts := range map[string]models.SearchOptions{"Beams": {Beams: -1}, "LengthPenalty": {LengthPenalty: math.NaN()}, "MaxNew": {MaxNew: -1}} {
		_, err := model.Search(one, opts)
		testkit.Refused(t, err, phrase)
	}
	testkit.Refused(t, stream.Truncate(2), "1 tokens to 2")
	testkit.Refused(t, stream.Append(models.IDs([]int{40}), usual), "token id 40")
	if err := stream.Append(models.IDs(make([]int, 64)), usual); !errors.Is(err, models.ErrTooLong) || stream.Len() != 1 {
		t.Errorf("too long a text gives %v, and leaves %d tokens", err, stream.Len())
	}
	_, err := new(models.Cache).Step(nil, usual)
	testkit.Refused(t, err, "NewCache")
	_, err = load(t, families+"bert-mask").NewCache(models.CacheOptions{})
	testkit.Refused(t, err, "does not generate")
}

func TestEachTokenIsANewDraw(t *testing.T) {
	model, w := withTokenizer(t, "a", "b"), models.Writing{Sampling: softmax.Sampling{Temperature: 1e6}, MaxNew: 40}
	tokens := generate(t, model, models.Text("the"), w)
	if n := strings.Count(textOf(tokens), "a"); n < 10 || n > 30 {
		t.Errorf("even odds give %q", textOf(tokens))
	}
	w.End = []int{tokens[0].ID}
	if got := generate(t, model, models.Text("the"), w); len(got) != 1 || got[0].Ending != models.EndToken {
		t.Errorf("with the first token as an end, the reply is %v", got)
	}
}

func TestAppendedTextHasNoSpecialTokens(t *testing.T) {
	model := withTokenizer(t)
	codec, err := model.Tokenizer()
	testkit.Must(t, err)
	bare, err := codec.EncodeBare("the")
	testkit.Must(t, err)
	stream := newStream(t, newCache(t, model, models.CacheOptions{}), []int{1}, models.Writing{})
	if testkit.Must(t, stream.Append(models.Text("the"), usual)); !slices.Equal(stream.IDs()[1:], bare) {
		t.Errorf("the text is %v, want 1 and %v", stream.IDs(), bare)
	}
}

func TestCuttingBackTokenByToken(t *testing.T) {
	for _, model := range []*models.Model{load(t, families+"llama"), longModel(t)} {
		cache, ids := newCache(t, model, models.CacheOptions{}), modelkit.IDs(12, 40)
		for kept := 1; kept < len(ids); kept++ {
			stream := newStream(t, cache, ids, models.Writing{})
			logitsOf(t, cache, stream)
			for stream.Len() > kept {
				testkit.Must(t, stream.Truncate(stream.Len()-1))
			}
			testkit.SameBits(t, "logits", logitsOf(t, cache, stream), logitsOf(t, cache, newStream(t, cache, ids[:kept], models.Writing{})))
		}
	}
}

func TestAStreamKeepsItsOwnEndings(t *testing.T) {
	cache, w := newCache(t, withTokenizer(t, "a"), models.CacheOptions{}), models.Writing{End: []int{0}, Stop: []string{"b"}}
	streams := []*models.Stream{newStream(t, cache, []int{1}, w), nil}
	fork, err := streams[0].Fork(w)
	testkit.Must(t, err)
	streams[1] = fork
	for range 2 {
		tokens, err := cache.Step(streams, usual)
		if testkit.Must(t, err); tokens[0].Ending != models.NotEnded || tokens[1].Ending != models.NotEnded {
			t.Errorf("after the caller reused its slices, the tokens are %v", tokens)
		}
		w.End[0], w.Stop[0] = tokens[0].ID, "a"
	}
}

func TestAppendingTooMuchNamesThePositions(t *testing.T) {
	stream := newStream(t, newCache(t, withTokenizer(t), models.CacheOptions{}), make([]int, 60), models.Writing{})
	err := stream.Append(models.Text(strings.Repeat("the ", 9)), usual)
	if testkit.Refused(t, err, "64 positions"); !errors.Is(err, models.ErrTooLong) {
		t.Errorf("the error is %v", err)
	}
}

func TestAnEmptyPromptIsTheBeginningOfAText(t *testing.T) {
	files := fstest.MapFS{
		"tokenizer.json":        {Data: []byte(`{"model": {"type": "WordLevel", "vocab": {"?": 0, "a": 1, "<s>": 2}, "unk_token": "?"}}`)},
		"tokenizer_config.json": {Data: []byte(`{"bos_token": "<s>"}`)},
	}
	dir := modelkit.Read(t, families+"gpt2").Write(t)
	testkit.Must(t, os.CopyFS(dir, files))
	cache := newCache(t, load(t, dir), models.CacheOptions{})
	for text, want := range map[string]int{"": 2, "a": 1} {
		stream, err := cache.NewStream(models.Text(text), models.Writing{}, usual)
		if testkit.Must(t, err); !slices.Equal(stream.IDs(), []int{want}) {
			t.Errorf("the prompt %q is %v, want [%d]", text, stream.IDs(), want)
		}
	}
	_, err := cache.NewStream(models.IDs(nil), models.Writing{}, usual)
	testkit.Refused(t, err, "no tokens")
}
