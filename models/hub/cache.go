package hub

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
)

// A cache is one model's part of huggingface_hub's cache:
//
//	models--OWNER--NAME/blobs/ETAG             a file's contents
//	models--OWNER--NAME/snapshots/COMMIT/FILE  a link to its blob
//	models--OWNER--NAME/.no_exist/COMMIT/FILE  an empty file: the commit lacks FILE
//	models--OWNER--NAME/trees/COMMIT.json      all of the commit's files, if huggingface_hub has listed them
//	models--OWNER--NAME/refs/REVISION          a commit's hash
//	.locks/models--OWNER--NAME/ETAG.lock       held while the blob is downloaded
type cache struct{ dir, locks string }

func newCache(root, repo string) cache {
	folder := "models--" + strings.ReplaceAll(repo, "/", "--")
	return cache{dir: filepath.Join(root, folder), locks: filepath.Join(root, ".locks", folder)}
}

func (c cache) blob(etag string) string { return filepath.Join(c.dir, "blobs", etag) }

func (c cache) snapshot(commit, name string) string {
	return filepath.Join(c.dir, "snapshots", commit, name)
}

func (c cache) absence(commit, name string) string {
	return filepath.Join(c.dir, ".no_exist", commit, name)
}

// unserved is heed's own mark for a mirror's 404 that names no commit. That need not hold for good,
// so it counts only while the server cannot be asked.
func (c cache) unserved(commit, name string) string {
	return filepath.Join(c.dir, ".not_served", commit, name)
}

// wasMissing reports whether a mirror lacked the file, or the commit's listing does.
func (c cache) wasMissing(commit, name string) bool {
	var tree struct {
		Version int `json:"format_version"`
		Files   map[string]struct{}
	}
	if data, err := os.ReadFile(filepath.Join(c.dir, "trees", commit+".json")); err == nil && json.Unmarshal(data, &tree) == nil && tree.Version == 1 {
		_, listed := tree.Files[name]
		return !listed
	}
	return exists(c.unserved(commit, name))
}

func (c cache) hasSnapshot(commit string) bool {
	_, err := os.Stat(c.snapshot(commit, ""))
	return commit != "" && err == nil
}

func (c cache) hasBlob(file remoteFile) bool {
	info, err := os.Stat(c.blob(file.etag))
	return err == nil && (info.Size() == file.size || file.size == unknownSize)
}

// readRef returns the commit that a revision last stood for, or "".
func (c cache) readRef(revision string) string {
	data, _ := os.ReadFile(filepath.Join(c.dir, "refs", revision))
	if commit := strings.TrimSpace(string(data)); commitHash.MatchString(commit) {
		return commit
	}
	return ""
}

// writeRef may fail: a cache that cannot be written still serves what it has.
func (c cache) writeRef(revision, commit string) {
	_ = writeAtomically(filepath.Join(c.dir, "refs", revision), commit)
}

// exists reports whether there is a file or a link, even one that leads nowhere.
func exists(path string) bool {
	info, err := os.Lstat(path)
	return err == nil && !info.IsDir()
}

// replace has create make a file beside path, which then takes its place.
func replace(path string, create func(temporary string) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	temporary := path + "." + rand.Text()[:8] + ".tmp"
	defer os.Remove(temporary)
	if err := create(temporary); err != nil {
		return err
	}
	return os.Rename(temporary, path)
}

func writeAtomically(path, text string) error {
	return replace(path, func(temporary string) error { return os.WriteFile(temporary, []byte(text), 0o666) })
}

func link(blob, path string) error {
	relative, err := filepath.Rel(filepath.Dir(path), blob)
	if err != nil {
		return err
	}
	return replace(path, func(temporary string) error { return os.Symlink(relative, temporary) })
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	return replace(to, func(temporary string) error {
		file, err := os.Create(temporary)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, source)
		return errors.Join(err, file.Close())
	})
}
