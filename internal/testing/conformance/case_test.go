package conformance

import (
	"encoding/binary"
	"encoding/json"
	"io"
	"os"
	"testing"

	"github.com/heed/heed/internal/safetensors"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/tensor"
)

// A testCase is one file of tensors and metadata. Asking it for what it lacks stops the test.
type testCase struct {
	t       *testing.T
	path    string
	meta    map[string]string
	tensors map[string]safetensors.Entry
}

func load(t *testing.T, path string) *testCase {
	data, err := os.ReadFile(path)
	testkit.Must(t, err)
	file, err := safetensors.Parse(data)
	testkit.Must(t, err)
	return &testCase{t: t, path: path, meta: file.Metadata, tensors: file.Entries}
}

func (c *testCase) has(name string) bool {
	_, ok := c.tensors[name]
	return ok
}

func (c *testCase) tensor(name string) safetensors.Entry {
	view, ok := c.tensors[name]
	if !ok {
		c.t.Fatalf("the case has no tensor %s", name)
	}
	return view
}

func (c *testCase) shape(name string) []int {
	return convert(c.tensor(name).Shape, func(n uint64) int { return int(n) })
}

// elements returns a fresh copy of a tensor that is stored as T.
func elements[T any](c *testCase, name string, dtype string) []T {
	view := c.tensor(name)
	if view.Type != dtype {
		c.t.Fatalf("tensor %s is %v, want %v", name, view.Type, dtype)
	}
	values := make([]T, view.Data.Size()/int64(binary.Size(*new(T))))
	testkit.Must(c.t, binary.Read(io.NewSectionReader(view.Data, 0, view.Data.Size()), binary.LittleEndian, values))
	return values
}

// floats returns a float32 tensor, or a float16 one widened.
func (c *testCase) floats(name string) []float32 {
	if c.tensor(name).Type == safetensors.F16 {
		return convert(elements[tensor.Float16](c, name, safetensors.F16), tensor.Float16.Float32)
	}
	return elements[float32](c, name, safetensors.F32)
}

func (c *testCase) bools(name string) []bool { return elements[bool](c, name, safetensors.BOOL) }

func (c *testCase) ints(name string) []int {
	return convert(elements[int64](c, name, safetensors.I64), func(n int64) int { return int(n) })
}

// setting returns metadata written as JSON text, or fallback if it is absent.
func setting[T any](c *testCase, key string, fallback T) T {
	text, ok := c.meta[key]
	if !ok {
		return fallback
	}
	var value T
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		c.t.Fatalf("metadata %s = %q: %v", key, text, err)
	}
	return value
}

// expect compares got with the tensor of that name, within the case's tolerances.
func (c *testCase) expect(name string, got []float32) {
	c.t.Helper()
	testkit.Close(c.t, name, got, c.floats(name), setting(c, "atol", 0.0), setting(c, "rtol", 0.0))
}

// headMajor views data by a shape of up to four axes, aligned at the last.
func headMajor[T tensor.Element](data []T, shape []int) tensor.View[T] {
	full := []int{1, 1, 1, 1}
	copy(full[4-len(shape):], shape)
	return tensor.HeadMajor(data, full[0], full[1], full[2], full[3])
}

// unwritten returns room for an output, filled so that a value left out fails.
func unwritten(n int) []float32 {
	return convert(make([]float32, n), func(float32) float32 { return testkit.NaN })
}

func product(shape []int) int {
	n := 1
	for _, size := range shape {
		n *= size
	}
	return n
}

func convert[From, To any](xs []From, f func(From) To) []To {
	ys := make([]To, len(xs))
	for i, x := range xs {
		ys[i] = f(x)
	}
	return ys
}
