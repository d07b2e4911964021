package conformance

import (
	"path/filepath"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models/ponet"
	"github.com/heed/heed/models/roberta"
	"github.com/heed/heed/tensor"
)

func init() {
	runners["roberta"] = runRoBERTa
	runners["ponet_model"] = runPoNetModel
}

func runRoBERTa(t *testing.T, c *testCase) {
	model, err := roberta.Load(filepath.Dir(c.path))
	testkit.Must(t, err)
	var batch []roberta.Sequence
	for _, in := range encoderInputs(c) {
		batch = append(batch, roberta.Sequence{IDs: in.IDs, Types: in.Types, Mask: in.Mask})
	}
	var layers layerLog
	states, err := model.Encode(batch, roberta.Options{Hidden: layers.record})
	testkit.Must(t, err)
	c.expectUnpadded("hidden_states", slices.Concat(layers...))

	var logits []float32
	for b, in := range batch {
		rows, err := model.Logits(states[b], realPositions(in.Mask), roberta.Options{})
		testkit.Must(t, err)
		logits = append(logits, rows.Data...)
	}
	c.expectUnpadded("logits", logits)
}

func runPoNetModel(t *testing.T, c *testCase) {
	model, err := ponet.Load(filepath.Dir(c.path))
	testkit.Must(t, err)
	batch := encoderInputs(c)
	if cls, sep := setting(c, "cls_id", 101), setting(c, "sep_id", 102); cls != 101 || sep != 102 {
		for b, in := range batch {
			batch[b].Special = convert(in.IDs, func(id int) bool { return id == cls || id == sep })
		}
	}
	var layers layerLog
	pooled, err := model.Embed(batch, ponet.Pooler, ponet.Options{Hidden: layers.record})
	testkit.Must(t, err)
	c.expectUnpadded("hidden_states", slices.Concat(layers...))
	c.expect("pooler_output", pooled.Data)

	for b, segments := range c.batchRows("sentence_segment_ids") {
		batch[b].Segments = segments
	}
	states, err := model.Encode(batch, ponet.Options{})
	testkit.Must(t, err)
	var last []float32
	for b, in := range batch {
		for _, position := range realPositions(in.Mask) {
			last = append(last, states[b].Row(position)...)
		}
	}
	c.expectUnpadded("sentence_last_hidden_state", last)
}

func encoderInputs(c *testCase) []ponet.Sequence {
	var batch []ponet.Sequence
	types, masks := c.batchRows("token_type_ids"), c.batchRows("attention_mask")
	for b, ids := range c.batchRows("input_ids") {
		batch = append(batch, ponet.Sequence{IDs: ids, Types: types[b], Mask: convert(masks[b], func(n int) bool { return n != 0 })})
	}
	return batch
}

// batchRows returns the rows of a [B, L] tensor of integers.
func (c *testCase) batchRows(name string) [][]int {
	return slices.Collect(slices.Chunk(c.ints(name), c.shape(name)[1]))
}

func realPositions(mask []bool) (positions []int) {
	for t, isReal := range mask {
		if isReal {
			positions = append(positions, t)
		}
	}
	return positions
}

// A layerLog holds all the hidden states that a model has shown, by their index.
type layerLog [][]float32

func (l *layerLog) record(index int, states tensor.Matrix[float32]) {
	if index == len(*l) {
		*l = append(*l, nil)
	}
	for r := range states.Rows {
		(*l)[index] = append((*l)[index], states.Row(r)...)
	}
}

// expectUnpadded is expect for a tensor [..., B, L, width], less the rows that attention_mask hides.
func (c *testCase) expectUnpadded(name string, got []float32) {
	c.t.Helper()
	mask, shape := c.ints("attention_mask"), c.shape(name)
	var want []float32
	for r, row := range slices.Collect(slices.Chunk(c.floats(name), shape[len(shape)-1])) {
		if mask[r%len(mask)] != 0 {
			want = append(want, row...)
		}
	}
	testkit.Close(c.t, name, got, want, setting(c, "atol", 0.0), setting(c, "rtol", 0.0))
}
