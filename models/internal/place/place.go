// Package place finds the files that a model's name stands for.
package place

import (
	"cmp"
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
	"github.com/heed/heed/models/tokenizer"
)

var (
	// onHub parts a repository from the name within it. A revision has no slash, except that of a pull request.
	onHub = regexp.MustCompile(`^hf:([^/@:]+(?:/[^/@:]+)?(?:@(?:refs/pr/\d+|[^/]*))?)(?:/([^:]*))?$`)
	// nearMiss finds a repository that is written without hf:, or as the address of its page.
	nearMiss = regexp.MustCompile(`^(?:(?:https://)?(?:huggingface|hf)\.co/)?(\w[\w.-]*/\w[\w.-]*)/?$`)
)

func open(ctx context.Context, name string, progress func(hub.Progress)) (fsys fs.FS, inner string, err error) {
	if part := onHub.FindStringSubmatch(name); part != nil {
		fsys, err = hub.Open(cmp.Or(ctx, context.Background()), part[1], hub.Options{Progress: progress})
		return fsys, path.Clean(part[2]), err
	} else if strings.HasPrefix(name, "hf:") {
		return nil, "", errors.New("a name on the hub must be hf:OWNER/NAME or hf:OWNER/NAME/FILE.gguf")
	}
	if info, err := os.Stat(name); err == nil && !info.IsDir() && gguf.Is(name) {
		return os.DirFS(filepath.Dir(name)), filepath.Base(name), nil
	}
	fsys, err = files.Dir(name)
	if part := nearMiss.FindStringSubmatch(name); errors.Is(err, fs.ErrNotExist) && part != nil && !gguf.Is(name) {
		err = fmt.Errorf("%w; to download it from the hub, name it hf:%s", err, part[1])
	}
	return fsys, ".", err
}

// Tokenizer reads that of a folder, or of a GGUF file there unless that is empty.
func Tokenizer(folder fs.FS, file string) (*tokenizer.Tokenizer, error) {
	if file == "" {
		return tokenizer.LoadFS(folder)
	}
	reader := files.Reader{FS: folder}
	defer reader.Close()
	metadata, err := gguf.ReadMetadata(&reader, file)
	if err != nil {
		return nil, err
	}
	return tokenizer.FromGGUF(metadata)
}
