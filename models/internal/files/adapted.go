package files

import (
	"encoding/json"
	"io/fs"
	"regexp"
	"slices"
	"strings"

	"github.com/heed/heed/internal/safetensors"
)

// The files of a PEFT adapter. The last is heed's own, with the settings that its head replaces in config.json:
// with a config.json there, transformers would not look for the base.
const (
	AdapterConfig  = "adapter_config.json"
	AdapterWeights = "adapter_model.safetensors"
	AdapterHead    = "adapter_head.json"
)

// HeadSettings are those of config.json that describe a classifier.
var HeadSettings = []string{"architectures", "id2label", "label2id", "num_labels", "problem_type"}

// AdapterPrefix leads the names of an adapter's tensors.
const AdapterPrefix = "base_model.model."

// An Adapted is an adapter's folder laid over that of its base model.
type Adapted struct {
	Adapter, Base fs.FS
	BaseName      string
	Sources       []fs.FS // the file systems that the two lie in
	// Merge, if not nil, is given the base's tensors with the adapter in them while their files are open, the
	// HeadSettings (nil if absent), and what tells whether the tensors' data could be read.
	Merge func(tensors map[string]safetensors.Tensor, head map[string]json.RawMessage, fault func() error) error
}

var (
	ofBase      = regexp.MustCompile(`^(config\.json|model.*\.safetensors.*|.*\.gguf)$`)
	ofTokenizer = regexp.MustCompile(`^(tokenizer|added_tokens|special_tokens_map|chat_template|additional_chat_templates)`)
)

// owner returns the folder to read a name from. An adapter's tokenizer is not mixed with the base's.
func (a *Adapted) owner(name string) fs.FS {
	own := Reader{FS: a.Adapter}
	if strings.HasPrefix(name, "adapter_") || !ofBase.MatchString(name) && (own.Has(name) || ofTokenizer.MatchString(name) && own.Has("tokenizer.json")) {
		return a.Adapter
	}
	return a.Base
}

// Open implements [fs.FS].
func (a *Adapted) Open(name string) (fs.File, error) { return a.owner(name).Open(name) }

// Stat implements [fs.StatFS], so that asking downloads nothing.
func (a *Adapted) Stat(name string) (fs.FileInfo, error) { return fs.Stat(a.owner(name), name) }

// Lstat implements [fs.ReadLinkFS].
func (a *Adapted) Lstat(name string) (fs.FileInfo, error) { return fs.Lstat(a.owner(name), name) }

// ReadLink implements [fs.ReadLinkFS].
func (a *Adapted) ReadLink(name string) (string, error) { return fs.ReadLink(a.owner(name), name) }

// ReadDir lists the top of both folders, and else the owner's.
func (a *Adapted) ReadDir(name string) ([]fs.DirEntry, error) {
	if name != "." {
		return fs.ReadDir(a.owner(name), name)
	}
	var all []fs.DirEntry
	for _, folder := range []fs.FS{a.Adapter, a.Base} {
		entries, err := fs.ReadDir(folder, name)
		if err != nil {
			return nil, err
		}
		all = append(all, entries...)
	}
	all = slices.DeleteFunc(all, func(e fs.DirEntry) bool { return !(&Reader{FS: a}).Has(e.Name()) })
	slices.SortFunc(all, func(x, y fs.DirEntry) int { return strings.Compare(x.Name(), y.Name()) })
	return slices.CompactFunc(all, func(x, y fs.DirEntry) bool { return x.Name() == y.Name() }), nil
}
