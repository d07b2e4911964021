package files

import (
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
)

func TestAChangeIsMadeWhollyOrNotAtAll(t *testing.T) {
	old, updated := []byte("old"), []byte("new")
	names := []string{"1/a", "model.safetensors", ConfigName} // as they are moved
	for moved := -1; moved <= len(names); moved++ {
		dir := t.TempDir()
		testkit.Must(t, Change{Writes: map[string]Writer{ConfigName: Bytes(old), "model.safetensors": Bytes(old), "2/b": Bytes(old)}}.Commit(dir))
		c := Change{Writes: map[string]Writer{}, Removes: []string{"2/b"}}
		for _, name := range names {
			c.Writes[name] = Bytes(updated)
		}
		want := updated
		if moved < 0 { // the crash comes before the journal
			c.Writes["z"], want = func(io.Writer) error { return io.ErrShortWrite }, old
		}
		if err := c.stage(dir); (err != nil) != (moved < 0) {
			t.Fatalf("staging gives %v", err)
		}
		if moved > 0 {
			testkit.Must(t, os.Remove(filepath.Join(dir, ConfigName)))
			testkit.Must(t, os.RemoveAll(filepath.Join(dir, "2")))
			testkit.Must(t, os.Mkdir(filepath.Join(dir, "1"), 0o700))
		}
		for _, name := range names[:max(moved, 0)] {
			testkit.Must(t, os.Rename(filepath.Join(dir, stagedFiles, name), filepath.Join(dir, name)))
		}
		release, err := Claim(dir)
		testkit.Must(t, err)
		release()
		entries, _ := os.ReadDir(dir)
		if len(entries) != 3 || !Holds(dir, ConfigName, want) || !Holds(dir, "model.safetensors", want) || !Holds(dir, "1/a", want) && !Holds(dir, "2/b", old) {
			t.Errorf("a crash after %d moves leaves %v, not all %s", moved, entries, want)
		}
	}
}
