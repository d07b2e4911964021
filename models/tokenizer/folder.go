package tokenizer

import (
	"encoding/json"
	"io/fs"

	"github.com/tidwall/gjson"

	"github.com/heed/heed/models/internal/files"
)

const maxFileSize = 64 << 20

// A folder reads a tokenizer's files. Its errors name the file.
type folder struct{ *files.Reader }

func newFolder(fsys fs.FS) folder { return folder{&files.Reader{FS: fsys, Limit: maxFileSize}} }

// readLargeJSON returns a file to be walked in place. Decoding a vocabulary
// into maps would take several times the time and memory.
func (f folder) readLargeJSON(name string) (gjson.Result, error) {
	data, err := f.ReadText(name)
	if err != nil {
		return gjson.Result{}, err
	}
	if !json.Valid(data) {
		return gjson.Result{}, files.DecodeJSON(name, data, new(any))
	}
	return gjson.ParseBytes(data), nil
}

func (f folder) readOptionalJSON(name string, targets ...any) error {
	if !f.Has(name) {
		return nil
	}
	return f.ReadJSON(name, targets...)
}
