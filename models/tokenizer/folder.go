package tokenizer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/heed/heed/models/internal/files"
)

const maxFileSize = 64 << 20

// A folder reads a tokenizer's files. Its errors name the file.
type folder struct{ fs.FS }

// A directory is a folder on disk.
type directory struct {
	fs.StatFS
	path string
}

func (d directory) Lstat(name string) (fs.FileInfo, error) {
	return os.Lstat(filepath.Join(d.path, name))
}

// has reports whether the folder holds name. A dangling link counts, as a
// download cache leaves those when it is copied without its data. So does a
// file that cannot be looked up: reading it gives the cause.
func (f folder) has(name string) bool {
	var err error
	if links, ok := f.FS.(interface {
		Lstat(string) (fs.FileInfo, error)
	}); ok {
		_, err = links.Lstat(name)
	} else {
		_, err = fs.Stat(f.FS, name)
	}
	return !errors.Is(err, fs.ErrNotExist)
}

func (f folder) readBytes(name string) ([]byte, error) {
	info, err := fs.Stat(f.FS, name)
	switch {
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", name)
	case info.Size() == 0:
		return nil, fmt.Errorf("%s is empty", name)
	case info.Size() > maxFileSize:
		return nil, fmt.Errorf("%s has %d bytes, over the limit of %d MiB", name, info.Size(), maxFileSize>>20)
	}
	return fs.ReadFile(f.FS, name)
}

// read returns a text file.
func (f folder) read(name string) ([]byte, error) {
	data, err := f.readBytes(name)
	if err != nil {
		return nil, err
	}
	if !utf8.Valid(data) {
		return nil, fmt.Errorf("%s is not valid UTF-8: it is cut short or saved in another encoding", name)
	}
	return bytes.TrimPrefix(data, []byte("\uFEFF")), nil
}

// readJSON decodes a file into each of the targets.
func (f folder) readJSON(name string, targets ...any) error {
	data, err := f.read(name)
	if err != nil {
		return err
	}
	for _, target := range targets {
		if err := json.Unmarshal(files.StandardJSON(data), target); err != nil {
			return jsonError(name, err)
		}
	}
	return nil
}

// readLargeJSON returns a file to be walked in place. Decoding a vocabulary
// into maps would take several times the time and memory.
func (f folder) readLargeJSON(name string) (gjson.Result, error) {
	data, err := f.read(name)
	if err != nil {
		return gjson.Result{}, err
	}
	if !json.Valid(data) {
		return gjson.Result{}, jsonError(name, json.Unmarshal(data, new(any)))
	}
	return gjson.ParseBytes(data), nil
}

func jsonError(name string, err error) error {
	if syntax := new(json.SyntaxError); errors.As(err, &syntax) {
		return fmt.Errorf("%s is not valid JSON at byte %d: %w", name, syntax.Offset, err)
	}
	if mismatch := new(json.UnmarshalTypeError); errors.As(err, &mismatch) {
		mismatch.Value = fmt.Sprintf("%.80q", mismatch.Value) // it may hold one of the file's keys
	}
	return fmt.Errorf("%s: %w", name, err)
}

func (f folder) readOptionalJSON(name string, targets ...any) error {
	if !f.has(name) {
		return nil
	}
	return f.readJSON(name, targets...)
}
