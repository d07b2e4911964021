package transformer_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/modelkit"
	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models/transformer"
	"github.com/heed/heed/tensor"
)

const words = 181

var (
	source, target = []int{5, 6, 7, 0}, []int{180, 161, 31, 53}
	none           transformer.Options
)

func marian(t *testing.T) *modelkit.Folder { return modelkit.Read(t, "../../testdata/models/marian") }

func start(t *testing.T, folder *modelkit.Folder) (*transformer.Model, *transformer.Decoder) {
	t.Helper()
	model, err := transformer.Load(folder.Write(t))
	testkit.Must(t, err)
	encoded, err := model.Encode(source, none)
	testkit.Must(t, err)
	decoder, err := model.NewDecoder(encoded, none)
	testkit.Must(t, err)
	return model, decoder
}

func logits(t *testing.T, folder *modelkit.Folder) []float32 {
	t.Helper()
	_, decoder := start(t, folder)
	rows, err := decoder.Logits(target, none)
	testkit.Must(t, err)
	return rows.Data
}

func TestTranslateStopsAtTheEndToken(t *testing.T) {
	folder := marian(t)
	folder.Config["eos_token_id"] = []int{2, 53}
	model, _ := start(t, folder)
	got := []int{model.StartID()}
	for id, err := range model.Translate(source, none) {
		testkit.Must(t, err)
		got = append(got, id)
	}
	if !slices.Equal(got, target) {
		t.Errorf("the translation is %v, want %v", got, target)
	}
}

func TestScoreAfterACancelledCall(t *testing.T) {
	all := logits(t, marian(t))
	_, decoder := start(t, marian(t))
	testkit.Must(t, decoder.Feed(target[:1], none))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := decoder.Feed(source, transformer.Options{Context: ctx, Hidden: func(index int, _ tensor.Matrix[float32]) {
		if index == 1 {
			cancel()
		}
	}})
	if !errors.Is(err, context.Canceled) || decoder.Len() != 1 {
		t.Fatalf("a cancelled call returned %v, and left %d tokens", err, decoder.Len())
	}
	scores, err := decoder.Score(target[1:], none)
	testkit.Must(t, err)
	for i, id := range target[1:] {
		want, _ := reference.LogSoftmax(reference.Widen(all[i*words:][:words]), 1)
		testkit.Close(t, "score", scores[i:i+1], want[id:id+1], 1e-4, 1e-4)
	}
}

func TestWaysToStoreTheEmbeddings(t *testing.T) {
	want := logits(t, marian(t))
	for _, shared := range []bool{true, false} {
		for _, tied := range []bool{true, false} {
			folder := marian(t)
			folder.Config["share_encoder_decoder_embeddings"], folder.Config["tie_word_embeddings"] = shared, tied
			for _, name := range []string{"model.encoder.embed_tokens.weight", "model.decoder.embed_tokens.weight", "lm_head.weight"} {
				folder.Tensors[name] = folder.Tensors["model.shared.weight"]
			}
			if !shared {
				delete(folder.Tensors, "model.shared.weight")
			}
			testkit.SameBits(t, "logits", logits(t, folder), want)

			for name, mustMatch := range map[string]bool{"lm_head.weight": tied, "model.encoder.embed_tokens.weight": tied && shared} {
				original := folder.Tensors[name]
				folder.Random(name, words, 48)
				if _, err := transformer.Load(folder.Write(t)); mustMatch {
					testkit.Refused(t, err, name, "differ")
				} else if slices.Equal(logits(t, folder), want) {
					t.Errorf("a %s of its own changes nothing", name)
				}
				folder.Tensors[name] = original
			}
		}
	}
}

func TestBadInput(t *testing.T) {
	model, decoder := start(t, marian(t))
	for phrase, source := range map[string][]int{"no tokens": nil, "token id 181": {words}, "128 positions": make([]int, 129)} {
		var errs []error
		for _, err := range model.Translate(source, none) {
			errs = append(errs, err)
		}
		testkit.Refused(t, errors.Join(errs...), "transformer: ", phrase)
	}
	testkit.Refused(t, decoder.Feed(make([]int, 129), none), "128 positions")
	_, err := model.NewDecoder(tensor.RowMajor(make([]float32, 6), 2, 3), none)
	testkit.Refused(t, err, "encoded is 2 × 3")
	_, err = model.NewDecoder(tensor.RowMajor[float32](nil, -1, 48), none)
	testkit.Refused(t, err, "negative")

	for key, value := range map[string]any{"normalize_before": true, "activation_function": "mish", "decoder_attention_heads": 5, "decoder_start_token_id": words} {
		folder := marian(t)
		folder.Config[key] = value
		_, err := transformer.Load(folder.Write(t))
		testkit.Refused(t, err, key)
	}
}
