package main

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heed/heed/internal/safetensors"
	"github.com/heed/heed/internal/testing/modelkit"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models/tokenizer"
)

const (
	cohere2Folder = "../../testdata/models/cohere2_8layers"
	marianFolder  = "../../testdata/models/marian"
	xlFolder      = "../../testdata/models/transformer_xl_adaptive"
)

// llamaWithTokenizer returns the folder of a random model that takes text.
func llamaWithTokenizer(t *testing.T) string {
	const source = "../../testdata/tokenizers/byte_fallback"
	codec, err := tokenizer.Load(source)
	testkit.Must(t, err)
	dir := modelkit.Llama(modelkit.DecoderShape{Layers: 1, Heads: 2, KVHeads: 2, HeadSize: 8, Words: codec.Size(), Positions: 64}).Write(t)
	testkit.Must(t, os.CopyFS(dir, os.DirFS(source)))
	return dir
}

func TestGenerateTellsTheStory(t *testing.T) {
	dir := filepath.Join(testkit.Vectors(t), "models", "stories260k")
	if _, err := os.Stat(dir); err != nil {
		t.Skip("the trained model is not among the vectors")
	}
	for file, limit := range map[string][]string{"expected.safetensors": nil, "expected_prompt.safetensors": {"-n", "60"}} {
		data, err := os.ReadFile(filepath.Join(dir, file))
		testkit.Must(t, err)
		header, err := safetensors.Parse(data)
		testkit.Must(t, err)
		_, got, _ := heed(header.Metadata["prompt"]+"\r\n", append([]string{"generate", "-model", dir}, limit...)...)
		if want := header.Metadata["text"] + "\n"; got != want {
			t.Errorf("the story is %q, want %q", got, want)
		}
	}
	if got := succeeds(t, "generate", "-model", dir, "-n", "500"); strings.Count(got, "Once upon a time") != 1 {
		t.Errorf("the story does not stop where the next begins: %q", got)
	}
}

func TestGenerateText(t *testing.T) {
	dir := llamaWithTokenizer(t)
	const prompt = "the café"
	status, got, report := heed(prompt+"\n", "generate", "-model", dir, "-n", "3")
	if status != 0 || !strings.HasPrefix(got, prompt) || len(got) <= len(prompt)+1 || !strings.Contains(report, "3 tokens, ") {
		t.Errorf("status %d, output %q and report %q", status, got, report)
	}
	if fromArguments := succeeds(t, "generate", "-model", dir, "-n", "3", "the", "café"); fromArguments != got {
		t.Errorf("arguments give %q, but standard input %q", fromArguments, got)
	}
}

func TestGenerateIDs(t *testing.T) {
	for _, cache := range []string{"float32", "float16"} {
		if got := succeeds(t, "generate", "-model", cohere2Folder, "-ids", "-n", "3", "-cache", cache, "1", "17", "42"); got != "93 45 107\n" {
			t.Errorf("Cohere2 with a %s cache writes %q", cache, got)
		}
	}
	folder := modelkit.Read(t, marianFolder)
	folder.Config["eos_token_id"] = 53
	if got := succeeds(t, "generate", "-model", folder.Write(t), "-ids", "[5, 6, 7, 0]"); got != "161 31 53\n" {
		t.Errorf("Marian writes %q", got)
	}
	status, got, report := heed("5 6 7 0", "generate", "-model", marianFolder, "-ids")
	if status != 0 || len(strings.Fields(got)) != 127 || !strings.Contains(report, "128 positions") {
		t.Errorf("an endless translation gives status %d, output %q and report %q", status, got, report)
	}
}

func TestGenerateRefuses(t *testing.T) {
	fails(t, 2, "-model", "generate")
	fails(t, 2, "-n is 0", "generate", "-model", cohere2Folder, "-n", "0")
	fails(t, 2, "bfloat16", "generate", "-model", cohere2Folder, "-cache", "int4")
	fails(t, 1, "-ids", "generate", "-model", cohere2Folder, "Hello")
	fails(t, 1, "no tokens", "generate", "-model", cohere2Folder, "-ids")
	fails(t, 1, "token id 131", "generate", "-model", cohere2Folder, "-ids", "131")
	fails(t, 1, "token id 181", "generate", "-model", marianFolder, "-ids", "181")
	fails(t, 1, "512 positions", "generate", "-model", cohere2Folder, "-ids", "-n", "512", "1")
	fails(t, 1, "512 positions", "generate", "-model", cohere2Folder, "-ids", fmt.Sprint(make([]int, 512)))
	fails(t, 1, "heed score", "generate", "-model", xlFolder, "-ids", "1")
}

func TestOneBeamEndsWhereTheLikeliestTokensDo(t *testing.T) {
	dir := llamaWithTokenizer(t)
	codec, err := tokenizer.Load(dir)
	testkit.Must(t, err)
	var others []int // than the token that begins a text
	for id := range codec.Size() {
		if first, _ := codec.SpecialID(tokenizer.BOS); id != first {
			others = append(others, id)
		}
	}
	settings, err := json.Marshal(map[string]any{"suppress_tokens": others})
	testkit.Must(t, err)
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "generation_config.json"), settings, 0o600))
	for _, beams := range [][]string{nil, {"-beams", "1"}} {
		if _, _, report := heed("the", append([]string{"generate", "-model", dir}, beams...)...); !strings.HasPrefix(report, "1 tokens") {
			t.Errorf("with %q the report is %q", beams, report)
		}
	}
}
