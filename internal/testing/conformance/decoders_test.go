package conformance

import (
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models/rnope"
	"github.com/heed/heed/models/tokenizer"
	"github.com/heed/heed/models/transformer"
	"github.com/heed/heed/models/transformerxl"
	"github.com/heed/heed/tensor"
)

func init() {
	runners["cohere2"] = runRNoPE
	runners["llama"] = runRNoPE
	runners["marian"] = runMarian
	runners["transformer_xl"] = runTransformerXL
}

func runRNoPE(t *testing.T, c *testCase) {
	model, err := rnope.Load(filepath.Dir(c.path))
	testkit.Must(t, err)
	state, err := rnope.NewState[float32](model)
	testkit.Must(t, err)
	var hidden, attention layerLog
	var logits, greedyLogits []float32
	for b, ids := range c.batchRows("input_ids") {
		state.Reset()
		rows, err := state.Logits(ids, rnope.Options{Hidden: hidden.record})
		testkit.Must(t, err)
		logits = append(logits, rows.Data...)

		// The second time, the prompt comes in two parts, and the text goes on from there.
		state.Reset()
		cut := len(ids) - c.shape("attention_last")[3]
		testkit.Must(t, state.Feed(ids[:cut], rnope.Options{}))
		weights, err := state.AttentionWeights(ids[cut:], rnope.Options{})
		testkit.Must(t, err)
		for i, view := range weights {
			attention.record(i, tensor.RowMajor(testkit.Flat(view), view.Heads*view.Tokens, view.Dim))
		}
		greedy := c.batchRows("greedy_ids")[b]
		for i := range greedy {
			next, err := state.Next(rnope.Options{})
			testkit.Must(t, err)
			greedyLogits = append(greedyLogits, next...)
			expectIDs(t, state.Generate(rnope.Options{}), greedy[i:i+1])
		}
		if _, ok := c.meta["text"]; ok {
			c.expectText(ids, greedy)
		}
	}
	c.expect("hidden_states", slices.Concat(hidden...))
	c.expect("logits", logits)
	c.expect("attention_last", slices.Concat(attention...))
	c.expect("greedy_logits", greedyLogits)
}

// expectIDs checks the first tokens of a sequence, and takes no more.
func expectIDs(t *testing.T, generated iter.Seq2[int, error], want []int) {
	t.Helper()
	var got []int
	for id, err := range generated {
		testkit.Must(t, err)
		if got = append(got, id); len(got) == len(want) {
			break
		}
	}
	if !slices.Equal(got, want) {
		t.Fatalf("generated %v, want %v", got, want)
	}
}

func (c *testCase) expectText(prompt, continuation []int) {
	codec, err := tokenizer.Load(filepath.Dir(c.path))
	testkit.Must(c.t, err)
	if ids, err := codec.Encode(c.meta["prompt"]); err != nil || !slices.Equal(ids, prompt) {
		c.t.Errorf("the prompt has the ids %v (%v), want %v", ids, err, prompt)
	}
	if text, err := codec.Decode(slices.Concat(prompt, continuation), tokenizer.DecodeOptions{}); err != nil || text != c.meta["text"] {
		c.t.Errorf("the text is %q (%v), want %q", text, err, c.meta["text"])
	}
}

func runMarian(t *testing.T, c *testCase) {
	model, err := transformer.Load(filepath.Dir(c.path))
	testkit.Must(t, err)
	var none transformer.Options
	var encoderStates, decoderStates layerLog
	var logits, greedyLogits []float32
	for b, source := range c.batchRows("input_ids") {
		if padding := slices.Index(c.batchRows("attention_mask")[b], 0); padding >= 0 {
			source = source[:padding]
		}
		encoded, err := model.Encode(source, transformer.Options{Hidden: encoderStates.record})
		testkit.Must(t, err)
		decoder, err := model.NewDecoder(encoded, none)
		testkit.Must(t, err)
		rows, err := decoder.Logits(c.batchRows("decoder_input_ids")[b], transformer.Options{Hidden: decoderStates.record})
		testkit.Must(t, err)
		logits = append(logits, rows.Data...)

		decoder, err = model.NewDecoder(encoded, none)
		testkit.Must(t, err)
		greedy := c.batchRows("greedy_ids")[b]
		for _, id := range slices.Concat([]int{model.StartID()}, greedy[:len(greedy)-1]) {
			testkit.Must(t, decoder.Feed([]int{id}, none))
			next, err := decoder.Next(none)
			testkit.Must(t, err)
			greedyLogits = append(greedyLogits, next...)
		}
		if end := slices.IndexFunc(greedy, func(id int) bool { return slices.Contains(model.EndIDs(), id) }); end >= 0 {
			greedy = greedy[:end+1]
		}
		expectIDs(t, model.Translate(source, none), greedy)
	}
	c.expectUnpadded("encoder_hidden_states", slices.Concat(encoderStates...))
	c.expect("decoder_hidden_states", slices.Concat(decoderStates...))
	c.expect("logits", logits)
	c.expect("greedy_logits", greedyLogits)
}

func runTransformerXL(t *testing.T, c *testCase) {
	model, err := transformerxl.Load(filepath.Dir(c.path))
	testkit.Must(t, err)
	stream, err := model.NewStream(transformerxl.StreamConfig{})
	testkit.Must(t, err)
	lengths := c.ints("segment_lengths")
	memories := make([]layerLog, len(lengths))
	var last, logProbs []float32
	for _, ids := range c.batchRows("input_ids") {
		stream.Reset()
		for segment, length := range lengths {
			states, err := stream.Segment(ids[stream.Len():][:length], transformerxl.Options{})
			testkit.Must(t, err)
			rows, err := model.LogProbs(states, transformerxl.Options{})
			testkit.Must(t, err)
			last, logProbs = append(last, states.Data...), append(logProbs, rows.Data...)
			for i, memory := range stream.Memory() {
				memories[segment].record(i, memory)
			}
		}
	}
	c.expect("last_hidden_state", last)
	c.expect("log_probs", logProbs)
	for segment, memory := range memories {
		if name := fmt.Sprint("mems_", segment); stream.Config().MemoryLength > 0 || c.has(name) {
			c.expect(name, slices.Concat(memory...))
		}
	}
}
