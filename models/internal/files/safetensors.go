package files

import (
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/heed/heed/internal/safetensors"
)

// The files in which transformers looks for settings and weights.
const (
	ConfigName  = "config.json"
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

// SafetensorsOf lists the tensors of one file.
func (f *Reader) SafetensorsOf(file string) (Tensors, error) {
	all := Tensors{}
	return all, f.addSafetensors(all, file)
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

// ReadEntries returns the tensors and metadata of a safetensors file.
func ReadEntries(contents *io.SectionReader) (tensors []*Tensor, metadata map[string]string, err error) {
	file, err := safetensors.Read(contents)
	for _, name := range slices.Sorted(maps.Keys(file.Entries)) {
		e := file.Entries[name]
		tensors = append(tensors, &Tensor{Name: name, Type: e.Type, Shape: e.Shape, Data: e.Data})
	}
	return tensors, file.Metadata, err
}
