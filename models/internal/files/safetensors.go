package files

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math/bits"
	"path"
	"path/filepath"
	"slices"

	"github.com/nlpodyssey/safetensors"
)

// The files in which transformers looks for weights.
const (
	WeightsName = "model.safetensors"
	IndexName   = "model.safetensors.index.json"
)

var errNoWeights = fmt.Errorf("neither %s nor %s: %w", WeightsName, IndexName, fs.ErrNotExist)

// Safetensors lists the tensors of model.safetensors, or of the shards that an index names.
func (f *Reader) Safetensors() (Tensors, error) {
	all := Tensors{}
	switch {
	case f.Has(WeightsName):
		return all, f.addSafetensors(all, WeightsName)
	case f.Has(IndexName):
		return all, f.addShards(all)
	case f.Has("pytorch_model.bin"), f.Has("pytorch_model.bin.index.json"):
		return nil, Unsupportedf("pytorch_model.bin is a Python pickle, which heed does not read; " +
			"download model.safetensors, or write it with transformers' save_pretrained")
	}
	return nil, errNoWeights
}

func (f *Reader) addShards(all Tensors) error {
	var index struct {
		Shards map[string]string `json:"weight_map"`
	}
	if err := f.ReadJSON(IndexName, &index); err != nil {
		return err
	}
	if len(index.Shards) == 0 {
		return fmt.Errorf("%s has no weight_map", IndexName)
	}
	for _, shard := range slices.Compact(slices.Sorted(maps.Values(index.Shards))) {
		if !filepath.IsLocal(shard) {
			return fmt.Errorf("%s names the shard %q, which is not inside the folder", IndexName, shard)
		}
		if err := f.addSafetensors(all, shard); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(index.Shards)) {
		if t := all[name]; t == nil || t.File != index.Shards[name] {
			return fmt.Errorf("%s puts tensor %q in %s, which lacks it", IndexName, name, index.Shards[name])
		}
	}
	return nil
}

func (f *Reader) addSafetensors(all Tensors, file string) error {
	contents, err := f.Open(path.Clean(file))
	if err != nil {
		return err
	}
	tensors, _, err := ReadEntries(contents)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	return all.Add(file, tensors)
}

// ReadEntries returns the tensors and metadata of a file. They must fill it exactly, so no header can claim
// more memory than its size. The library would check that too, but only with the whole file in memory.
func ReadEntries(f *io.SectionReader) ([]*Tensor, map[string]string, error) {
	header, start, err := readHeader(f)
	if err != nil {
		return nil, nil, err
	}
	infos := header.Tensors()
	names := slices.SortedFunc(maps.Keys(infos), func(a, b string) int {
		return cmp.Or(slices.Compare(infos[a].DataOffsets[:], infos[b].DataOffsets[:]), cmp.Compare(a, b))
	})
	var entries []*Tensor
	next, size := uint64(0), uint64(f.Size()-start)
	for _, name := range names {
		info := infos[name]
		begin, end := info.DataOffsets[0], info.DataOffsets[1]
		switch length, ok := byteLength(info); {
		case !ok || end < begin || end-begin != length:
			return nil, nil, fmt.Errorf("tensor %q is %v %v, which does not match its data_offsets %v", name, info.DType, info.Shape, info.DataOffsets)
		case begin != next:
			return nil, nil, fmt.Errorf("tensor %q begins at byte %d of the data, but what comes before ends at %d", name, begin, next)
		case end > size:
			return nil, nil, fmt.Errorf("truncated: tensor %q ends at byte %d of the data, but there are only %d", name, end, size)
		}
		data := io.NewSectionReader(f, start+int64(begin), int64(end-begin))
		entries, next = append(entries, &Tensor{Name: name, Type: info.DType.String(), Shape: info.Shape, Data: data}), end
	}
	if next != size {
		return nil, nil, fmt.Errorf("%d bytes follow the last tensor", size-next)
	}
	return entries, header.Metadata(), nil
}

// readHeader returns the list of tensors, and where their data starts.
func readHeader(f *io.SectionReader) (*safetensors.Metadata, int64, error) {
	const lengthBytes = 8
	if f.Size() < lengthBytes {
		return nil, 0, errors.New("truncated before its header")
	}
	var length uint64
	switch err := binary.Read(f, binary.LittleEndian, &length); {
	case err != nil:
		return nil, 0, err
	case length > MaxJSON:
		return nil, 0, fmt.Errorf("not a safetensors file: its header claims %d bytes, over the limit of %d MiB", length, MaxJSON>>20)
	case int64(length) > f.Size()-lengthBytes:
		return nil, 0, fmt.Errorf("truncated within its header of %d bytes", length)
	}
	text := make([]byte, length)
	if _, err := io.ReadFull(f, text); err != nil {
		return nil, 0, err
	}
	var header safetensors.Metadata
	if err := json.Unmarshal(text, &header); err != nil {
		return nil, 0, fmt.Errorf("bad header: %w", err)
	}
	return &header, lengthBytes + int64(length), nil
}

func byteLength(info *safetensors.TensorInfo) (length uint64, ok bool) {
	length = info.DType.Size()
	for _, size := range info.Shape {
		var overflow uint64
		if overflow, length = bits.Mul64(length, size); overflow != 0 {
			return 0, false
		}
	}
	return length, true
}
