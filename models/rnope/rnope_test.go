package rnope_test

import (
	"context"
	"errors"
	"maps"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/modelkit"
	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/rnope"
	"github.com/heed/heed/tensor"
)

const words, window = 50, 6

var (
	shape = modelkit.DecoderShape{Layers: 2, Heads: 2, KVHeads: 1, HeadSize: 8, Words: words, Positions: 600}
	none  rnope.Options
)

func hybrid() *modelkit.Folder { return modelkit.Cohere2(shape, window, 2) }

func newState[T tensor.Float](t *testing.T, folder *modelkit.Folder) *rnope.State {
	t.Helper()
	model, err := rnope.Load(folder.Write(t))
	testkit.Must(t, err)
	state, err := rnope.NewState[T](model)
	testkit.Must(t, err)
	return state
}

func logits(t *testing.T, state *rnope.State, ids []int) []float32 {
	t.Helper()
	rows, err := state.Logits(ids, none)
	testkit.Must(t, err)
	return rows.Data
}

// The text is longer than a chunk, and than a band of logits.
func TestAnyCutGivesTheSameLogitsAndScores(t *testing.T) {
	ids, state := modelkit.IDs(540, words), newState[float32](t, hybrid())
	whole := logits(t, state, ids)
	want := []float64{0}
	for i, id := range ids[1:] {
		logs, _ := reference.LogSoftmax(reference.Widen(whole[i*words:][:words]), 1)
		want = append(want, logs[id])
	}
	for _, size := range []int{540, 77, 5} {
		var got, scores []float32
		state.Reset()
		for part := range slices.Chunk(ids, size) {
			got = append(got, logits(t, state, part)...)
		}
		state.Reset()
		for part := range slices.Chunk(ids, size) {
			more, err := state.Score(part, none)
			testkit.Must(t, err)
			scores = append(scores, more...)
		}
		testkit.Close(t, "logits", got, whole, 1e-5, 1e-4)
		testkit.Close(t, "scores", scores, want, 1e-5, 1e-4)
	}
}

func TestCacheSizes(t *testing.T) {
	ids := modelkit.IDs(100, words)
	wide, narrow := newState[float32](t, hybrid()), newState[tensor.Float16](t, hybrid())
	testkit.Close(t, "logits", logits(t, narrow, ids), logits(t, wide, ids), 1e-3, 0)
	const ring = window + 2 // a spare token, and padding to a cache line
	if want := int64(ring+100) * 2 * 8 * 4; wide.Bytes() != want || narrow.Bytes() > want*6/10 {
		t.Errorf("the caches take %d and %d bytes, want %d and about half", wide.Bytes(), narrow.Bytes(), want)
	}
}

func TestMassIsTheMeanOfTheWeights(t *testing.T) {
	ids, state := modelkit.IDs(530, words), newState[float32](t, hybrid())
	text, question := ids[:10], ids[10:] // of two chunks
	spans := []kernels.Span{{Start: 0, End: 4}, {Start: 4, End: 525}, {Start: 525, End: 530}}
	testkit.Must(t, state.Feed(text, none))
	weights, err := state.AttentionWeights(question, none)
	testkit.Must(t, err)
	state.Reset()
	testkit.Must(t, state.Feed(text, none))
	mass, err := state.AttentionMass(question, spans, none)
	testkit.Must(t, err)
	for i, got := range [][]float64{mass.Windowed, mass.Full} {
		want := make([]float32, len(spans))
		for j, span := range spans {
			sum := 0.0
			testkit.EachRow(weights[i], func(row []float32, _, _, _ int) {
				for _, weight := range row[span.Start:span.End] {
					sum += float64(weight)
				}
			})
			want[j] = float32(sum / float64(shape.Heads*len(question)))
		}
		testkit.Close(t, "mass", want, got, 1e-6, 1e-5)
		testkit.Close(t, "all the mass", []float32{1}, []float64{got[0] + got[1] + got[2]}, 1e-5, 0)
	}
}

// cancelledAfterALayer returns options that stop a call once one cache has taken its tokens.
func cancelledAfterALayer(t *testing.T) rnope.Options {
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	return rnope.Options{Context: ctx, Hidden: func(index int, _ tensor.Matrix[float32]) {
		if index == 1 {
			cancel()
		}
	}}
}

func TestCancelledCalls(t *testing.T) {
	ids, state := modelkit.IDs(30, words), newState[float32](t, hybrid())
	want := logits(t, state, ids)
	cancelled := func(ids []int) {
		err := state.Feed(ids, cancelledAfterALayer(t))
		if !errors.Is(err, context.Canceled) {
			t.Fatalf("a cancelled call returned %v", err)
		}
	}
	state.Reset()
	cancelled(ids[5:9]) // within the window
	got := logits(t, state, ids[:20])
	cancelled(ids[:1]) // one token, past it
	next, err := state.Next(none)
	testkit.Must(t, err)
	testkit.Close(t, "next", next, want[19*words:20*words], 1e-5, 1e-4)
	testkit.Close(t, "logits", append(got, logits(t, state, ids[20:])...), want, 1e-5, 1e-4)

	state.Reset()
	testkit.Must(t, state.Feed(ids[:20], none))
	undisturbed := logits(t, state, ids[20:])
	state.Reset()
	testkit.Must(t, state.Feed(ids[:20], none))
	cancelled(ids[:9]) // more than the ring can take back
	testkit.SameBits(t, "logits after reading again", logits(t, state, ids[20:]), undisturbed)
	state.Reset()
	testkit.SameBits(t, "logits after Reset", logits(t, state, ids), want)
}

