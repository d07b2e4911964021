package conformance

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
)

// runners holds the test for each kind of case, under its metadata "kind", or for ONNX's cases
// under "onnx/" and the operator. Each file of this package adds its own.
var runners = map[string]func(*testing.T, *testCase){}

// fileRunners holds the tests for cases that are no safetensors files, by the file's name.
var fileRunners = map[string]func(t *testing.T, path string){}

func TestConformance(t *testing.T) {
	dir, found := testkit.Vectors(t), 0
	testkit.Must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		run := fileRunners[path.Base(name)]
		if path.Ext(name) == ".safetensors" && !isCheckpoint(name) {
			run = runTensors
		}
		if run != nil {
			found++
			t.Run(name, func(t *testing.T) { run(t, filepath.Join(dir, name)) })
		}
		return nil
	}))
	if found == 0 {
		t.Fatalf("no case under %s", dir)
	}
}

// isCheckpoint tells a model's weights, whole or in shards, from the cases beside them.
func isCheckpoint(name string) bool {
	base := path.Base(name)
	return base == "model.safetensors" || strings.HasPrefix(base, "model-") && strings.Contains(base, "-of-")
}

func runTensors(t *testing.T, path string) {
	c := load(t, path)
	kind := c.meta["kind"]
	if kind == "onnx" {
		kind += "/" + c.meta["op"]
	}
	run := runners[kind]
	if run == nil {
		t.Fatalf("no runner for cases of kind %q", kind)
	}
	testkit.EachISA(t, func(t *testing.T) {
		c.t = t
		run(t, c)
	})
}
