package models_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models"
)

const ggufs = "testdata/gguf/"

// The files are those of llama.cpp's converter, in several types and alignments, and one is split.
func TestGGUFFamilies(t *testing.T) {
	files, err := filepath.Glob(ggufs + "*.gguf")
	testkit.Must(t, err)
	sameLength(t, "files", files, make([]int, 21))
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			name, _, _ := strings.Cut(strings.TrimSuffix(file, ".gguf"), "-0000")
			a, model := readAnswers(t, name+".json"), load(t, file)
			if a.logitTolerance = 1e-4; !strings.Contains(file, "q8_0") && !strings.Contains(file, "mxfp4") {
				a.check(t, model)
				return
			}
			_, scores, err := model.Score(models.IDs(a.Decoding.Text), models.ScoreOptions{})
			testkit.Must(t, err)
			testkit.Close(t, "scores, against those of the float weights", scores[1:], a.Decoding.Scores, 0.15, 0)
		})
	}
}

func readGGUF(t testing.TB, name string) []byte {
	data, err := os.ReadFile(ggufs + name + ".gguf")
	testkit.Must(t, err)
	return data
}

func loadGGUF(data []byte) (*models.Model, error) {
	return models.LoadFS(fstest.MapFS{"m.gguf": {Data: data}}, "m.gguf", models.LoadOptions{})
}

// patched returns a copy in which a value is written so many bytes after a name.
func patched(data []byte, name string, skip int, value any) []byte {
	data = bytes.Clone(data)
	_, _ = binary.Encode(data[bytes.Index(data, []byte(name))+len(name)+skip:], binary.LittleEndian, value)
	return data
}

func TestGGUFRefusals(t *testing.T) {
	good := readGGUF(t, "qwen3")
	const words = "token_embd.weight" // followed by the number of axes, two lengths, the type and the offset
	for phrase, c := range map[string]struct {
		data        []byte
		unsupported bool
	}{
		"not a GGUF file":      {good[1:], false},
		"version 1":            {patched(good, "GGUF", 0, uint32(1)), true},
		"tensors, over":        {patched(good, "GGUF", 4, uint64(1<<40)), false},
		"keys, over":           {patched(good, "GGUF", 12, uint64(math.MaxUint64)), false},
		"bytes in a string":    {patched(good, "general.architecture", 4, uint64(1<<62)), false},
		`"mamba"`:              {bytes.ReplaceAll(good, []byte("qwen3"), []byte("mamba")), true},
		"claims 9 axes":        {patched(good, words, 0, uint32(9)), false},
		"claims the shape":     {patched(good, words, 12, uint64(1<<63)), false},
		"truncated: tensor":    {patched(good, words, 12, uint64(1<<24)), false},
		"IQ2_XXS":              {patched(good, words, 20, uint32(16)), true},
		"begins at byte":       {patched(good, words, 24, uint64(1<<40)), false},
		"attn_x":               {bytes.ReplaceAll(good, []byte("attn_v."), []byte("attn_x.")), true},
		"freq_bass":            {bytes.ReplaceAll(good, []byte("freq_base"), []byte("freq_bass")), true},
		"layers.1":             {patched(good, "qwen3.block_count", 4, uint32(500)), false},
		"general.alignment":    {patched(readGGUF(t, "mistral"), "general.alignment", 4, uint32(24)), false},
		"-00001-of-00002.gguf": {readGGUF(t, "llama-00001-of-00002"), false},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := loadGGUF(c.data)
		runtime.ReadMemStats(&after)
		if testkit.Refused(t, err, phrase); errors.Is(err, errors.ErrUnsupported) != c.unsupported || after.TotalAlloc-before.TotalAlloc > 16<<20 {
			t.Errorf("%s: the error is %v, after allocating %d bytes", phrase, err, after.TotalAlloc-before.TotalAlloc)
		}
	}
	for size := 0; size < len(good)-32; size += 37 {
		if _, err := loadGGUF(good[:size]); err == nil {
			t.Fatalf("the first %d of %d bytes load", size, len(good))
		}
	}
	half := fstest.MapFS{"m-00001-of-00002.gguf": {Data: readGGUF(t, "llama-00001-of-00002")}}
	_, err := models.LoadFS(half, "m-00001-of-00002.gguf", models.LoadOptions{})
	testkit.Refused(t, err, "m-00002-of-00002.gguf")
}

// withKeys returns a file that has further settings. Each is a float32, string, []string or []int32.
func withKeys(data []byte, keys map[string]any) []byte {
	const counts, alignment, int32Type, float32Type, stringType, arrayType = 24, 32, uint32(5), uint32(6), uint32(8), uint32(9)
	var added []byte
	put := func(values ...any) {
		for _, value := range values {
			if text, ok := value.(string); ok {
				added = append(binary.LittleEndian.AppendUint64(added, uint64(len(text))), text...)
			} else {
				added, _ = binary.Append(added, binary.LittleEndian, value)
			}
		}
	}
	for key, value := range keys {
		switch list := value.(type) {
		case float32:
			put(key, float32Type, list)
		case []int32:
			put(key, arrayType, int32Type, uint64(len(list)), list)
		case []string:
			put(key, arrayType, stringType, uint64(len(list)))
			for _, text := range list {
				put(text)
			}
		default:
			put(key, stringType, value)
		}
	}
	put("padding", stringType)
	put(strings.Repeat(" ", alignment-(len(added)+8)%alignment))
	count := binary.LittleEndian.Uint64(data[counts-8:]) + uint64(len(keys)) + 1
	return slices.Concat(patched(data[:counts], "GGUF", 12, count), added, data[counts:])
}

