package place

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/heed/heed/models/hub"
	"github.com/heed/heed/models/internal/files"
	"github.com/heed/heed/models/internal/gguf"
)

// A Base is how adapter_config.json names the model that it adapts.
type Base struct {
	Name     string `json:"base_model_name_or_path"`
	Revision string `json:"revision"`
}

var hubName = regexp.MustCompile(`^(\w[\w.-]*(?:/\w[\w.-]*)?)(/[^:]+)?$`)

// BaseFor returns the Base that stands for a name from any working directory.
func BaseFor(name string) (Base, error) {
	if part := onHub.FindStringSubmatch(name); part != nil {
		repository, revision, _ := strings.Cut(part[1], "@")
		return Base{path.Join(repository, part[2]), revision}, nil
	}
	absolute, err := filepath.Abs(name)
	return Base{Name: absolute}, err
}

// name prefers a local path, as PEFT does. An adapter from the hub may not name one.
func (b Base) name(local bool) (string, error) {
	_, missing := os.Stat(b.Name)
	switch part := hubName.FindStringSubmatch(b.Name); {
	case local && missing == nil:
		return b.Name, nil
	case part == nil:
		return "", fmt.Errorf("%s: its base_model_name_or_path, %.200q, is no model here or on the hub; set it to where that model is", files.AdapterConfig, b.Name)
	case b.Revision != "":
		return "hf:" + part[1] + "@" + b.Revision + part[2], nil
	}
	return "hf:" + b.Name, nil
}

// Find returns a file system, and the folder or GGUF file within it. For an adapter's folder, that is a
// [files.Adapted] and its base. ctx and progress may be nil.
func Find(ctx context.Context, name string, progress func(hub.Progress)) (fsys fs.FS, inner string, err error) {
	return FindWith(ctx, name, "", progress)
}

// FindWith is like [Find], but gives an adapter the named base, unless that is empty.
func FindWith(ctx context.Context, name, base string, progress func(hub.Progress)) (fsys fs.FS, inner string, err error) {
	if fsys, inner, err = open(ctx, name, progress); err != nil || gguf.Is(inner) {
		return fsys, inner, err
	}
	folder, err := fs.Sub(fsys, inner)
	if err != nil {
		return nil, "", err
	}
	reader := files.Reader{FS: folder}
	if _, err := fs.Stat(folder, files.AdapterConfig); err != nil { // loading tells of any other fault
		return fsys, inner, nil
	}
	a := &files.Adapted{Adapter: folder, Base: folder, BaseName: name, Sources: []fs.FS{fsys}}
	if base == "" && (reader.Has(files.WeightsName) || reader.Has(files.IndexName)) {
		return a, ".", nil
	}
	if base == "" {
		var named Base
		if err := reader.ReadJSON(files.AdapterConfig, &named); err != nil {
			return nil, "", err
		}
		if base, err = named.name(!onHub.MatchString(name)); err != nil {
			return nil, "", err
		}
	}
	if inner, err = layOver(ctx, a, base, progress); err != nil {
		return nil, "", fmt.Errorf("the adapter's base, %.200q: %w", base, err)
	}
	return a, inner, nil
}

func layOver(ctx context.Context, a *files.Adapted, base string, progress func(hub.Progress)) (file string, err error) {
	fsys, inner, err := open(ctx, base, progress)
	if err != nil {
		return "", err
	}
	if file = "."; gguf.Is(inner) {
		inner, file = path.Dir(inner), path.Base(inner)
	}
	a.BaseName, a.Sources = base, append(a.Sources, fsys)
	if a.Base, err = fs.Sub(fsys, inner); err != nil || file != "." {
		return file, err
	}
	if _, err := fs.Stat(a.Base, files.AdapterConfig); err == nil {
		return "", errors.New("it is an adapter too; merge that one first")
	}
	_, err = fs.Stat(a.Base, files.ConfigName)
	return file, err
}

// Keep is [hub.Keep] for what [Find] has returned.
func Keep(fsys fs.FS) {
	if a, ok := fsys.(*files.Adapted); ok {
		for _, source := range a.Sources {
			hub.Keep(source)
		}
	}
	hub.Keep(fsys)
}
