package modelkit

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
)

// WithWords copies a folder that has no tokenizer, and gives it one that spells the ids below count by a format such as "w%d".
func WithWords(t testing.TB, folder, format string, count int) string {
	t.Helper()
	dir := t.TempDir()
	testkit.Must(t, os.CopyFS(dir, os.DirFS(folder)))
	var words []byte
	for id := range count {
		words = fmt.Appendf(words, format+"\n", id)
	}
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "vocab.txt"), append(words, "[UNK]\n[CLS]\n[SEP]\n[PAD]\n[MASK]\n"...), 0o600))
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "tokenizer_config.json"), []byte(`{"tokenizer_class": "BertTokenizer"}`), 0o600))
	return dir
}
