package hub

import (
	"bytes"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

const weightsName = "sub folder/model.bin"

var (
	commit  = strings.Repeat("c", 40)
	weights = bytes.Repeat([]byte("0123456789"), 20_000)
	digest  = fmt.Sprintf("%x", sha256.Sum256(weights))
)

// A fakeHub serves the model a/b on loopback, with its weights on a second server.
type fakeHub struct {
	hub, store          *httptest.Server
	dir                 string // the model's part of the cache
	requests, downloads atomic.Int32
	token               atomic.Value // as the hub last got it

	// Each of these may answer a request in the server's place.
	onHub, onStore func(http.ResponseWriter, *http.Request) bool
}

func newFakeHub(t *testing.T) *fakeHub {
	h := new(fakeHub)
	firstPause = time.Millisecond
	h.store = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if h.downloads.Add(1); r.Header.Get("Authorization") != "" {
			t.Error("the token went to another host")
		}
		if h.onStore == nil || !h.onStore(w, r) {
			http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(weights))
		}
	}))
	h.hub = httptest.NewServer(http.HandlerFunc(h.serve))
	t.Cleanup(h.store.Close)
	t.Cleanup(h.hub.Close)
	for _, entry := range os.Environ() {
		if name, _, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "HF_") || strings.HasPrefix(name, "HUGGING") || name == "TRANSFORMERS_OFFLINE" {
			t.Setenv(name, "")
		}
	}
	home := t.TempDir()
	h.dir = filepath.Join(home, "hub", "models--a--b")
	t.Setenv("HF_HOME", home)
	t.Setenv("HF_ENDPOINT", h.hub.URL+"/")
	t.Setenv("HF_TOKEN", "secret")
	return h
}

func (h *fakeHub) serve(w http.ResponseWriter, r *http.Request) {
	h.requests.Add(1)
	h.token.Store(r.Header.Get("Authorization"))
	if h.onHub != nil && h.onHub(w, r) {
		return
	}
	rest, ok := strings.CutPrefix(r.URL.Path, "/a/b/resolve/")
	revision, name, _ := strings.Cut(rest, "/")
	refuse := func(code string, status int) {
		w.Header().Set("X-Error-Code", code)
		w.WriteHeader(status)
	}
	if !ok {
		refuse("RepoNotFound", http.StatusUnauthorized)
		return
	} else if revision != "main" && revision != commit {
		refuse("RevisionNotFound", http.StatusNotFound)
		return
	}
	w.Header().Set("X-Repo-Commit", commit)
	switch name {
	case "config.json":
		w.Header().Set("Etag", fmt.Sprintf(`W/"%x"`, sha1.Sum([]byte("blob 2\x00{}"))))
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader("{}"))
	case weightsName:
		w.Header().Set("X-Linked-Etag", `"`+digest+`"`)
		w.Header().Set("X-Linked-Size", fmt.Sprint(len(weights)))
		http.Redirect(w, r, h.store.URL, http.StatusFound)
	default:
		refuse("EntryNotFound", http.StatusNotFound)
	}
}

func mustOpen(t *testing.T, repo string) fs.FS {
	t.Helper()
	fsys, err := Open(t.Context(), repo, Options{})
	if err != nil {
		t.Fatal(err)
	}
	return fsys
}

func checkWeights(t *testing.T, fsys fs.FS) {
	t.Helper()
	if got, err := fs.ReadFile(fsys, weightsName); err != nil || !bytes.Equal(got, weights) {
		t.Errorf("got %d bytes, %v; want the weights", len(got), err)
	}
}

func checkError(t *testing.T, err error, cause string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "secret") {
		t.Errorf("error %v, want one naming %s", err, cause)
	}
}

// checkMissing checks that each file fails, and whether that is as one that does not exist.
func checkMissing(t *testing.T, fsys fs.FS, want map[string]bool) {
	t.Helper()
	for name, missing := range want {
		if _, err := fs.Stat(fsys, name); err == nil || errors.Is(err, fs.ErrNotExist) != missing {
			t.Errorf("%s gives %v, want missing to be %v", name, err, missing)
		}
	}
}

