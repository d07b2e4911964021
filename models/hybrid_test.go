package models_test

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testing/modelkit"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models"
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/paged"
)

var hybrids = []string{"qwen3-moe", "gpt-oss", "lfm2", "qwen35", "qwen35-moe", "gemma4", "gemma4-moe"}

func chunkedScores(t *testing.T, model *models.Model, ids []int, chunk int) []float32 {
	t.Helper()
	_, scores, err := model.Score(models.IDs(ids), models.ScoreOptions{Chunk: chunk})
	testkit.Must(t, err)
	return scores
}

func TestHybridsHaveTheSameBitsForAnyCut(t *testing.T) {
	for _, name := range hybrids {
		t.Run(name, func(t *testing.T) {
			model, ids := lengthened(t, name), modelkit.IDs(200, 40)
			for _, chunk := range []int{1, 7, 64} {
				testkit.SameBits(t, "scores", chunkedScores(t, model, ids, chunk), chunkedScores(t, model, ids, 0))
			}
			checkHistories(t, model, 2)
		})
	}
}

func TestMXFP4IsTheSameFromAFolderAndAFile(t *testing.T) {
	ids := modelkit.IDs(48, 40)
	testkit.SameBits(t, "scores", chunkedScores(t, load(t, ggufs+"gpt-oss-mxfp4"), ids, 0), chunkedScores(t, load(t, ggufs+"gpt-oss-mxfp4.gguf"), ids, 0))
}

func TestJoinedExpertsMayBeCalledWeight(t *testing.T) {
	folder, ids := modelkit.Read(t, families+"gemma4-moe"), modelkit.IDs(20, 40)
	want := chunkedScores(t, load(t, folder.Write(t)), ids, 0)
	folder.Rename(func(name string) string {
		if strings.Contains(name, ".experts.") {
			return name + ".weight"
		}
		return name
	})
	testkit.SameBits(t, "scores", chunkedScores(t, load(t, folder.Write(t)), ids, 0), want)
}

func TestStatesOfEveryKindShareTheBudget(t *testing.T) {
	for _, name := range []string{"qwen35", "lfm2", "gemma4"} {
		model, ids := lengthened(t, name), modelkit.IDs(300, 40)
		free := newCache(t, model, models.CacheOptions{})
		want := logitsOf(t, free, newStream(t, free, ids, models.Writing{}))
		fitted, refused := 0, 0
		for limit := free.Bytes(); limit > free.Bytes()*3/4; limit -= free.Bytes() / 200 {
			cache := newCache(t, model, models.CacheOptions{MaxBytes: limit})
			stream := newStream(t, cache, ids, models.Writing{})
			logits, err := cache.Read([]*models.Stream{stream}, usual)
			if cache.Bytes() > limit {
				t.Fatalf("%s takes %d bytes of %d", name, cache.Bytes(), limit)
			}
			if errors.Is(err, paged.ErrFull) {
				refused++
				continue
			}
			testkit.Must(t, err)
			testkit.SameBits(t, name, logits.Data, want)
			fitted++
		}
		if givesUpSnapshots := name != "gemma4"; refused == 0 || fitted == 0 || givesUpSnapshots != (fitted > 1) {
			t.Errorf("%s fits %d limits, and is refused by %d", name, fitted, refused)
		}
	}
}

func TestHybridSettingsAreRefusedByName(t *testing.T) {
	for _, c := range []struct {
		name, key string
		value     any
	}{
		{"qwen3-moe", "num_experts_per_tok", 5}, {"qwen3-moe", "layer_types", []string{"conv"}},
		{"gpt-oss", "swiglu_alpha", 1.0}, {"gpt-oss", "swiglu_limit", 0}, {"gpt-oss", "quantization_config", map[string]any{"quant_method": "fp8"}},
		{"lfm2", "conv_L_cache", 65}, {"lfm2", "layer_types", slices.Repeat([]string{"sliding_attention"}, 3)},
		{"qwen35", "linear_num_key_heads", 4}, {"qwen35", "per_layer_config", map[string]any{"0": map[string]any{"head_dim": 2}}},
		{"gemma4", "use_bidirectional_attention", "all"}, {"gemma4", "num_kv_shared_layers", 4}, {"gemma4", "vocab_size_per_layer_input", 39},
		{"gemma4", "per_layer_config", map[string]any{"1": map[string]any{"sliding_window": 2}}},
		{"gemma4-moe", "top_k_experts", nil}, {"gemma4-towers", "text_config", nil},
	} {
		folder := modelkit.Read(t, families+c.name)
		folder.Config[c.key] = c.value
		if _, err := models.Load(folder.Write(t), models.LoadOptions{}); err == nil || !strings.Contains(err.Error(), c.key) {
			t.Errorf("%s with %s = %v: %v", c.name, c.key, c.value, err)
		}
	}
}

func TestATowersTokensAreRefused(t *testing.T) {
	folder := modelkit.Read(t, families+"qwen35-towers")
	folder.Config["image_token_id"] = 9
	_, _, err := load(t, folder.Write(t)).Score(models.IDs([]int{3, 9}), models.ScoreOptions{})
	if !errors.Is(err, errors.ErrUnsupported) || !strings.Contains(err.Error(), "image_token_id") {
		t.Error(err)
	}
}

func TestWeightsThatDoNotFitAreRefused(t *testing.T) {
	root := func(c *checkpoint.Checkpoint) checkpoint.Scope { return c.Root("model") }
	file, err := os.Stat(families + "qwen3-moe/model.safetensors")
	testkit.Must(t, err)
	opts := checkpoint.Options{MaxBytes: uint64(file.Size()) / 3}
	if _, err := checkpoint.Load(os.DirFS(families+"qwen3-moe"), opts, root); err == nil || strings.Count(err.Error(), "GiB") != 2 {
		t.Error(err)
	}
	opts.Quantize = kernels.Q4_0
	_, err = checkpoint.Load(os.DirFS(families+"qwen3-moe"), opts, root)
	testkit.Must(t, err)
}

// A batch is read without streams, so each text's recurrence must start from nothing.
func TestHybridsEmbedATextTheSameInAnyBatch(t *testing.T) {
	for _, name := range hybrids {
		model, opts := load(t, families+name), models.EmbedOptions{Pooling: models.Mean}
		text := models.IDs(someIDs[5:12])
		alone, err := model.Embed([]models.Input{text}, opts)
		testkit.Must(t, err)
		together, err := model.Embed([]models.Input{models.IDs(someIDs), text}, opts)
		testkit.Must(t, err)
		testkit.Close(t, name, together.Row(1), alone.Row(0), 1e-5, 0)
	}
}
