package checkpoint

import (
	"archive/zip"
	"bytes"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/internal/safetensors"
	"github.com/heed/heed/internal/testing/modelkit"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/files"
	"github.com/heed/heed/tensor"
)

// A toy is the smallest model that uses each way of reading.
type toy struct {
	fused []*kernels.Weights
	gain  []float32
}

func loadToy(dir string) (*toy, error) {
	folder, err := files.Dir(dir)
	if err != nil {
		return nil, err
	}
	return Load(folder, Options{}, func(c *Checkpoint) *toy {
		c.Require("mode", "plain", false)
		c.Positive("nested.epsilon", 1)
		rows, width := c.Size("rows", 0), c.Size("width", 0)
		root := c.Root("toy")
		root.Ignore("spare.*")
		return &toy{
			fused: root.Stacked(width, Part{root.Tie("a", "twin"), rows}, Part{"b", 3}),
			gain:  root.In("layer.%d", 0).Floats("LayerNorm.weight", width),
		}
	})
}

const (
	gainName = "toy.layer.0.LayerNorm.weight"

	configName, weightsName, indexName = "config.json", "model.safetensors", "model.safetensors.index.json"
)

func newToy(rows, width int) *modelkit.Folder {
	f := modelkit.New(map[string]any{"rows": rows, "width": width})
	f.Random("toy.a", rows, width)
	f.Random("toy.b", 3, width)
	f.Random(gainName, width)
	return f
}

func unpacked(t *testing.T, all ...*kernels.Weights) (values []float32) {
	for _, w := range all {
		rows, ids := make([]float32, w.Rows()*w.Cols()), make([]int, w.Rows())
		for i := range ids {
			ids[i] = i
		}
		testkit.Must(t, kernels.Embed(tensor.RowMajor(rows, w.Rows(), w.Cols()), w, ids, kernels.Options{}))
		values = append(values, rows...)
	}
	return values
}

// holds checks that dir loads to exactly the values of want.
func holds(t *testing.T, dir string, want *modelkit.Folder) {
	t.Helper()
	m, err := loadToy(dir)
	testkit.Must(t, err)
	got := unpacked(t, m.fused...)
	testkit.SameBits(t, "fused", got, slices.Concat(want.Tensors["toy.a"].Values, want.Tensors["toy.b"].Values))
	testkit.SameBits(t, "gain", m.gain, want.Tensors[gainName].Values)
}

func TestTypesAcrossBands(t *testing.T) {
	for _, dtype := range []string{safetensors.F32, safetensors.F16, safetensors.BF16} {
		f := newToy(2*bandSize/50+7, 50)
		f.Round(dtype, dtype)
		holds(t, f.Write(t), f)
		f.Random("toy.b", 3, 50) // float32, whatever the rest is
		holds(t, f.Write(t), f)
	}
}

func TestLargeTransposedAndSplitTensors(t *testing.T) {
	const rows, cols = 70*bandSize/48 + 5, 48 // enough bands for several goroutines
	testkit.Procs(t, 3)
	f := modelkit.New(map[string]any{})
	f.Random("plain", rows, cols)
	want, turned := f.Tensors["plain"].Values, make([]float32, rows*cols)
	for i, value := range want {
		turned[i%cols*rows+i/cols] = value
	}
	f.Tensors["turned"] = modelkit.Tensor{Type: safetensors.F32, Shape: []int{cols, rows}, Values: turned}
	parts, err := Load(os.DirFS(f.Write(t)), Options{}, func(c *Checkpoint) []*kernels.Weights {
		root := c.Root("")
		return slices.Concat(root.Split("plain", cols, 7, rows-7), root.Transposed().Split("turned", cols, rows-300, 300))
	})
	testkit.Must(t, err)
	testkit.SameBits(t, "both", unpacked(t, parts...), slices.Concat(want, want))
}

