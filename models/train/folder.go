package train

import (
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/heed/heed/models/internal/files"
	"github.com/heed/heed/models/internal/recipe"
)

// What a model's folder has besides config.json, as names or patterns.
var (
	// companionFiles decide what the model does, and training does not change them.
	companionFiles = []string{
		"tokenizer.json", "tokenizer_config.json", "special_tokens_map.json", "added_tokens.json", "vocab.txt", "vocab.json", "merges.txt",
		"source.spm", "target.spm", "target_vocab.json", "tokenizer.model", "sentencepiece.bpe.model", "spiece.model", "spm.model", "tekken.json",
		"generation_config.json", "chat_template.jinja", "chat_template.json", "modules.json", "additional_chat_templates/*.jinja",
		"additional_chat_templates/tool_use.jinja", "additional_chat_templates/rag.jinja", // by name too, since a mirror may list no files
	}
	// recipeFiles go with modules.json, and so do the moduleFiles in each module's folder.
	recipeFiles = []string{recipe.ModelConfig, "sentence_bert_config.json", "sentence_roberta_config.json", "sentence_distilbert_config.json", "sentence_xlm-roberta_config.json"}
	moduleFiles = []string{files.ConfigName, files.WeightsName}
	// weightFiles are out of date after the first step.
	weightFiles = []string{
		files.WeightsName, files.IndexName, "model-*-of-*.safetensors", "pytorch_model.bin", "pytorch_model.bin.index.json", "pytorch_model-*-of-*.bin",
		"tf_model.h5", "flax_model.msgpack", "rust_model.ot", "model.onnx", "onnx/*model*.onnx", "onnx/*model*.onnx_data", "openvino/openvino_model*",
		files.AdapterConfig, files.AdapterWeights, files.AdapterHead, "adapter_model.bin",
	}
	// noteFiles have names that anyone may use, so they are copied but never replaced or removed.
	noteFiles = []string{"README*", "LICEN[CS]E*", "NOTICE*", "*_config.json", "configuration_*.py", "modeling_*.py", "tokenization_*.py"}
)

// folderFiles are the contents of the files that a trained folder takes over.
type folderFiles struct{ model, notes map[string][]byte }

func readFiles(folder fs.FS) (f folderFiles, err error) {
	if _, err := fs.Glob(folder, "*"); err != nil { // or files would be left out unnoticed
		return f, err
	}
	names, modules := companionsIn(folder)
	for _, dir := range modules {
		names = append(names, matching(folder, dir+"/*", dir+"/*/*")...)
	}
	if f.model, err = readEach(folder, names); err != nil {
		return f, err
	}
	f.notes, err = readEach(folder, slices.DeleteFunc(matching(folder, noteFiles...), func(name string) bool {
		return f.model[name] != nil || slices.Contains(weightFiles, name)
	}))
	return f, err
}

func readEach(folder fs.FS, names []string) (files map[string][]byte, err error) {
	files = map[string][]byte{}
	for _, name := range names {
		if files[name], err = fs.ReadFile(folder, name); err != nil {
			return nil, err
		}
	}
	return files, nil
}

// matching returns the files that have one of the names.
func matching(folder fs.FS, patterns ...string) (names []string) {
	for _, pattern := range patterns {
		switch isName := !strings.Contains(pattern, "*"); {
		case isName && (&files.Reader{FS: folder}).Has(pattern):
			names = append(names, pattern)
		case !isName:
			found, _ := fs.Glob(folder, pattern) // a module's folder may have a name that is no pattern
			names = append(names, found...)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool {
		info, err := fs.Stat(folder, name)
		return err == nil && !info.Mode().IsRegular()
	})
}

// companionsIn returns those that a folder has, with its recipe's files, and the folders of that one's modules.
func companionsIn(folder fs.FS) (names, dirs []string) {
	if names = matching(folder, companionFiles...); !slices.Contains(names, "modules.json") {
		return names, nil
	}
	names = append(names, matching(folder, recipeFiles...)...)
	modules, _ := recipe.Modules(folder) // if it is damaged, it is copied so
	for _, module := range modules {
		if dir := path.Clean(module.Path); dir != "." && fs.ValidPath(dir) {
			dirs = append(dirs, dir)
			for _, name := range moduleFiles {
				names = append(names, matching(folder, path.Join(dir, name))...)
			}
		}
	}
	return names, dirs
}

// modelIn returns the files in dir that belong to a model.
func modelIn(dir string) []string {
	folder := os.DirFS(dir)
	names, modules := companionsIn(folder)
	for _, module := range modules {
		names = append(names, matching(folder, module+"/pytorch_model.bin")...)
	}
	reader := files.Reader{FS: folder}
	defer reader.Close()
	tensors, _ := reader.Safetensors() // for shards of any name
	for t := range maps.Values(tensors) {
		names = append(names, path.Clean(t.File))
	}
	names = slices.Concat(names, matching(folder, files.ConfigName), matching(folder, weightFiles...), matching(folder, recipeFiles...))
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func sameFile(a, b string) bool {
	first, _ := os.Stat(a)
	second, _ := os.Stat(b)
	return os.SameFile(first, second)
}