func TestDownloadFillsTheCache(t *testing.T) {
	h := newFakeHub(t)
	var last Progress
	fsys, err := Open(t.Context(), "a/b", Options{Progress: func(p Progress) {
		if p.File == weightsName {
			last = p
		}
	}})
	if err != nil {
		t.Fatal(err)
	}
	if info, err := fs.Stat(fsys, weightsName); err != nil || info.Size() != int64(len(weights)) || h.downloads.Load() != 0 {
		t.Errorf("Stat gives %v, %v after %d downloads", info, err, h.downloads.Load())
	}
	checkWeights(t, fsys)
	if _, err := fsys.Open("absent"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("absent file: %v", err)
	}
	if got, err := fs.ReadFile(fsys, "config.json"); string(got) != "{}" || h.token.Load() != "Bearer secret" {
		t.Errorf("config %q, %v, with token %q", got, err, h.token.Load())
	}
	for name, want := range map[string]string{
		"refs/main": commit, "blobs/" + digest: string(weights), ".no_exist/" + commit + "/absent": "",
		"snapshots/" + commit + "/" + weightsName: string(weights),
	} {
		if got, err := os.ReadFile(filepath.Join(h.dir, name)); err != nil || string(got) != want {
			t.Errorf("%s: %d bytes, %v", name, len(got), err)
		}
	}
	if size := int64(len(weights)); last.Done != size || last.Size != size {
		t.Errorf("the last progress is %+v", last)
	}

	h.requests.Store(0)
	checkWeights(t, mustOpen(t, "a/b@"+commit))
	t.Setenv("HF_HUB_OFFLINE", "yes")
	checkWeights(t, mustOpen(t, "a/b"))
	_, err = Open(t.Context(), "a/other", Options{})
	if checkError(t, err, "HF_HUB_OFFLINE"); h.requests.Load() != 0 {
		t.Errorf("%d needless requests", h.requests.Load())
	}
	t.Setenv("HF_HUB_OFFLINE", "0")
	h.onHub = func(http.ResponseWriter, *http.Request) bool { panic(http.ErrAbortHandler) }
	for _, repo := range []string{"a/b", "a/b@" + commit} {
		fsys := mustOpen(t, repo)
		checkWeights(t, fsys)
		checkMissing(t, fsys, map[string]bool{"absent": true, "never asked for": false})
	}
}

func TestACachedCommitGetsTheFilesThatItLacks(t *testing.T) {
	newFakeHub(t)
	if _, err := fs.ReadFile(mustOpen(t, "a/b"), "config.json"); err != nil {
		t.Fatal(err)
	}
	checkWeights(t, mustOpen(t, "a/b@"+commit))
}

func TestConcurrentOpensDownloadOnce(t *testing.T) {
	for _, noLinks := range []string{"0", "1"} {
		h := newFakeHub(t)
		t.Setenv("HF_HUB_DISABLE_SYMLINKS", noLinks)
		var group sync.WaitGroup
		for range 6 {
			fsys := mustOpen(t, "a/b")
			group.Add(1)
			go func() {
				defer group.Done()
				checkWeights(t, fsys)
			}()
		}
		if group.Wait(); h.downloads.Load() != 1 {
			t.Errorf("%d downloads", h.downloads.Load())
		}
	}
}

func sendHalf(w http.ResponseWriter) {
	w.Header().Set("Content-Length", fmt.Sprint(len(weights)))
	_, _ = w.Write(weights[:len(weights)/2])
	w.(http.Flusher).Flush()
}