func TestFolderWithinAnArchive(t *testing.T) {
	var archive bytes.Buffer
	f, writer := newToy(5, 4), zip.NewWriter(&archive)
	testkit.Must(t, errors.Join(writer.AddFS(os.DirFS(f.Write(t))), writer.Close()))
	folder, err := zip.NewReader(bytes.NewReader(archive.Bytes()), int64(archive.Len()))
	testkit.Must(t, err)
	gain, err := Load(folder, Options{}, func(c *Checkpoint) []float32 { return c.Root("toy").Floats("layer.0.LayerNorm.weight", 4) })
	testkit.Must(t, err)
	testkit.SameBits(t, "gain", gain, f.Tensors[gainName].Values)
}

func TestLayoutsOfOneModel(t *testing.T) {
	replace := func(pairs ...string) func(*modelkit.Folder) {
		return func(f *modelkit.Folder) { f.Rename(strings.NewReplacer(pairs...).Replace) }
	}
	for name, change := range map[string]func(*modelkit.Folder){
		"shards":       func(f *modelkit.Folder) { f.Shards = 2 },
		"no prefix":    replace("toy.", ""),
		"gamma":        replace(".weight", ".gamma"),
		"only twin":    replace("toy.a", "twin"),
		"both twins":   func(f *modelkit.Folder) { f.Tensors["twin"] = f.Tensors["toy.a"] },
		"ignored":      func(f *modelkit.Folder) { f.Random("toy.spare.dense.bias", 2) },
		"another head": func(f *modelkit.Folder) { f.Random("score.weight", 2) },
		"null setting": func(f *modelkit.Folder) { f.Config["mode"], f.Config["nested"] = nil, nil },
	} {
		t.Run(name, func(t *testing.T) {
			f := newToy(5, 4)
			change(f)
			holds(t, f.Write(t), newToy(5, 4))
		})
	}
}

func rewrite(t *testing.T, dir, name string, change func(string) string) {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(dir, name))
	testkit.Must(t, err)
	testkit.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(change(string(data))), 0o644))
}

func TestConfigSavedOnWindows(t *testing.T) {
	f := newToy(5, 4)
	dir := f.Write(t)
	rewrite(t, dir, configName, func(s string) string { return "\uFEFF" + strings.ReplaceAll(s+"\n", "\n", "\r\n") })
	holds(t, dir, f)
}

func TestDownloadCache(t *testing.T) {
	f := newToy(5, 4)
	f.Shards = 2
	blobs, snapshot := f.Write(t), filepath.Join(t.TempDir(), "my модель")
	testkit.Must(t, os.Mkdir(snapshot, 0o755))
	files, err := os.ReadDir(blobs)
	testkit.Must(t, err)
	for _, file := range files {
		if err := os.Symlink(filepath.Join(blobs, file.Name()), filepath.Join(snapshot, file.Name())); err != nil {
			t.Skip("no symbolic links here:", err)
		}
	}
	holds(t, snapshot, f)

	testkit.Must(t, os.Remove(filepath.Join(blobs, indexName)))
	_, err = loadToy(snapshot)
	testkit.Refused(t, err, indexName, "link to a missing file")
}

func TestBadSettings(t *testing.T) {
	for _, c := range []struct {
		key    string
		value  any
		phrase string
	}{
		{"quantization_config", map[string]any{}, "quantization_config"},
		{"rows", nil, "rows is not set"},
		{"rows", -1, "rows is -1, but must be from 1"},
		{"rows", 1 << 30, "rows is 1073741824"},
		{"rows", 1e300, "whole number"},
		{"rows", "5", `rows is "5"`},
		{"rows", maxSize, `"toy.a" has shape [5 4], but config.json implies [16777216 4]`},
		{"mode", "fancy", `mode is "fancy", but only "plain" or false is supported`},
		{"mode", []int{1}, "mode is [ 1 ]"},
		{"nested", 1, "nested is 1, but must be an object"},
		{"nested", map[string]any{"epsilon": 0}, "nested.epsilon is 0"},
	} {
		f := newToy(5, 4)
		f.Config[c.key] = c.value
		_, err := loadToy(f.Write(t))
		testkit.Refused(t, err, c.phrase)
		if got, want := errors.Is(err, errors.ErrUnsupported), c.key == "mode" || c.key == "quantization_config"; got != want {
			t.Errorf("%v: matches ErrUnsupported is %v", err, got)
		}
	}
}

