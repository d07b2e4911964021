package models_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models"
)

func TestANearMissOfANameGetsAHint(t *testing.T) {
	for name, phrase := range map[string]string{ggufs: "/FILE.gguf", "a/gpt2": "hf:a/gpt2", "hf.co/a/gpt2": "hf:a/gpt2"} {
		_, err := models.Load(name, models.LoadOptions{})
		if testkit.Refused(t, err, phrase); !errors.Is(err, os.ErrNotExist) {
			t.Errorf("the error for %s is %v", name, err)
		}
	}
}

func TestNamesOnTheHub(t *testing.T) {
	cache, commit := t.TempDir(), strings.Repeat("c", 40)
	t.Setenv("HF_HUB_CACHE", cache)
	t.Setenv("HF_HUB_OFFLINE", "1")
	repository := filepath.Join(cache, "models--a--b")
	testkit.Must(t, os.CopyFS(filepath.Join(repository, "snapshots", commit), os.DirFS(families+"bert-mask")))
	testkit.Must(t, os.CopyFS(filepath.Join(repository, "snapshots", commit, "in"), os.DirFS(ggufs)))
	testkit.Must(t, os.MkdirAll(filepath.Join(repository, "refs/refs/pr"), 0o700))
	for _, revision := range []string{"main", "v1", "refs/pr/12"} {
		testkit.Must(t, os.WriteFile(filepath.Join(repository, "refs", revision), []byte(commit), 0o600))
	}
	for _, revision := range []string{"", "@v1", "@refs/pr/12", "@" + commit} {
		for inner, want := range map[string]string{"": "bert", "/": "bert", "/in/qwen3.gguf": "qwen3"} {
			if name := "hf:a/b" + revision + inner; load(t, name).Type() != want {
				t.Errorf("%s is no %s", name, want)
			}
		}
	}
	for _, name := range []string{"hf:b", "hf://a/b", "hf:a/b:Q4_K_M"} {
		_, err := models.Load(name, models.LoadOptions{})
		testkit.Refused(t, err, "hf:OWNER/NAME/FILE.gguf")
	}
}
