// Package modelkit makes and alters Hugging Face model folders, for tests and benchmarks.
package modelkit

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/heed/heed/internal/safetensors"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/tensor"
)

// A Folder is a checkpoint in memory.
type Folder struct {
	Config  map[string]any
	Tensors map[string]Tensor
	Shards  int // how many files Write makes, with an index; zero means one model.safetensors
	random  *rand.Rand
}

// A Tensor holds float32 values, which are rounded to its Type when written.
type Tensor struct {
	Type   string
	Shape  []int
	Values []float32
}

// New returns a folder without tensors. Those added to it are random, but the same on every run.
func New(config map[string]any) *Folder {
	return &Folder{Config: config, Tensors: map[string]Tensor{}, random: rand.New(rand.NewPCG(1, 2))}
}

// Read returns config.json and the float32 tensors of model.safetensors.
func Read(t testing.TB, dir string) *Folder {
	t.Helper()
	f := New(nil)
	data, err := os.ReadFile(filepath.Join(dir, "config.json"))
	testkit.Must(t, err)
	testkit.Must(t, json.Unmarshal(data, &f.Config))
	data, err = os.ReadFile(filepath.Join(dir, "model.safetensors"))
	testkit.Must(t, err)
	file, err := safetensors.Parse(data)
	testkit.Must(t, err)
	for name, e := range file.Entries {
		if e.Type == safetensors.F32 {
			values := make([]float32, e.Data.Size()/4)
			testkit.Must(t, binary.Read(e.Data, binary.LittleEndian, values))
			f.Tensors[name] = Tensor{safetensors.F32, convert[int](e.Shape), values}
		}
	}
	return f
}

// Random adds a tensor whose rows have a length of about 1.
func (f *Folder) Random(name string, shape ...int) {
	count := 1
	for _, size := range shape {
		count *= size
	}
	values, scale := make([]float32, count), 1/math.Sqrt(float64(shape[len(shape)-1]))
	for i := range values {
		values[i] = float32(scale * f.random.NormFloat64())
	}
	f.Tensors[name] = Tensor{safetensors.F32, shape, values}
}

// Linear adds name.weight and name.bias.
func (f *Folder) Linear(name string, outputs, inputs int) {
	f.Random(name+".weight", outputs, inputs)
	f.Random(name+".bias", outputs)
}

// Gain adds a norm's weight, with values near 1.
func (f *Folder) Gain(name string, width int) {
	f.Random(name, width)
	for i := range width {
		f.Tensors[name].Values[i]++
	}
}

// LayerNorm adds name.weight and name.bias.
func (f *Folder) LayerNorm(name string, width int) {
	f.Gain(name+".weight", width)
	f.Random(name+".bias", width)
}

// Rename gives each tensor a new name, or drops it if that is empty.
func (f *Folder) Rename(rename func(string) string) {
	renamed := map[string]Tensor{}
	for name, t := range f.Tensors {
		renamed[rename(name)] = t
	}
	delete(renamed, "")
	f.Tensors = renamed
}

// Round rounds every tensor to the precision of one type, to be stored as another.
func (f *Folder) Round(precision, storage string) {
	for name, t := range f.Tensors {
		values := slices.Clone(t.Values)
		for i, x := range values {
			switch precision {
			case safetensors.F16:
				values[i] = tensor.ToFloat16(x).Float32()
			case safetensors.BF16:
				values[i] = tensor.ToBFloat16(x).Float32()
			}
		}
		f.Tensors[name] = Tensor{storage, t.Shape, values}
	}
}

// Write saves the folder in a new temporary directory, which it returns.
func (f *Folder) Write(t testing.TB) string {
	t.Helper()
	dir := t.TempDir()
	write := func(name string, data []byte, err error) {
		testkit.Must(t, err)
		testkit.Must(t, os.WriteFile(filepath.Join(dir, name), data, 0o644))
	}
	files, index := map[string]map[string]safetensors.Tensor{}, map[string]string{}
	for i, name := range slices.Sorted(maps.Keys(f.Tensors)) {
		file := "model.safetensors"
		if f.Shards > 0 {
			file = fmt.Sprintf("model-%05d-of-%05d.safetensors", i%f.Shards+1, f.Shards)
		}
		if files[file] == nil {
			files[file] = map[string]safetensors.Tensor{}
		}
		files[file][name], index[name] = f.Tensors[name].view(), file
	}
	for file, views := range files {
		var data bytes.Buffer
		err := safetensors.Write(&data, views, nil)
		write(file, data.Bytes(), err)
	}
	if f.Shards > 0 {
		data, err := json.Marshal(map[string]any{"weight_map": index})
		write("model.safetensors.index.json", data, err)
	}
	data, err := json.MarshalIndent(f.Config, "", "  ")
	write("config.json", data, err)
	return dir
}

func (x Tensor) view() safetensors.Tensor {
	var data []byte
	for _, value := range x.Values {
		switch x.Type {
		case safetensors.F16:
			data = binary.LittleEndian.AppendUint16(data, uint16(tensor.ToFloat16(value)))
		case safetensors.BF16:
			data = binary.LittleEndian.AppendUint16(data, uint16(tensor.ToBFloat16(value)))
		default:
			data = binary.LittleEndian.AppendUint32(data, math.Float32bits(value))
		}
	}
	return safetensors.Tensor{Type: x.Type, Shape: convert[uint64](x.Shape), Data: func() []byte { return data }}
}

func convert[To, From int | uint64](shape []From) []To {
	converted := make([]To, len(shape))
	for i, size := range shape {
		converted[i] = To(size)
	}
	return converted
}