func TestBadTensors(t *testing.T) {
	for phrase, change := range map[string]func(*modelkit.Folder){
		`tensor "b" is missing`:             func(f *modelkit.Folder) { delete(f.Tensors, "toy.b") },
		`"toy.b" has shape [4 3]`:           func(f *modelkit.Folder) { f.Random("toy.b", 4, 3) },
		`no place for tensor "toy.layer.1"`: func(f *modelkit.Folder) { f.Random("toy.layer.1", 4) },
		`no place for tensor "toy.b"`:       func(f *modelkit.Folder) { f.Random("b", 3, 4) },
		`"toy.a" and "twin" differ`:         func(f *modelkit.Folder) { f.Random("twin", 5, 4) },
		`"toy.a" is I32`:                    func(f *modelkit.Folder) { f.Round(safetensors.F32, safetensors.I32) },
	} {
		f := newToy(5, 4)
		change(f)
		_, err := loadToy(f.Write(t))
		testkit.Refused(t, err, phrase)
	}
}

func withHeader(header string, dataBytes int) string {
	return string(binary.LittleEndian.AppendUint64(nil, uint64(len(header)))) + header + strings.Repeat("\x00", dataBytes)
}

func TestBadFiles(t *testing.T) {
	const shard = "model-00001-of-00002.safetensors"
	is := func(content string) func(string) string { return func(string) string { return content } }
	swap := func(pairs ...string) func(string) string { return strings.NewReplacer(pairs...).Replace }
	for _, c := range []struct {
		file   string
		change func(string) string
		phrase string
	}{
		{configName, is(""), "config.json is empty"},
		{configName, is("{\n\"a\": 1,\n}"), "not valid JSON at line 3"},
		{configName, is("[1]"), "config.json is not the JSON object"},
		{configName, is("\xff\xfe{\x00}\x00"), "config.json is not valid UTF-8"},
		{configName, is(strings.Repeat(" ", files.MaxJSON+1)), "over the limit"},
		{shard, is(""), "truncated before its header"},
		{shard, is("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 9\n"), "git lfs pull"},
		{shard, is("<!DOCTYPE html>"), "not a safetensors file"},
		{shard, func(s string) string { return s[:20] }, "truncated within its header"},
		{shard, func(s string) string { return s[:len(s)-1] }, `truncated: tensor "` + gainName},
		{shard, func(s string) string { return s + "x" }, "1 bytes follow"},
		{shard, is(withHeader(`{"x":{"dtype":"F8_E4M3","shape":[1],"data_offsets":[0,1]}}`, 1)), "F8_E4M3"},
		{shard, is(withHeader(`{"x":{"dtype":"F32","shape":[4294967296,4294967296],"data_offsets":[0,0]}}`, 0)), "does not match"},
		{shard, is(withHeader(`{"x":{"dtype":"U8","shape":[4],"data_offsets":[0,4]},"y":{"dtype":"U8","shape":[4],"data_offsets":[0,4]}}`, 4)), `"y" begins at byte 0`},
		{shard, is(withHeader(`{"toy.b":{"dtype":"U8","shape":[1],"data_offsets":[0,1]}}`, 1)), `"toy.b" is in both`},
		{indexName, is("{}"), "no weight_map"},
		{indexName, swap(shard, "../"+shard), "not inside the folder"},
		{indexName, swap(shard, "gone.safetensors"), "gone.safetensors"},
		{indexName, swap("toy.b", "toy.c"), `puts tensor "toy.c"`},
	} {
		f := newToy(5, 4)
		f.Shards = 2
		dir := f.Write(t)
		rewrite(t, dir, c.file, c.change)
		_, err := loadToy(dir)
		testkit.Refused(t, err, c.phrase)
	}
}

