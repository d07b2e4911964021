package hub

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"
)

func cacheConfig(t *testing.T) fs.FS {
	t.Helper()
	fsys := mustOpen(t, "a/b")
	if _, err := fs.ReadFile(fsys, "config.json"); err != nil {
		t.Fatal(err)
	}
	return fsys
}

func TestABare404CountsOnlyWithoutTheServer(t *testing.T) {
	h := newFakeHub(t)
	var hidden atomic.Value
	h.onHub = func(w http.ResponseWriter, r *http.Request) bool {
		hides := strings.Contains(r.URL.Path, hidden.Load().(string))
		if hides {
			w.WriteHeader(http.StatusNotFound)
		}
		return hides
	}
	hidden.Store(weightsName)
	checkMissing(t, cacheConfig(t), map[string]bool{weightsName: true})
	hidden.Store("/") // the mirror has lost the whole model
	checkMissing(t, mustOpen(t, "a/b"), map[string]bool{weightsName: true, "never asked for": false})
	hidden.Store("nothing")
	checkWeights(t, mustOpen(t, "a/b"))
}

func TestPythonsListingTellsWhatIsMissing(t *testing.T) {
	h := newFakeHub(t)
	cacheConfig(t)
	listing := `{"format_version": 1, "files": {"config.json": {"size": 2}, "modules.json": {"size": 9}}}`
	if err := writeAtomically(filepath.Join(h.dir, "trees", commit+".json"), listing); err != nil {
		t.Fatal(err)
	}
	t.Setenv("HF_HUB_OFFLINE", "1")
	checkMissing(t, mustOpen(t, "a/b"), map[string]bool{"unlisted": true, "modules.json": false})
}

func TestAnETagThatIsNoHashIsMadeUpForByTheAPI(t *testing.T) {
	for _, c := range []struct{ hasAPI, damaged bool }{{true, true}, {true, false}, {false, false}} {
		h := newFakeHub(t)
		h.onHub = func(w http.ResponseWriter, r *http.Request) bool {
			w.Header().Set("X-Repo-Commit", commit)
			w.Header().Set("Etag", `"../same for all"`)
			switch api := r.URL.Path == "/api/models/a/b/revision/"+commit; {
			case api && c.hasAPI:
				fmt.Fprintf(w, `{"siblings": [{"rfilename": %q, "blobId": %q, "lfs": {"sha256": %q}}]}`, weightsName, commit, digest)
			case api:
				http.NotFound(w, r)
			case c.damaged || !strings.HasSuffix(r.URL.Path, weightsName):
				_, _ = w.Write(make([]byte, len(weights)))
			default:
				_, _ = w.Write(weights)
			}
			return true
		}
		if fsys := cacheConfig(t); c.damaged {
			_, err := fsys.Open(weightsName)
			checkError(t, err, "checksum")
		} else {
			checkWeights(t, fsys)
		}
	}
}

func TestAFileOfUntoldSize(t *testing.T) {
	for _, leftover := range []int{0, 10, len(weights)} {
		h := newFakeHub(t)
		h.onHub = func(w http.ResponseWriter, r *http.Request) bool {
			if r.Method == http.MethodHead {
				w.Header().Set("X-Repo-Commit", commit)
				w.Header().Set("Etag", digest)
			}
			return r.Method == http.MethodHead
		}
		if err := writeAtomically(filepath.Join(h.dir, "blobs", digest+".incomplete"), string(weights[:leftover])); err != nil {
			t.Fatal(err)
		}
		fsys := mustOpen(t, "a/b")
		if info, err := fs.Stat(fsys, weightsName); err != nil || info.Size() != int64(len(weights)) {
			t.Errorf("Stat gives %v, %v", info, err)
		}
		checkWeights(t, fsys)
	}
}

func TestALostAnswerIsAskedForAgain(t *testing.T) {
	for _, partlyCached := range []bool{false, true} {
		h := newFakeHub(t)
		var lose atomic.Bool
		h.onHub = func(_ http.ResponseWriter, r *http.Request) bool {
			lost := lose.Swap(false)
			if lost {
				<-r.Context().Done()
			}
			return lost
		}
		if partlyCached {
			cacheConfig(t)
		}
		t.Setenv("HF_HUB_ETAG_TIMEOUT", "0.2")
		lose.Store(true)
		checkWeights(t, mustOpen(t, "a/b"))
	}
}

func TestTheWaitThatTheHubAsksForIsKept(t *testing.T) {
	h := newFakeHub(t)
	var opens atomic.Int64 // when requests are served again
	h.onHub = func(w http.ResponseWriter, _ *http.Request) bool {
		opens.CompareAndSwap(0, time.Now().Add(time.Second).UnixNano())
		limited := time.Now().UnixNano() < opens.Load()
		if limited {
			w.Header().Set("Retry-After", "1")
			w.WriteHeader(http.StatusTooManyRequests)
		}
		return limited
	}
	if checkWeights(t, mustOpen(t, "a/b")); h.requests.Load() != 4 {
		t.Errorf("%d requests, want one refused and three served", h.requests.Load())
	}
	if wait := askedWait(http.Header{"Ratelimit": {`"resolvers";r=0;t=55`}}); wait != 55*time.Second {
		t.Errorf("RateLimit asks for %v", wait)
	}
	if _, err := os.Stat(filepath.Join(h.dir, "refs", "main")); err != nil {
		t.Error(err)
	}
}
