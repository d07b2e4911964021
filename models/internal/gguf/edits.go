package gguf

import (
	"io"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/heed/heed/models/internal/files"
)

// Set replaces one of the architecture's settings, for the reading that follows.
func (t *Translation) Set(key string, value int64) { t.metadata[t.prefix+key] = value }

// Skip passes over settings that cannot change a text's result.
func (t *Translation) Skip(keys ...string) {
	for _, key := range keys {
		t.take(key)
	}
}

// Refuse records that a setting has a value that is not implemented. The reason follows "but".
func (t *Translation) Refuse(key, reason string) {
	t.fail(files.Unsupportedf("%s is %s, but %s", t.prefix+key, show(t.take(key)), reason))
}

// Integers returns a setting for each layer, of which the file may have one for all.
func (t *Translation) Integers(key string) []int64 {
	const maxLayers = 1 << 10
	numbers, list := make([]int64, min(t.required("block_count"), maxLayers)), reflect.ValueOf(t.take(key))
	if list.Kind() != reflect.Slice {
		return slices.Repeat([]int64{t.required(key)}, len(numbers))
	}
	if list.Len() != len(numbers) {
		t.Refuse(key, "must have a number for each layer")
		return numbers
	}
	for i := range numbers {
		numbers[i] = Metadata{key: list.Index(i).Interface()}.integer(key)
	}
	return numbers
}

// PartialRotation reads how much of a head is rotated.
func (t *Translation) PartialRotation() {
	const key = "rope.dimension_count"
	// Half an element more keeps the product with the head size from rounding down.
	t.Config["partial_rotary_factor"] = (float64(t.Integer(key, t.HeadSize)) + 0.5) / float64(t.HeadSize)
	t.Set(key, t.HeadSize)
}

// Experts reads how many there are, under the given key how many a token uses, and their width.
func (t *Translation) Experts(perToken string) {
	t.Config["num_experts"], t.Config[perToken] = t.required("expert_count"), t.required("expert_used_count")
	t.Config["moe_intermediate_size"] = t.required("expert_feed_forward_length")
}

// DropDraftLayers removes the last layers if they only guess further tokens.
func (t *Translation) DropDraftLayers() (layers int64) {
	layers = t.required("block_count") - t.Integer("nextn_predict_layers", 0)
	t.Set("block_count", layers)
	maps.DeleteFunc(t.stored, func(name string, _ *files.Tensor) bool {
		number, _, _ := strings.Cut(strings.TrimPrefix(name, "blk."), ".")
		layer, err := strconv.ParseInt(number, 10, 64)
		return err == nil && layer >= layers && t.Integer("nextn_predict_layers", 0) > 0
	})
	return layers
}

// ending returns the names of the tensors that end alike.
func (t *Translation) ending(suffix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(t.stored)), func(name string) bool { return !strings.HasSuffix(name, suffix) })
}

func (t *Translation) hasAny(suffix string) bool { return len(t.ending(suffix)) > 0 }

// NormsHaveOne says that the converter has added 1 to the weights of the norms, but for those named.
func (t *Translation) NormsHaveOne(except ...string) {
	for _, name := range t.ending("norm.weight") {
		if !slices.ContainsFunc(except, func(other string) bool { return strings.Contains(name, other) }) {
			t.stored[name].Excess = 1
		}
	}
}

// Unsqueeze gives the tensors that end alike, if they have so many axes, one of length 1 before the last.
func (t *Translation) Unsqueeze(suffix string, axes int) {
	for _, name := range t.ending(suffix) {
		if tensor := t.stored[name]; len(tensor.Shape) == axes {
			tensor.Shape = slices.Insert(tensor.Shape, axes-1, 1)
		}
	}
}

// Cut replaces each layer's joined tensor with two, of which the second has so many rows.
func (t *Translation) Cut(joined, first, second string, rows int64) {
	for _, name := range t.ending(joined) {
		top, layer := t.stored[name], strings.TrimSuffix(name, joined)
		if len(top.Shape) != 2 || rows < 1 || uint64(rows) >= top.Shape[0] || t.Has(layer+first) || t.Has(layer+second) {
			continue // it is then refused as unknown
		}
		bottom, size := *top, top.Data.Size()/int64(top.Shape[0])*rows
		bottom.Shape, bottom.Data = []uint64{uint64(rows), top.Shape[1]}, io.NewSectionReader(top.Data, top.Data.Size()-size, size)
		top.Shape[0], top.Data = top.Shape[0]-uint64(rows), io.NewSectionReader(top.Data, 0, top.Data.Size()-size)
		t.stored[layer+first], t.stored[layer+second] = top, &bottom
		delete(t.stored, name)
	}
}