func TestBrokenDownloadResumes(t *testing.T) {
	for name, wait := range map[string]bool{"cut": false, "stalled": true} {
		t.Run(name, func(t *testing.T) {
			h := newFakeHub(t)
			t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "0.3")
			h.onStore = func(w http.ResponseWriter, r *http.Request) bool {
				if r.Header.Get("Range") != "" {
					return false
				}
				if sendHalf(w); wait {
					<-r.Context().Done()
				}
				return true
			}
			checkWeights(t, mustOpen(t, "a/b"))
		})
	}
}

func TestInterruptedDownloadIsNotTakenForAbsent(t *testing.T) {
	h := newFakeHub(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	h.onStore = func(w http.ResponseWriter, _ *http.Request) bool {
		if ctx.Err() != nil {
			return false
		}
		sendHalf(w)
		cancel()
		return true
	}
	fsys, err := Open(ctx, "a/b", Options{})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := fs.ReadFile(fsys, "config.json"); err != nil {
		t.Fatal(err)
	}
	if _, err := fsys.Open(weightsName); !errors.Is(err, context.Canceled) {
		t.Errorf("canceled: %v", err)
	}
	t.Setenv("HF_HUB_OFFLINE", "1")
	if _, err = mustOpen(t, "a/b").Open(weightsName); err == nil || errors.Is(err, fs.ErrNotExist) {
		t.Errorf("offline: %v", err)
	}
	t.Setenv("HF_HUB_OFFLINE", "")
	checkWeights(t, mustOpen(t, "a/b"))
}

func TestBusyServersAreAskedAgain(t *testing.T) {
	h := newFakeHub(t)
	refuseFirst := func(count *atomic.Int32) func(http.ResponseWriter, *http.Request) bool {
		return func(w http.ResponseWriter, _ *http.Request) bool {
			first := count.Load() == 1
			if first {
				w.WriteHeader(http.StatusTooManyRequests)
			}
			return first
		}
	}
	h.onHub, h.onStore = refuseFirst(&h.requests), refuseFirst(&h.downloads)
	checkWeights(t, mustOpen(t, "a/b"))
}

func TestBadLeftoverIsReplaced(t *testing.T) {
	for _, size := range []int{10, len(weights), len(weights) + 1} {
		h := newFakeHub(t)
		if err := writeAtomically(filepath.Join(h.dir, "blobs", digest+".incomplete"), strings.Repeat("x", size)); err != nil {
			t.Fatal(err)
		}
		checkWeights(t, mustOpen(t, "a/b"))
	}
}

func TestDamagedDownloadLeavesNoBlob(t *testing.T) {
	for cause, body := range map[string][]byte{"checksum": make([]byte, len(weights)), "its size": make([]byte, 2*len(weights)), "broke off": nil} {
		h := newFakeHub(t)
		h.onStore = func(w http.ResponseWriter, _ *http.Request) bool {
			_, _ = w.Write(body)
			return true
		}
		_, err := mustOpen(t, "a/b").Open(weightsName)
		checkError(t, err, cause)
		if blobs, _ := os.ReadDir(filepath.Join(h.dir, "blobs")); len(blobs) != 0 {
			t.Errorf("%s leaves %v", cause, blobs)
		}
	}
}

func TestRefusals(t *testing.T) {
	h := newFakeHub(t)
	for repo, cause := range map[string]string{
		"a/other": "private or does not exist", "a/b@v9": `no revision "v9"`,
		"": "OWNER/NAME", "a/b/c": "OWNER/NAME", "../b": "OWNER/NAME", "a/b@../c": "OWNER/NAME", "a/b@": "OWNER/NAME", "a/b@\x1b[2J": `@\x1b[2J"`,
	} {
		_, err := Open(t.Context(), repo, Options{})
		checkError(t, err, cause)
	}
	fsys := mustOpen(t, "a/b")
	for _, name := range []string{"../x", "\x1b[2J"} {
		if _, err := fsys.Open(name); !errors.Is(err, fs.ErrInvalid) || strings.Contains(err.Error(), "\x1b") {
			t.Errorf("%q gives %q", name, err)
		}
	}
	for cause, c := range map[string]struct {
		status int
		header http.Header
	}{
		"gated":           {403, http.Header{"X-Error-Code": {"GatedRepo"}}},
		"503":             {503, nil},
		"no ETag":         {200, http.Header{"X-Repo-Commit": {commit}, "Content-Length": {"1"}}},
		"in 1h0m0s":       {429, http.Header{"Retry-After": {"3600"}}},
		"many redirects":  {302, http.Header{"Location": {"/again"}}},
		"names no commit": {200, http.Header{"X-Repo-Commit": {"../x"}, "Etag": {"e"}, "Content-Length": {"1"}}},
	} {
		h.onHub = func(w http.ResponseWriter, _ *http.Request) bool {
			for key, values := range c.header {
				w.Header()[key] = values
			}
			w.WriteHeader(c.status)
			return true
		}
		_, err := Open(t.Context(), "a/b", Options{})
		checkError(t, err, cause)
		if _, err := fs.Stat(fsys, "other.json"); errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s passes for a missing file", cause)
		}
	}
	h.onHub = func(_ http.ResponseWriter, r *http.Request) bool { <-r.Context().Done(); return true }
	t.Setenv("HF_HUB_ETAG_TIMEOUT", "0.05")
	_, err := Open(t.Context(), "a/b", Options{})
	checkError(t, err, "HF_HUB_ETAG_TIMEOUT")
}