func TestBadInput(t *testing.T) {
	state := newState[float32](t, hybrid())
	_, err := state.Next(none)
	testkit.Refused(t, err, "rnope: the text is empty")
	testkit.Must(t, state.Feed(make([]int, 598), none))
	testkit.Refused(t, state.Feed([]int{1, words}, none), "token id 50 at position 1")
	testkit.Refused(t, state.Feed([]int{1, 2, 3}, none), "601 tokens", "600 positions")
	testkit.Refused(t, state.Feed([]int{1}, rnope.Options{Threads: -1}), "Threads")
	testkit.Refused(t, state.Reserve(601), "600 positions")
	_, err = state.AttentionMass([]int{1}, []kernels.Span{{Start: 0, End: 600}}, none)
	testkit.Refused(t, err, "spans[0]", "599 tokens")
	_, err = state.AttentionMass(nil, nil, none)
	testkit.Refused(t, err, "no tokens")
	_, err = state.AttentionWeights([]int{-1}, none)
	testkit.Refused(t, err, "token id -1")

	var errs []error
	for _, err := range state.Generate(none) {
		errs = append(errs, err)
	}
	if len(errs) != 3 || errs[1] != nil || state.Len() != 600 {
		t.Fatalf("generating the last two tokens gave %v, and a text of %d", errs, state.Len())
	}
	testkit.Refused(t, errs[2], "600 positions")
}

type settings = map[string]any

func with(folder *modelkit.Folder, changes settings) *modelkit.Folder {
	maps.Copy(folder.Config, changes)
	return folder
}

func TestOlderAndNewerSpellings(t *testing.T) {
	ids := modelkit.IDs(40, words)
	run := func(folder *modelkit.Folder) []float32 { return logits(t, newState[float32](t, folder), ids) }
	testkit.SameBits(t, "layer_types", run(with(modelkit.Cohere2(shape, window, 4), settings{"layer_types": []string{"sliding_attention", "full_attention"}})), run(hybrid()))

	seen := [][]float32{run(modelkit.Llama(shape))}
	for kind, parameters := range map[string]settings{
		"default":  {},
		"linear":   {"factor": 2},
		"dynamic":  {"factor": 2},
		"llama3":   {"factor": 4, "low_freq_factor": 1, "high_freq_factor": 4, "original_max_position_embeddings": 16},
		"yarn":     {"factor": 4, "original_max_position_embeddings": 16},
		"longrope": {"short_factor": []int{1, 1, 1, 1}, "long_factor": []int{1, 2, 3, 4}, "original_max_position_embeddings": 16},
	} {
		older, newer := settings{"type": kind}, settings{"rope_type": kind, "rope_theta": 500}
		maps.Copy(older, parameters)
		maps.Copy(newer, parameters)
		trained := map[bool]int{true: 20, false: 64}[kind == "dynamic"]
		got := run(with(modelkit.Llama(shape), settings{"max_position_embeddings": trained, "rope_theta": 500, "rope_scaling": older}))
		testkit.SameBits(t, kind, got, run(with(modelkit.Llama(shape), settings{"max_position_embeddings": trained, "rope_parameters": newer})))
		if slices.ContainsFunc(seen, func(other []float32) bool { return slices.Equal(got, other) }) {
			t.Errorf("the settings of %s change nothing", kind)
		}
		seen = append(seen, got)
	}
}

func TestRefusedSettings(t *testing.T) {
	for phrase, changes := range map[string]settings{
		"layer_types":                     {"layer_types": []string{"full_attention"}},
		"chunked_attention":               {"layer_types": []string{"full_attention", "chunked_attention"}},
		"sliding_window is not set":       {"sliding_window": nil},
		"use_qk_norm":                     {"use_qk_norm": true},
		"num_key_value_heads":             {"num_key_value_heads": 3},
		"head_dim":                        {"head_dim": 7},
		"rope_scaling.type":               {"rope_scaling": settings{"type": "su"}},
		"rope_parameters.factor":          {"rope_parameters": settings{"rope_type": "linear"}},
		"partial_rotary_factor":           {"partial_rotary_factor": 0.5},
		"eos_token_id":                    {"eos_token_id": "two"},
		`q_proj.bias" is missing`:         {"attention_bias": true},
		`no place for tensor "model.laye`: {"num_hidden_layers": 1},
	} {
		_, err := rnope.Load(with(hybrid(), changes).Write(t))
		testkit.Refused(t, err, phrase)
	}
	_, err := rnope.Load(with(modelkit.Llama(shape), settings{"tie_word_embeddings": true}).Write(t))
	testkit.Refused(t, err, "differ")
}
