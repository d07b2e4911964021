package train

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"

	"github.com/heed/heed/models/hub"
	"github.com/heed/heed/models/internal/family"
	"github.com/heed/heed/models/internal/files"
	"github.com/heed/heed/models/internal/gguf"
	"github.com/heed/heed/models/internal/place"
	"github.com/heed/heed/models/internal/recipe"
)

// An origin is a model's folder, before its weights are read.
type origin struct {
	name          string
	whole, folder fs.FS  // the second is within the first
	file          string // a GGUF file there, or empty
	config        map[string]json.RawMessage
	modelType     string
	family        family.Training
}

func find(ctx context.Context, name string, progress func(hub.Progress)) (o origin, err error) {
	o.name = name
	fsys, inner, err := place.Find(ctx, name, progress)
	if err != nil {
		return o, o.named(err)
	}
	if _, isAdapter := fsys.(*files.Adapted); isAdapter {
		return o, o.named(files.Unsupportedf("an adapter is trained further only by resuming its run; to start from it, merge it first (heed merge)"))
	}
	if gguf.Is(inner) {
		inner, o.file = path.Dir(inner), path.Base(inner)
	}
	o.whole = fsys
	if o.folder, err = fs.Sub(fsys, inner); err != nil {
		return o, o.named(err)
	}
	if err := o.readConfig(); err != nil {
		return o, o.named(err)
	}
	var trained bool
	if o.modelType = setting(o, "model_type", ""); o.modelType == "" {
		return o, o.named(errors.New(`config.json needs a model_type, such as "roberta"`))
	}
	if o.family, trained = family.Trained[o.modelType]; !trained {
		return o, o.named(files.Unsupportedf("model_type %.80q cannot be trained, only %q", o.modelType, slices.Sorted(maps.Keys(family.Trained))))
	}
	return o, nil
}

func (o *origin) readConfig() error {
	reader := files.Reader{FS: o.folder}
	defer reader.Close()
	if o.file != "" {
		config, _, err := gguf.Read(&reader, o.file)
		text, unwritten := json.Marshal(config)
		return cmp.Or(err, unwritten, json.Unmarshal(text, &o.config))
	}
	if routes, _ := recipe.Routes(o.folder); len(routes) > 1 { // a damaged recipe matters only to those who use it
		return files.Unsupportedf("a recipe with a Router cannot be trained")
	}
	return reader.ReadJSON(files.ConfigName, &o.config)
}

func (o origin) named(err error) error { return fmt.Errorf("model %q: %w", o.name, err) }

// setting returns one of the configuration's, or the fallback if there is none of that type.
func setting[T any](o origin, key string, fallback T) T {
	var value *T
	if json.Unmarshal(o.config[key], &value) != nil || value == nil {
		return fallback
	}
	return *value
}