func TestSettings(t *testing.T) {
	newFakeHub(t)
	home, _ := os.UserHomeDir()
	tokenFile := filepath.Join(t.TempDir(), "token")
	if err := writeAtomically(tokenFile, "\uFEFFsaved\r\n"); err != nil {
		t.Fatal(err)
	}
	t.Setenv("HF_TOKEN_PATH", tokenFile)
	t.Setenv("HF_HUB_ETAG_TIMEOUT", "1500000000000")
	t.Setenv("XDG_CACHE_HOME", "")
	for _, c := range []struct{ name, value, dir, token string }{ // each adds to those before
		{"HF_HOME", "", ".cache/huggingface/hub", "secret"},
		{"XDG_CACHE_HOME", "~/x", "x/huggingface/hub", "secret"},
		{"HF_HOME", "~/y", "y/hub", "secret"},
		{"HF_HUB_CACHE", "$HF_HOME/z", "y/z", "secret"},
		{"HF_TOKEN", "", "y/z", "saved"},
		{"HF_HUB_DISABLE_IMPLICIT_TOKEN", "true", "y/z", ""},
	} {
		t.Setenv(c.name, c.value)
		if s, err := readSettings(); err != nil || s.cacheDir != filepath.Join(home, c.dir) || s.token != c.token || s.headTimeout < time.Hour {
			t.Errorf("%s=%s: %+v, %v", c.name, c.value, s, err)
		}
	}
	for _, name := range []string{"HF_HUB_DOWNLOAD_TIMEOUT", "HF_ENDPOINT"} {
		t.Setenv(name, "soon")
		_, err := readSettings()
		checkError(t, err, name)
	}
}

func TestGlobFindsFilesThatWereNeverAskedFor(t *testing.T) {
	newFakeHub(t).onHub = func(w http.ResponseWriter, r *http.Request) bool {
		lists := strings.HasPrefix(r.URL.Path, "/api/")
		if lists {
			fmt.Fprint(w, `{"siblings": [{"rfilename": "more/a.jinja"}, {"rfilename": "more/b.txt"}, {"rfilename": "../a.jinja"}]}`)
		}
		return lists
	}
	fsys, err := Open(t.Context(), "a/b", Options{})
	if err != nil {
		t.Fatal(err)
	}
	if names, err := fs.Glob(fsys, "*/*.jinja"); err != nil || fmt.Sprint(names) != "[more/a.jinja]" {
		t.Errorf("Glob gives %q and %v", names, err)
	}
}
