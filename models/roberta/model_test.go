package roberta_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/heed/heed/internal/safetensors"
	"github.com/heed/heed/internal/testing/modelkit"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models/roberta"
	"github.com/heed/heed/tensor"
)

const smallModel, words = "../../testdata/models/roberta", "roberta.embeddings.word_embeddings.weight"

var sample = []int{0, 147, 62, 93, 115, 2}

func load(t *testing.T, dir string) *roberta.Model {
	t.Helper()
	m, err := roberta.Load(dir)
	testkit.Must(t, err)
	return m
}

func encode(t *testing.T, m *roberta.Model, batch ...roberta.Sequence) []tensor.Matrix[float32] {
	t.Helper()
	states, err := m.Encode(batch, roberta.Options{})
	testkit.Must(t, err)
	return states
}

func logitsAt(t *testing.T, m *roberta.Model, ids []int, positions ...int) []float32 {
	t.Helper()
	logits, err := m.Logits(encode(t, m, roberta.Sequence{IDs: ids})[0], positions, roberta.Options{})
	testkit.Must(t, err)
	return logits.Data
}

func padded(ids []int, left, right int) roberta.Sequence {
	return roberta.Sequence{
		IDs:  slices.Concat(slices.Repeat([]int{1}, left), ids, slices.Repeat([]int{1}, right)),
		Mask: slices.Concat(make([]bool, left), slices.Repeat([]bool{true}, len(ids)), make([]bool, right)),
	}
}

func TestBatchAndPaddingChangeNoBit(t *testing.T) {
	m, random := load(t, smallModel), rand.New(rand.NewPCG(1, 1))
	var batch, bare []roberta.Sequence
	for range 40 { // enough tokens for more than one group
		ids := make([]int, 1+random.IntN(m.MaxTokens()))
		for i := range ids {
			ids[i] = 2 + random.IntN(m.VocabSize()-2)
		}
		batch, bare = append(batch, padded(ids, random.IntN(80), random.IntN(3))), append(bare, roberta.Sequence{IDs: ids})
	}
	for i, got := range encode(t, m, batch...) {
		want := make([]float32, len(batch[i].IDs)*m.Width())
		copy(want[slices.Index(batch[i].Mask, true)*m.Width():], encode(t, m, bare[i])[0].Data)
		testkit.SameBits(t, "states", got.Data, want)
	}
}

func TestConcurrentCalls(t *testing.T) {
	m := load(t, smallModel)
	var group sync.WaitGroup
	for i := range 16 {
		batch := []roberta.Sequence{{IDs: slices.Repeat(sample, 1+i%8)}}
		want := encode(t, m, batch...)[0].Data
		group.Add(1)
		go func() {
			defer group.Done()
			for threads := range 4 {
				if got, err := m.Encode(batch, roberta.Options{Threads: threads}); err != nil || !slices.Equal(got[0].Data, want) {
					t.Errorf("goroutine %d with %d threads gets other states, or %v", i, threads, err)
				}
			}
		}()
	}
	group.Wait()
}

func TestEmbed(t *testing.T) {
	m := load(t, smallModel)
	states, batch := encode(t, m, roberta.Sequence{IDs: sample})[0], []roberta.Sequence{{IDs: []int{0, 2}}, padded(sample, 3, 2)}
	mean := make([]float64, m.Width())
	for i, x := range states.Data {
		mean[i%m.Width()] += float64(x) / float64(states.Rows)
	}
	got, err := m.Embed(batch, roberta.Mean, roberta.Options{})
	testkit.Must(t, err)
	testkit.Close(t, "mean", got.Row(1), mean, 1e-6, 1e-6)
	got, err = m.Embed(batch, roberta.First, roberta.Options{})
	testkit.Must(t, err)
	testkit.SameBits(t, "first", got.Row(1), states.Row(0))
	if got, err = m.Embed(nil, roberta.Mean, roberta.Options{}); err != nil || got.Rows != 0 {
		t.Errorf("an empty batch gives %d rows and %v", got.Rows, err)
	}
}

