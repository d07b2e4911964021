package hub

import (
	"crypto/rand"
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

// unfinished marks a file whose download has begun. It is heed's own, and so
// lies among the locks, which huggingface_hub does not scan.
func (c cache) unfinished(commit, name string) string {
	return filepath.Join(c.locks, commit, name+".unfinished")
}

// readRef returns the commit that a revision last stood for, or "".
func (c cache) readRef(revision string) string {
	data, _ := os.ReadFile(filepath.Join(c.dir, "refs", revision))
	if commit := strings.TrimSpace(string(data)); commitHash.MatchString(commit) {
		return commit
	}
	return ""
}

func (c cache) writeRef(revision, commit string) error {
	if c.readRef(revision) == commit {
		return nil
	}
	return writeAtomically(filepath.Join(c.dir, "refs", revision), commit)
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