func TestBadFolders(t *testing.T) {
	dir := newToy(5, 4).Write(t)
	weights := filepath.Join(dir, weightsName)
	_, err := loadToy(weights)
	testkit.Refused(t, err, "name the folder")
	if _, err = loadToy(filepath.Join(dir, "absent")); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing folder gives %v", err)
	}
	testkit.Must(t, os.Rename(weights, filepath.Join(dir, "other")))
	_, err = loadToy(dir)
	testkit.Refused(t, err, "neither model.safetensors nor")
	testkit.Must(t, os.Rename(filepath.Join(dir, "other"), filepath.Join(dir, "pytorch_model.bin")))
	_, err = loadToy(dir)
	testkit.Refused(t, err, "pytorch_model.bin", "save_pretrained")
	testkit.Must(t, os.Mkdir(weights, 0o755))
	_, err = loadToy(dir)
	testkit.Refused(t, err, "not a regular file")
}

// allocatedByLoad returns all the bytes that loading dir allocates, whether or not it succeeds.
func allocatedByLoad(dir string) (bytes int, model *toy, err error) {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	model, err = loadToy(dir)
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc), model, err
}

func TestNoWeightIsHeldTwice(t *testing.T) {
	const rows, width = 4096, 512
	for _, dtype := range []string{safetensors.F32, safetensors.BF16} {
		f := newToy(rows, width)
		f.Tensors["twin"] = f.Tensors["toy.a"]
		f.Round(dtype, dtype)
		allocated, _, err := allocatedByLoad(f.Write(t))
		testkit.Must(t, err)
		if size := rows * width * int(map[string]uint64{safetensors.F32: 4, safetensors.BF16: 2}[dtype]); allocated > size*12/10 {
			t.Errorf("%v: loading %d bytes of weights allocates %d", dtype, size, allocated)
		}
	}
}

// FuzzLoad asks that any folder gives a model or an error, in memory that its size bounds.
func FuzzLoad(f *testing.F) {
	for _, dtype := range []string{safetensors.F32, safetensors.F16, safetensors.BF16} {
		folder := newToy(2, 2)
		folder.Tensors["twin"] = folder.Tensors["toy.a"]
		folder.Round(dtype, dtype)
		dir := folder.Write(f)
		config, err := os.ReadFile(filepath.Join(dir, configName))
		testkit.Must(f, err)
		weights, err := os.ReadFile(filepath.Join(dir, weightsName))
		testkit.Must(f, err)
		end := 8 + binary.LittleEndian.Uint64(weights)
		f.Add(string(config), string(weights[8:end]), uint16(len(weights[end:])), "")
		f.Add(string(config), string(weights[8:end]), uint16(len(weights[end:])), `{"weight_map":{"toy.a":"shard"}}`)
	}
	f.Fuzz(func(t *testing.T, config, header string, dataBytes uint16, index string) {
		dir, weights := t.TempDir(), withHeader(header, int(dataBytes))
		files := map[string]string{configName: config, weightsName: weights}
		if index != "" {
			files = map[string]string{configName: config, indexName: index, "shard": weights}
		}
		for name, content := range files {
			testkit.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
		}
		allocated, model, err := allocatedByLoad(dir)
		if (err == nil) != (model != nil && model.fused != nil && model.gain != nil) {
			t.Errorf("got model %v with error %v", model, err)
		}
		if size := len(config) + len(weights) + len(index); allocated > 4<<20+200*size {
			t.Errorf("files of %d bytes allocate %d", size, allocated)
		}
	})
}

func TestTensorsOfAnyRankAreListedAndRead(t *testing.T) {
	f := modelkit.New(map[string]any{})
	f.Random("toy.conv", 2, 3, 4, 5)
	f.Tensors["toy.scale"] = modelkit.Tensor{Type: safetensors.F32, Values: []float32{7}}
	got, err := Load(os.DirFS(f.Write(t)), Options{}, func(c *Checkpoint) (all []float32) {
		root := c.Root("toy")
		for name, shape := range root.All() {
			all = append(all, root.Floats(name, shape...)...)
		}
		return all
	})
	testkit.Must(t, err)
	testkit.SameBits(t, "the values", got, append(f.Tensors["toy.conv"].Values, 7))
}