func TestTokenTypes(t *testing.T) {
	f := modelkit.RoBERTa(modelkit.EncoderShape{Layers: 1, Width: 8, Heads: 2, Inner: 8, Vocab: 200, Positions: 8})
	got := encode(t, load(t, f.Write(t)), roberta.Sequence{IDs: sample}, roberta.Sequence{IDs: sample, Types: []int{1, 1, 1, 1, 1, 1}})
	table := f.Tensors["roberta.embeddings.token_type_embeddings.weight"].Values
	copy(table, table[8:])
	testkit.SameBits(t, "type 1", got[1].Data, encode(t, load(t, f.Write(t)), roberta.Sequence{IDs: sample})[0].Data)
	if slices.Equal(got[0].Data, got[1].Data) {
		t.Error("the types make no difference")
	}
}

func TestLoss(t *testing.T) {
	m, other := load(t, smallModel), []int{0, 9, 2}
	surprise := func(ids []int, position, id int) float64 {
		logits, sum := logitsAt(t, m, ids, position), 0.0
		for _, x := range logits {
			sum += math.Exp(float64(x))
		}
		return math.Log(sum) - float64(logits[id])
	}
	want := (surprise(sample, 1, 50) + surprise(sample, 4, 210) + surprise(other, 1, 7)) / 3
	got, err := m.Loss([]roberta.Sequence{{IDs: sample}, {IDs: sample}, padded(other, 2, 1)},
		[][]roberta.Target{{{Position: 1, ID: 50}, {Position: 4, ID: 210}}, nil, {{Position: 3, ID: 7}}}, roberta.Options{})
	testkit.Must(t, err)
	testkit.Close(t, "loss", []float32{float32(got)}, []float64{want}, 1e-5, 0)
}

func TestCheckpointsOfOneModel(t *testing.T) {
	want := logitsAt(t, load(t, smallModel), sample, 1, 3)
	rename := func(pairs ...string) func(*modelkit.Folder) {
		return func(f *modelkit.Folder) { f.Rename(strings.NewReplacer(pairs...).Replace) }
	}
	for name, change := range map[string]func(*modelkit.Folder){
		"shards":         func(f *modelkit.Folder) { f.Shards = 3 },
		"no prefix":      rename("roberta.", ""),
		"gamma and beta": rename("LayerNorm.weight", "LayerNorm.gamma", "LayerNorm.bias", "LayerNorm.beta"),
		"decoder names":  rename(words, "lm_head.decoder.weight", "lm_head.bias", "lm_head.decoder.bias"),
		"older": func(f *modelkit.Folder) {
			f.Tensors["lm_head.decoder.weight"], f.Tensors["lm_head.decoder.bias"] = f.Tensors[words], f.Tensors["lm_head.bias"]
			f.Linear("roberta.pooler.dense", 64, 64)
			f.Random("roberta.embeddings.position_ids", 1, 66)
			delete(f.Config, "tie_word_embeddings")
		},
	} {
		f := modelkit.Read(t, smallModel)
		change(f)
		testkit.SameBits(t, name, logitsAt(t, load(t, f.Write(t)), sample, 1, 3), want)
	}
}

func TestUntiedDecoder(t *testing.T) {
	f := modelkit.Read(t, smallModel)
	f.Config["tie_word_embeddings"] = false
	f.Linear("lm_head.decoder", 211, 64)
	clear(f.Tensors["lm_head.decoder.weight"].Values)
	testkit.SameBits(t, "logits", logitsAt(t, load(t, f.Write(t)), sample, 1), f.Tensors["lm_head.decoder.bias"].Values)
}

func TestSixteenBitWeights(t *testing.T) {
	for _, dtype := range []string{safetensors.F16, safetensors.BF16} {
		f := modelkit.Read(t, smallModel)
		f.Round(dtype, safetensors.F32)
		want := logitsAt(t, load(t, f.Write(t)), sample, 2)
		f.Round(dtype, dtype)
		testkit.SameBits(t, dtype, logitsAt(t, load(t, f.Write(t)), sample, 2), want)
	}
}

