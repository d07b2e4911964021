package train

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/heed/heed/internal/safetensors"
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/hub"
	"github.com/heed/heed/models/internal/family"
	"github.com/heed/heed/models/internal/files"
	"github.com/heed/heed/models/internal/memory"
	"github.com/heed/heed/models/internal/place"
)

// MergeOptions adjusts [Merge]. The zero value is the usual case.
type MergeOptions struct {
	// Base names the model to merge into, in place of the one that the adapter names.
	Base string
	// Overwrite lets the result replace another model.
	Overwrite bool
	// Progress, if not nil, is told how downloads advance.
	Progress func(hub.Progress)
	// Context, if not nil, can cancel downloads.
	Context context.Context
}

// Merge writes a plain model to out, from a LoRA adapter of heed's or PEFT's and its base. The layers that it
// changes become float32.
func Merge(adapter, out string, opts MergeOptions) error {
	fsys, inner, err := place.FindWith(opts.Context, adapter, opts.Base, opts.Progress)
	adapted, isAdapter := fsys.(*files.Adapted)
	switch {
	case err != nil:
	case !isAdapter:
		err = fmt.Errorf("it is no adapter, since it has no %s", files.AdapterConfig)
	case inner != ".":
		err = files.Unsupportedf("its base is a GGUF file, which heed does not write; name the folder that it was made from with -base")
	case sameFile(adapter, out) || sameFile(adapted.BaseName, out):
		err = errors.New("the result would replace the adapter or its base; name another folder")
	default:
		err = merge(adapted, out, opts.Overwrite)
	}
	if err != nil {
		return origin{name: adapter}.named(err)
	}
	place.Keep(fsys)
	return nil
}

func merge(adapted *files.Adapted, out string, overwrite bool) error {
	release, err := files.Claim(out)
	if err != nil {
		return err
	}
	defer release()
	var config map[string]json.RawMessage
	others, err := readFiles(adapted)
	if err = cmp.Or(err, (&files.Reader{FS: adapted}).ReadJSON(files.ConfigName, &config)); err != nil {
		return err
	}
	adapted.Merge = func(tensors map[string]safetensors.Tensor, head map[string]json.RawMessage, fault func() error) error {
		for key, value := range head {
			if value != nil && string(value) != "null" {
				config[key] = value
			} else if key != "architectures" {
				delete(config, key)
			}
		}
		delete(config, "torch_dtype")
		config["dtype"] = json.RawMessage(`"float32"`)
		c := others.changeTo(out, map[string][]byte{files.ConfigName: jsonFile(config)}, map[string]files.Writer{files.WeightsName: func(w io.Writer) error {
			return cmp.Or(safetensors.Write(w, tensors, fromPyTorch), fault())
		}}, true)
		if taken := slices.IndexFunc(c.Names(), func(name string) bool { return files.Exists(out, name) }); taken >= 0 && !overwrite {
			return fmt.Errorf("%s has a %s; %s", out, c.Names()[taken], otherFolder)
		}
		return c.Commit(out)
	}
	_, err = checkpoint.Load(adapted, checkpoint.Options{MaxBytes: memory.Available()}, family.Read)
	return err
}
