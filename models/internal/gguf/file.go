package gguf

import (
	"fmt"
	"path"
	"reflect"
	"regexp"
	"strconv"
	"strings"

	"github.com/heed/heed/models/internal/files"
)

// Metadata are a file's settings. Each is a number of the file's own type, a bool, a string, or a slice of one of those.
type Metadata map[string]any

// Is reports whether a name is that of a GGUF file.
func Is(name string) bool { return strings.EqualFold(path.Ext(name), ".gguf") }

var splitName = regexp.MustCompile(`^(.*)-\d{5}(-of-(\d{5})\.(?i:gguf))$`)

// parts returns the names of all the files that make a model with the named one.
func parts(name string) []string {
	match := splitName.FindStringSubmatch(name)
	if match == nil {
		return []string{name}
	}
	count, _ := strconv.Atoi(match[3])
	names := make([]string, max(count, 1))
	for i := range names {
		names[i] = fmt.Sprintf("%s-%05d%s", match[1], i+1, match[2])
	}
	return names
}

func open(reader *files.Reader, name string) (Metadata, []*files.Tensor, error) {
	contents, err := reader.Open(name)
	if err != nil {
		return nil, nil, err
	}
	metadata, tensors, err := readFile(contents)
	if err != nil {
		err = fmt.Errorf("%s: %w", name, err)
	}
	return metadata, tensors, err
}

// ReadMetadata returns those of a model, which is in the named file or in the split files that it is one of.
func ReadMetadata(reader *files.Reader, name string) (Metadata, error) {
	metadata, _, err := open(reader, parts(name)[0])
	return metadata, err
}

// Read returns what config.json and the tensors would be in a folder with that model.
func Read(reader *files.Reader, name string) (config map[string]any, tensors files.Tensors, err error) {
	var metadata Metadata
	names, stored := parts(name), files.Tensors{}
	for i, name := range names {
		own, list, err := open(reader, name)
		if err != nil {
			return nil, nil, err
		}
		if count := own.integer("split.count"); own.integer("split.no") != int64(i) || max(count, 1) != int64(len(names)) {
			return nil, nil, fmt.Errorf("%s says that it is part %d of %d, so its name must end as in -00001-of-%05d.gguf", name, own.integer("split.no")+1, max(count, 1), max(count, 1))
		}
		if err := stored.Add(name, list); err != nil {
			return nil, nil, err
		}
		if i == 0 {
			metadata = own
		}
	}
	if config, tensors, err = translate(metadata, stored); err != nil {
		err = fmt.Errorf("%s: %w", names[0], err)
	}
	return config, tensors, err
}

// integer returns a whole number of any of the types, or 0.
func (m Metadata) integer(key string) int64 {
	switch value := reflect.ValueOf(m[key]); {
	case value.CanInt():
		return value.Int()
	case value.CanUint():
		return int64(value.Uint())
	}
	return 0
}

// show formats a file's value for an error, with its control characters escaped.
func show(value any) string {
	text := fmt.Sprint(value)
	if _, err := strconv.ParseFloat(text, 64); err == nil && len(text) <= 80 {
		return text
	}
	return fmt.Sprintf("%.80q", text)
}
