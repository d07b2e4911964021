package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
)

func TestTrainAClassifierAndUseIt(t *testing.T) {
	data, out := filepath.Join(t.TempDir(), "data.tsv"), t.TempDir()
	testkit.Must(t, os.WriteFile(data, []byte(strings.Repeat("pet\tthe cat sat\r\nother\ton a query\r\n", 20)), 0o600))
	args := []string{"train", "-model", families + "roberta-mask", "-classify", "-data", data, "-steps", "40", "-lr", "0.02", "-out", out}
	status, score, progress := heed("", args...)
	if status != 0 || !strings.HasPrefix(score, "held-out examples\t4\n") || !strings.HasSuffix(score, "accuracy\t1.0000\n") || !strings.Contains(progress, " tokens a second, 0s left") {
		t.Errorf("status %d, output %q and progress %q", status, score, progress)
	}
	if got := succeeds(t, "classify", "-model", out, "the cat sat"); !strings.HasPrefix(got, "pet\t") {
		t.Errorf("the classifier says %q", got)
	}
	if _, again, message := heed("", args...); again != score || message != "resumed after step 40\n" {
		t.Errorf("the same command again gives %q and %q", again, message)
	}
	fails(t, 1, "seed was 0", append(args, "-seed", "1")...)
	fails(t, 1, "trained head", "train", "-model", out, "-data", data, "-format", "lines", "-steps", "1", "-out", t.TempDir())
	fails(t, 2, "-lr is 0", append(args, "-lr", "0")...)
	fails(t, 2, "-steps N", "train", "-model", out)
}

func TestTrainAnAdapterAndMergeIt(t *testing.T) {
	data, adapter, merged := filepath.Join(t.TempDir(), "data.conll"), t.TempDir(), t.TempDir()
	testkit.Must(t, os.WriteFile(data, []byte(strings.Repeat("the O\r\ncat B-PET\r\nsat O\r\n\r\n", 20)), 0o600))
	status, score, progress := heed("", "train", "-model", families+"bert-mask", "-lora", "2", "-data", data, "-steps", "30", "-lr", "0.05", "-out", adapter)
	if status != 0 || !strings.Contains(score, "F1 before\t") || !strings.HasSuffix(score, "F1\t1.0000\n") || !strings.HasPrefix(progress, "objective tags: 18 examples") {
		t.Errorf("status %d, output %q and progress %q", status, score, progress)
	}
	succeeds(t, "merge", "-model", adapter, "-out", merged)
	for _, model := range []string{adapter, merged} {
		if got := succeeds(t, "tag", "-model", model, "the cat sat"); !strings.Contains(got, "\t4\t7\tPET\t") {
			t.Errorf("the tagger says %q", got)
		}
	}
	fails(t, 1, "no adapter", "merge", "-model", merged, "-out", t.TempDir())
	fails(t, 1, "only for an adapter", "train", "-model", merged, "-quantize", "q8_0", "-data", data, "-steps", "1", "-out", t.TempDir())
}

func TestTrainNamesNumberedTags(t *testing.T) {
	data, out := filepath.Join(t.TempDir(), "data.jsonl"), t.TempDir()
	testkit.Must(t, os.WriteFile(data, []byte(strings.Repeat(`{"tokens": ["the", "cat", "sat"], "ner_tags": [0, 1, 0]}`+"\n", 8)), 0o600))
	args := []string{"train", "-model", families + "bert-mask", "-data", data, "-steps", "30", "-lr", "0.02", "-out", out}
	fails(t, 2, "must be one of", append(args, "-objective", "ner")...)
	fails(t, 2, "a name is empty", append(args, "-labels", "O,,B-PET")...)
	succeeds(t, append(args, "-objective", "tags", "-labels", "O, B-PET")...)
	if got := succeeds(t, "tag", "-model", out, "the cat sat"); strings.Count(got, "\n") != 1 || !strings.Contains(got, "\t4\t7\tPET\t") {
		t.Errorf("the tagger says %q", got)
	}
}