func TestWithoutHead(t *testing.T) {
	f := modelkit.Read(t, smallModel)
	f.Rename(func(name string) string { _, rest, _ := strings.Cut(name, "roberta."); return rest })
	f.Linear("classifier.out_proj", 2, 64)
	m, in := load(t, f.Write(t)), roberta.Sequence{IDs: sample}
	states := encode(t, m, in)[0]
	testkit.SameBits(t, "states", states.Data, encode(t, load(t, smallModel), in)[0].Data)
	_, err := m.Logits(states, []int{0}, roberta.Options{})
	testkit.Refused(t, err, "no masked-token head")
	_, err = m.Loss([]roberta.Sequence{in}, [][]roberta.Target{{{}}}, roberta.Options{})
	testkit.Refused(t, err, "no masked-token head")
}

func TestBadConfig(t *testing.T) {
	for _, c := range []struct {
		key    string
		value  any
		phrase string
	}{
		{"is_decoder", true, "is_decoder"},
		{"add_cross_attention", true, "add_cross_attention"},
		{"position_embedding_type", "relative_key", "position_embedding_type"},
		{"hidden_act", "mish", "hidden_act"},
		{"num_hidden_layers", 1e9, "num_hidden_layers"},
		{"num_hidden_layers", 2, `no place for tensor "roberta.encoder.layer.2.`},
		{"num_hidden_layers", 4, `"encoder.layer.3.attention.self.query.bias" is missing`},
		{"pad_token_id", 65, "pad_token_id"},
		{"tie_word_embeddings", false, `"lm_head.decoder.weight" is missing`},
	} {
		f := modelkit.Read(t, smallModel)
		f.Config[c.key] = c.value
		_, err := roberta.Load(f.Write(t))
		testkit.Refused(t, err, c.phrase)
	}
}

func TestBadInput(t *testing.T) {
	m, good, none := load(t, smallModel), []roberta.Sequence{padded(sample, 1, 0)}, roberta.Options{}
	for phrase, bad := range map[string]roberta.Sequence{
		"token id 211 at position 1":    {IDs: []int{0, 211}},
		"token id -1":                   {IDs: []int{-1}},
		"token type 1":                  {IDs: []int{0}, Types: []int{1}},
		"length of Types":               {IDs: sample, Types: []int{0}},
		"length of Mask":                {IDs: sample, Mask: []bool{}},
		"hides position 1":              {IDs: []int{0, 1, 2}, Mask: []bool{true, false, true}},
		"no tokens":                     padded(nil, 2, 0),
		"65 tokens are more than the m": {IDs: make([]int, 65)},
	} {
		_, err := m.Encode(append(good, bad), none)
		testkit.Refused(t, err, "roberta: sequence 1", phrase)
	}
	states := encode(t, m, roberta.Sequence{IDs: make([]int, 64)})[0]
	_, err := m.Logits(states, []int{64}, none)
	testkit.Refused(t, err, "position 64")
	_, err = m.Logits(states.SliceCols(0, 3), nil, none)
	testkit.Refused(t, err, "3 columns")
	_, err = m.Logits(tensor.RowMajor[float32](nil, 1, 64), []int{0}, none)
	testkit.Refused(t, err, "states")
	_, err = m.Embed(good, -1, none)
	testkit.Refused(t, err, "Pooling is -1")
	_, err = m.Encode(good, roberta.Options{Threads: -1})
	testkit.Refused(t, err, "Threads")
	for phrase, targets := range map[string][][]roberta.Target{
		"targets for 0 sequences": nil,
		"no targets":              {nil},
		"at position 0":           {{{Position: 0}}},
		"target id 211":           {{{Position: 1, ID: 211}}},
	} {
		_, err = m.Loss(good, targets, none)
		testkit.Refused(t, err, phrase)
	}
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	shown := 0
	opts := roberta.Options{Context: ctx, Hidden: func(int, tensor.Matrix[float32]) { shown++; cancel() }}
	states, err := load(t, smallModel).Encode([]roberta.Sequence{{IDs: sample}}, opts)
	if !errors.Is(err, context.Canceled) || states != nil || shown != 1 {
		t.Errorf("got %d results and %v, after %d layers", len(states), err, shown)
	}
}