func TestGGUFHasItsTokenizerAndEndsATurn(t *testing.T) {
	d := readAnswers(t, ggufs+"qwen3.json").Decoding
	tokens, types := strings.Split("abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMN", ""), slices.Repeat([]int32{1}, 40)
	tokens[39], tokens[d.Greedy[1]], types[d.Greedy[1]] = "ab", "<|end|>", 1
	file := bytes.ReplaceAll(readGGUF(t, "qwen3"), []byte("tokenizer.ggml."), []byte("tokenizer.gone."))
	model, err := loadGGUF(withKeys(file, map[string]any{
		"tokenizer.ggml.model": "gpt2", "tokenizer.ggml.pre": "qwen2", "tokenizer.ggml.merges": []string{"a b"},
		"tokenizer.ggml.tokens": tokens, "tokenizer.ggml.token_type": types,
	}))
	testkit.Must(t, err)
	var prompt strings.Builder
	for _, id := range d.Text[:d.Prompt] {
		prompt.WriteString(tokens[id])
	}
	got := generate(t, model, models.Text(prompt.String()), models.Writing{MaxNew: 5})
	if !slices.Equal(idsOf(got), d.Greedy[:2]) || got[0].Text != tokens[d.Greedy[0]] || got[1].Ending != models.EndToken {
		t.Errorf("the reply is %v, want the ids %v, the second ending it", got, d.Greedy[:2])
	}
}

// FuzzGGUF changes bytes of a header. Whatever still loads must run or fail, and never panic.
func TestGGUFErrorsQuoteItsText(t *testing.T) {
	for _, key := range []string{"qwen3.\x1b", "qwen3.rope.dimension_count", "general.alignment"} {
		if _, err := loadGGUF(withKeys(readGGUF(t, "qwen3"), map[string]any{key: "\x1b"})); err == nil || strings.Contains(err.Error(), "\x1b") {
			t.Errorf("%q gives the error %q", key, err)
		}
	}
}

func TestGGUFScalesYaRNAsLlamaCppDoes(t *testing.T) {
	score := func(key string, value float32) []float32 {
		model, err := loadGGUF(withKeys(readGGUF(t, "qwen3"), map[string]any{"qwen3.rope.scaling." + key: value}))
		testkit.Must(t, err)
		_, scores, err := model.Score(models.IDs([]int{1, 2, 3, 4}), models.ScoreOptions{})
		testkit.Must(t, err)
		return scores[1:]
	}
	plain := score("attn_factor", 1)
	if !slices.Equal(score("yarn_attn_factor", 0.878), plain) || slices.Equal(score("attn_factor", 0.878), plain) {
		t.Error("only attn_factor may change the scores, and it must")
	}
	testkit.Close(t, "scores with an attn_factor of nearly 1", score("attn_factor", 1.000001), plain, 1e-4, 0)
}

// The vocabularies, texts and ids are llama.cpp's own tests.
func TestGGUFVocabularies(t *testing.T) {
	files, _ := filepath.Glob(filepath.Join(os.Getenv("HEED_VECTORS"), "..", "vocabularies", "*.gguf"))
	if files == nil {
		t.Skip("there are no vocabularies beside $HEED_VECTORS")
	}
	for _, file := range files {
		codec, err := models.LoadTokenizer(file, models.LoadOptions{})
		testkit.Must(t, err)
		texts, err := os.ReadFile(file + ".inp")
		testkit.Must(t, err)
		lines, err := os.ReadFile(file + ".out")
		testkit.Must(t, err)
		wanted := slices.Collect(strings.Lines(string(lines)))
		for i, text := range strings.Split(string(texts), "\n__ggml_vocab_test__\n")[:len(wanted)] {
			if ids, err := codec.EncodeBare(text); err != nil || fmt.Sprint(ids) != fmt.Sprint(strings.Fields(wanted[i])) {
				t.Errorf("%s: %q gives %v (%v), want %s", filepath.Base(file), text, ids, err, wanted[i])
			}
		}
	}
}

func FuzzGGUF(f *testing.F) {
	var files [][]byte
	for i, name := range []string{"llama-llama3", "llama-q8_0", "gemma3", "gpt2", "cohere", "qwen3"} {
		files = append(files, readGGUF(f, name))
		for at := 0; at < 1500; at += 29 {
			f.Add(uint8(i), uint16(at+i), []byte{byte(at)})
		}
	}
	f.Fuzz(func(t *testing.T, file uint8, at uint16, change []byte) {
		data := bytes.Clone(files[int(file)%len(files)])
		copy(data[int(at)%min(len(data), 4096):], change)
		model, err := loadGGUF(data)
		if err != nil {
			return
		}
		if _, scores, err := model.Score(models.IDs([]int{1, 2, 3}), models.ScoreOptions{}); err == nil && !(scores[2] <= 0) {
			t.Errorf("the scores are %v", scores)
		}
	})
}
