// Package files finds the settings and tensors of a model in its files, and checks that the files
// hold what they claim.
package files

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"regexp"
	"slices"
	"unicode/utf8"
)

// MaxJSON is the most bytes in a configuration, an index or a header.
const MaxJSON = 16 << 20

// A Reader is a model's folder, with the files that have been opened in it.
type Reader struct {
	FS   fs.FS
	open []fs.File
}

// Dir returns the folder of that name, or says why it is none.
func Dir(name string) (fs.FS, error) {
	info, err := os.Stat(name)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return nil, errors.New("that is a file; name the folder that holds config.json")
	}
	return os.DirFS(name), nil
}

// Close closes all that was opened.
func (f *Reader) Close() {
	for _, file := range f.open {
		file.Close()
	}
}

// Has reports whether the folder lists name. Any doubt counts as yes, so that opening it tells why.
func (f *Reader) Has(name string) bool {
	_, err := fs.Stat(f.FS, name)
	return !errors.Is(err, fs.ErrNotExist) || f.lists(name)
}

// lists finds also a link that leads nowhere, as in a download cache that has lost its data.
func (f *Reader) lists(name string) bool {
	dir, ok := f.FS.(fs.ReadDirFS)
	if !ok {
		return false
	}
	entries, _ := dir.ReadDir(path.Dir(name))
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == path.Base(name) })
}

// Open returns the contents of a file, which last until Close.
func (f *Reader) Open(name string) (*io.SectionReader, error) {
	info, err := fs.Stat(f.FS, name)
	switch {
	case errors.Is(err, fs.ErrNotExist) && f.lists(name):
		return nil, fmt.Errorf("%s is a link to a missing file: %w", name, err)
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular():
		return nil, fmt.Errorf("%s is not a regular file", name)
	}
	contents, err := f.contents(name)
	if err != nil {
		return nil, err
	}
	const pointer = "version https://git-lfs"
	var start [len(pointer)]byte
	if _, err := contents.ReadAt(start[:], 0); err == nil && string(start[:]) == pointer {
		return nil, fmt.Errorf(`%s is only a Git LFS pointer; fetch the data with "git lfs pull"`, name)
	}
	return contents, nil
}

func (f *Reader) contents(name string) (*io.SectionReader, error) {
	file, err := f.FS.Open(name)
	if err != nil {
		return nil, err
	}
	f.open = append(f.open, file)
	if at, ok := file.(io.ReaderAt); ok {
		info, err := file.Stat()
		if err != nil {
			return nil, err
		}
		return io.NewSectionReader(at, 0, info.Size()), nil
	}
	data, err := io.ReadAll(file) // as from a zip archive
	return io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))), err
}

// ReadText returns a file of up to MaxJSON bytes of UTF-8, without any byte order mark.
func (f *Reader) ReadText(name string) ([]byte, error) {
	contents, err := f.Open(name)
	if err != nil {
		return nil, err
	}
	if contents.Size() > MaxJSON {
		return nil, fmt.Errorf("%s has %d bytes, over the limit of %d MiB", name, contents.Size(), MaxJSON>>20)
	}
	data, err := io.ReadAll(contents)
	if err == nil && !utf8.Valid(data) {
		err = fmt.Errorf("%s is not valid UTF-8; save it in that encoding", name)
	}
	return bytes.TrimPrefix(data, []byte("\uFEFF")), err
}

var stringOrInfinity = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"?|Infinity|NaN`)

// StandardJSON replaces what Python writes for numbers that are not finite. Infinity becomes the largest
// float64, and NaN the object that transformers has for it, which no setting takes for a number.
func StandardJSON(data []byte) []byte {
	if json.Valid(data) {
		return data
	}
	return stringOrInfinity.ReplaceAllFunc(data, func(match []byte) []byte {
		switch string(match) {
		case "Infinity":
			return fmt.Append(nil, math.MaxFloat64)
		case "NaN":
			return []byte(`{"__float__": "NaN"}`)
		}
		return match
	})
}

// ReadJSON decodes a file into target.
func (f *Reader) ReadJSON(name string, target any) error {
	data, err := f.ReadText(name)
	if err != nil {
		return err
	}
	data = StandardJSON(data)
	err = json.Unmarshal(data, target)
	if syntax := new(json.SyntaxError); errors.As(err, &syntax) {
		return fmt.Errorf("%s is not valid JSON at line %d: %w", name, 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	} else if err != nil {
		return fmt.Errorf("%s is not the JSON object it should be: %w", name, err)
	}
	return nil
}

// Unsupportedf returns an error that matches [errors.ErrUnsupported], but has only its own words.
func Unsupportedf(format string, args ...any) error { return unsupported{fmt.Errorf(format, args...)} }

type unsupported struct{ error }

func (unsupported) Is(target error) bool { return target == errors.ErrUnsupported }
