package models_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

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
	listing := `{"format_version": 1, "files": {"config.json": {"size": 1}}}`
	testkit.Must(t, os.CopyFS(repository, fstest.MapFS{"trees/" + commit + ".json": {Data: []byte(listing)}}))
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
	for _, name := range []string{"hf:", "hf://a/b", "hf:a/b:Q4_K_M"} {
		_, err := models.Load(name, models.LoadOptions{})
		testkit.Refused(t, err, "hf:OWNER/NAME/FILE.gguf")
	}
}

// serveOnHub serves a folder as hf:a/b, and as hf:b. The function that it returns makes a new commit, and
// names a file whose download is refused.
func serveOnHub(t *testing.T) (publish func(dir, refused string)) {
	type version struct{ dir, refused, commit string }
	var current atomic.Pointer[version]
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/b/") {
			http.Redirect(w, r, "/a"+r.URL.Path, http.StatusTemporaryRedirect)
			return
		}
		v := current.Load()
		_, name, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/a/b/resolve/"), "/")
		data, err := os.ReadFile(filepath.Join(v.dir, name))
		w.Header().Set("X-Repo-Commit", v.commit)
		w.Header().Set("Etag", fmt.Sprintf(`"%x"`, sha256.Sum256(data)))
		switch {
		case err != nil:
			w.WriteHeader(http.StatusNotFound)
		case name == v.refused && r.Method == http.MethodGet:
			w.WriteHeader(http.StatusGone)
		default:
			_, _ = w.Write(data)
		}
	}))
	t.Cleanup(server.Close)
	t.Setenv("HF_ENDPOINT", server.URL)
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	t.Setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
	t.Setenv("HF_HUB_OFFLINE", "0")
	return func(dir, refused string) {
		current.Store(&version{dir, refused, fmt.Sprintf("%x", sha256.Sum256([]byte(dir)))[:40]})
	}
}

func checkOffline(t *testing.T, name, dir string) {
	t.Helper()
	t.Setenv("HF_HUB_OFFLINE", "1")
	testkit.SameBits(t, "embeddings", embedding(t, load(t, name), models.Text("the cat")), embedding(t, load(t, dir), models.Text("the cat")))
	t.Setenv("HF_HUB_OFFLINE", "0")
}

func TestTheOldCommitServesUntilTheNewOneIsWhole(t *testing.T) {
	const older, newer = families + "recipe-older", families + "recipe"
	publish := serveOnHub(t)
	publish(older, "")
	load(t, "hf:b")
	for _, refused := range []string{"model.safetensors", "1_Pooling/config.json"} {
		publish(newer, refused)
		_, err := models.LoadTokenizer("hf:b", models.LoadOptions{})
		testkit.Must(t, err)
		checkOffline(t, "hf:b", older)
		model, err := models.Load("hf:b", models.LoadOptions{})
		if err == nil {
			_, err = model.Embed(models.Texts("cat"), models.EmbedOptions{})
		}
		testkit.Refused(t, err, "410")
		checkOffline(t, "hf:b", older)
	}
	publish(newer, "")
	load(t, "hf:b")
	checkOffline(t, "hf:b", newer)
}

func TestAnUnchangedModelOfTheRepositoryStaysCached(t *testing.T) {
	publish := serveOnHub(t)
	for _, name := range []string{"hf:a/b/qwen3.gguf", "hf:a/b"} {
		dir := withFiles(t, "bert-mask", files{"qwen3.gguf": readText(t, ggufs+"/qwen3.gguf")})
		publish(dir, "")
		load(t, name)
	}
	t.Setenv("HF_HUB_OFFLINE", "1")
	if a, b := load(t, "hf:a/b/qwen3.gguf").Type(), load(t, "hf:a/b").Type(); a != "qwen3" || b != "bert" {
		t.Errorf("the models are %s and %s", a, b)
	}
}

func TestARecipeThatWasNotDownloadedIsNotTakenForNone(t *testing.T) {
	serveOnHub(t)(families+"recipe", "modules.json")
	load(t, "hf:a/b")
	t.Setenv("HF_HUB_OFFLINE", "1")
	_, err := load(t, "hf:a/b").Embed(models.Texts("cat"), models.EmbedOptions{})
	testkit.Refused(t, err, "modules.json", "does not tell")
}
