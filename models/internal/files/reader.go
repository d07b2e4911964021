// Package files reads a model's files, checks that they hold what they claim, and changes a folder all at once.
package files

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"regexp"
	"unicode/utf8"
)

// MaxJSON is the most bytes in a configuration or an index.
const MaxJSON = 16 << 20

// A Reader is a model's folder, with the files that have been opened in it.
type Reader struct {
	FS    fs.FS
	Limit int64 // of the bytes in a file that is read whole; zero means MaxJSON
	open  []fs.File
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

// Has reports whether the folder has name. Any doubt counts as yes, so that opening it tells why:
// so does a link that leads nowhere, as in a download cache that has lost its data.
func (f *Reader) Has(name string) bool {
	_, err := fs.Lstat(f.FS, name)
	return !errors.Is(err, fs.ErrNotExist)
}

// Open returns the contents of a file, which last until Close.
func (f *Reader) Open(name string) (*io.SectionReader, error) {
	info, err := fs.Stat(f.FS, name)
	switch {
	case errors.Is(err, fs.ErrNotExist) && f.Has(name):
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

// ReadBytes returns a file that is neither empty nor over the limit, and does not leave it open.
func (f *Reader) ReadBytes(name string) ([]byte, error) {
	own, limit := Reader{FS: f.FS}, cmp.Or(f.Limit, MaxJSON)
	defer own.Close()
	contents, err := own.Open(name)
	switch {
	case err != nil:
		return nil, err
	case contents.Size() == 0:
		return nil, fmt.Errorf("%s is empty", name)
	case contents.Size() > limit:
		return nil, fmt.Errorf("%s has %d bytes, over the limit of %d MiB", name, contents.Size(), limit>>20)
	}
	data := make([]byte, contents.Size())
	_, err = io.ReadFull(contents, data)
	return data, err
}

// ReadText is ReadBytes for UTF-8, and drops any byte order mark.
func (f *Reader) ReadText(name string) ([]byte, error) {
	data, err := f.ReadBytes(name)
	if err == nil && !utf8.Valid(data) {
		err = fmt.Errorf("%s is not valid UTF-8: it is cut short or saved in another encoding", name)
	}
	return bytes.TrimPrefix(data, []byte("\uFEFF")), err
}

var stringOrInfinity = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"?|Infinity|NaN`)

// standardJSON replaces what Python writes for numbers that are not finite. Infinity becomes the largest
// float64, and NaN the object that transformers has for it, which no setting takes for a number.
func standardJSON(data []byte) []byte {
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

// ReadJSON decodes a file into each of the targets.
func (f *Reader) ReadJSON(name string, targets ...any) error {
	data, err := f.ReadText(name)
	for i := 0; i < len(targets) && err == nil; i++ {
		err = DecodeJSON(name, standardJSON(data), targets[i])
	}
	return err
}

// DecodeJSON is [json.Unmarshal] with errors that name the file.
func DecodeJSON(name string, data []byte, target any) error {
	err := json.Unmarshal(data, target)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return fmt.Errorf("%s is not valid JSON at line %d: %w", name, 1+bytes.Count(data[:syntax.Offset], []byte("\n")), err)
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		mismatch.Value = fmt.Sprintf("%.80q", mismatch.Value) // it may hold one of the file's keys
	}
	if err != nil {
		return fmt.Errorf("%s is not the JSON object it should be: %w", name, err)
	}
	return nil
}

// Unsupportedf returns an error that matches [errors.ErrUnsupported], but has only its own words.
func Unsupportedf(format string, args ...any) error { return unsupported{fmt.Errorf(format, args...)} }

type unsupported struct{ error }

func (unsupported) Is(target error) bool { return target == errors.ErrUnsupported }
