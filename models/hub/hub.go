// Package hub reads a model on the Hugging Face Hub as a file system.
//
// A file is downloaded when it is first opened, into the cache that the
// huggingface_hub library uses, and the same HF_* environment variables apply.
// This is the only package of heed that uses the network.
package hub

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"
)

// Options adjusts [Open]. The environment sets everything else.
type Options struct {
	// Progress, if not nil, is called as data arrives, by the goroutine that opens the file.
	Progress func(Progress)
}

// Progress tells how far a download has come, or else that the Hub has asked for a wait.
type Progress struct {
	File       string
	Done, Size int64 // in bytes; Size is 0 if the server does not tell it
	Wait       time.Duration
}

var (
	repoName   = regexp.MustCompile(`^(\w[\w.-]{0,95}/)?\w[\w.-]{0,95}$`)
	commitHash = regexp.MustCompile(`^[0-9a-f]{40}$`)
)

// Open returns the files of repo, which is OWNER/NAME or OWNER/NAME@REVISION.
// The Hub's oldest models, such as gpt2, need no OWNER.
// The revision is a branch, a tag or a full commit hash, and is main by default.
// It is resolved once, so all files are of one commit. If the Hub cannot be
// reached, or HF_HUB_OFFLINE is set, they are the files in the cache.
//
// Opening a file downloads it if need be, and returns an [*os.File]. [fs.Stat]
// downloads only a file whose size the server does not tell. For a file that is
// known to be missing, both give [fs.ErrNotExist]; for one that the cache knows
// nothing of while the Hub is out of reach, they give another error.
// Directories cannot be opened, but [fs.Glob] finds the files that the Hub lists or the cache has.
// The file system is safe for concurrent use, and
// downloads only for as long as ctx lasts.
func Open(ctx context.Context, repo string, opts Options) (fs.FS, error) {
	name, revision, pinned := strings.Cut(repo, "@")
	if !pinned {
		revision = "main"
	}
	if !repoName.MatchString(name) || strings.Contains(name, "--") || strings.Contains(name, "..") || !isLocal(revision) {
		return nil, fmt.Errorf("hub: %.200q is not of the form OWNER/NAME or OWNER/NAME@REVISION", repo)
	}
	s, err := readSettings()
	if err != nil {
		return nil, fmt.Errorf("hub: %w", err)
	}
	if s.progress = opts.Progress; s.progress == nil {
		s.progress = func(Progress) {}
	}
	r := &repository{ctx: ctx, settings: s, name: name, revision: revision, cache: newCache(s.cacheDir, name)}
	r.checksums = sync.OnceValues(r.askChecksums)
	if err := r.resolve(); err != nil {
		return nil, fmt.Errorf("hub: %q: %w", repo, err)
	}
	return r, nil
}

// Keep makes the commit of files, which [Open] returned, the one that its revision stands for offline.
// Call it once all that a model needs has been read, as package models does: until then an older
// commit in the cache keeps that place. It does nothing for other file systems, or after a failed request.
func Keep(files fs.FS) {
	r, ok := files.(*repository)
	if !ok || r.revision == r.commit || r.silent() || r.failed.Load() {
		return
	}
	old := r.readRef(r.revision)
	if old == r.commit {
		return
	}
	// A repository may hold other models too, whose files stay at hand if they are unchanged.
	_ = fs.WalkDir(os.DirFS(r.snapshot(old, "")), ".", func(name string, entry fs.DirEntry, err error) error {
		if old == "" || err != nil || r.failed.Load() {
			return fs.SkipAll
		}
		if !entry.IsDir() {
			info, _ := r.stat(name)
			if file, ok := info.(remoteFile); ok && r.hasBlob(file) {
				return r.note(r.fetch(file))
			}
		}
		return nil
	})
	if !r.failed.Load() {
		r.writeRef(r.revision, r.commit)
	}
}

// isLocal reports whether a slash-separated name stays below a directory on every system, and is safe to print.
func isLocal(name string) bool {
	return fs.ValidPath(name) && name != "." && !strings.Contains(name, `\`) && !strings.ContainsFunc(name, unicode.IsControl) && filepath.IsLocal(name)
}

// A repository is a model at one commit.
type repository struct {
	ctx context.Context
	settings
	cache
	name, revision, commit string

	silent    func() bool  // the Hub did not answer the first time
	offline   func() error // why it has not answered further tries either, if so
	known     sync.Map     // the Hub's answer for each name: a remoteFile, or errNoFile
	checksums func() (map[string]string, error)
	failed    atomic.Bool // a request has failed for good
}

var errOffline = errors.New("HF_HUB_OFFLINE is set")

// resolve finds the commit, and whether the Hub can be asked about it.
func (r *repository) resolve() (err error) {
	isCommit := commitHash.MatchString(r.revision)
	cached := r.revision
	if !isCommit {
		cached = r.readRef(r.revision)
	}
	r.silent, r.offline = func() bool { return false }, func() error { return nil }
	switch isCached := r.hasSnapshot(cached); {
	case !isCached && r.stayOffline:
		return fmt.Errorf("it is not in the cache at %s, and %w", r.cacheDir, errOffline)
	case !isCached:
		r.commit, err = r.probe(r.revision, maxAttempts)
		return err
	case isCommit:
		r.silent = sync.OnceValue(func() bool { _, err := r.probe(cached, 1); return err != nil })
	default:
		if r.commit, err = r.probe(r.revision, 1); err == nil || r.ctx.Err() != nil {
			return err
		}
		r.silent = func() bool { return true }
	}
	r.commit = cached // the Hub is waited for only once the cache lacks an answer
	r.offline = sync.OnceValue(func() error { _, err := r.probe(cached, maxAttempts); return err })
	return nil
}

// probe asks the Hub for a revision's commit. Every answer about a file names it, even the
// answer that there is no such file, so it asks for the one that is wanted next anyway.
func (r *repository) probe(revision string, attempts int) (commit string, err error) {
	const name = "config.json"
	if r.stayOffline {
		return "", errOffline
	}
	file, err := r.head(revision, name, attempts)
	switch {
	case commitHash.MatchString(file.commit) && (err == nil || errors.Is(err, errNoFile)):
		r.remember(file.commit, name, file, err)
		return file.commit, nil
	case err == nil:
		err = errors.New("the server names no commit, so it is not a Hugging Face Hub")
	case errors.Is(err, errNoFile):
		err = fmt.Errorf("the Hub has no such model or revision: %w", fs.ErrNotExist)
	}
	return "", err
}

// Open implements [fs.FS].
func (r *repository) Open(name string) (fs.File, error) {
	info, err := r.stat(name)
	if remote, ok := info.(remoteFile); ok && err == nil {
		err = r.note(r.fetch(remote))
	}
	if err != nil {
		return nil, pathError("open", name, err)
	}
	if r.revision != r.commit && !r.hasSnapshot(r.readRef(r.revision)) { // no older commit is lost
		r.writeRef(r.revision, r.commit)
	}
	file, err := os.Open(r.snapshot(r.commit, name))
	if err != nil {
		return nil, err
	}
	return file, nil
}

// Stat implements [fs.StatFS].
func (r *repository) Stat(name string) (fs.FileInfo, error) {
	info, err := r.stat(name)
	if remote, ok := info.(remoteFile); ok && remote.size == unknownSize {
		if err = r.note(r.fetch(remote)); err == nil {
			info, err = r.stat(name)
		}
	}
	if err != nil {
		return nil, pathError("stat", name, err)
	}
	return info, nil
}

// Glob implements [fs.GlobFS].
func (r *repository) Glob(pattern string) ([]string, error) {
	names, err := fs.Glob(os.DirFS(r.snapshot(r.commit, "")), pattern)
	if err != nil || r.offline() != nil {
		return names, err
	}
	listing, err := r.checksums()
	for name := range listing {
		if matches, _ := path.Match(pattern, name); matches && isLocal(name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), r.note(err)
}

func pathError(op, name string, err error) error {
	if !isLocal(name) {
		name = strconv.Quote(name)
	}
	return &fs.PathError{Op: op, Path: name, Err: err}
}

// note records a failure, and returns it.
func (r *repository) note(err error) error {
	if err != nil {
		r.failed.Store(true)
	}
	return err
}

// stat returns a remoteFile for a file that has yet to be downloaded.
func (r *repository) stat(name string) (fs.FileInfo, error) {
	if !isLocal(name) {
		return nil, fs.ErrInvalid
	}
	info, err := os.Stat(r.snapshot(r.commit, name))
	switch {
	case err == nil && info.IsDir():
		return nil, fmt.Errorf("it is a directory: %w", errors.ErrUnsupported)
	case !errors.Is(err, fs.ErrNotExist):
		return info, err
	case exists(r.absence(r.commit, name)), r.wasMissing(r.commit, name) && r.silent():
		return nil, fs.ErrNotExist
	case r.offline() != nil && r.ctx.Err() != nil:
		return nil, r.ctx.Err()
	case r.offline() != nil: // taking it for missing could pass over a file of settings
		return nil, fmt.Errorf("the cache does not tell whether the model has this file, and the Hub is out of reach (%s); "+
			"load the model once online or, if you know the cached files to be all, name their folder, %s", r.offline().Error(), r.snapshot(r.commit, ""))
	}
	answer, ok := r.known.Load(name)
	if !ok {
		attempts := maxAttempts
		if r.failed.Load() { // one long wait is enough
			attempts = 1
		}
		file, err := r.head(r.commit, name, attempts)
		if err != nil && !errors.Is(err, errNoFile) {
			return nil, r.note(err)
		}
		answer = r.remember(r.commit, name, file, err)
	}
	if file, ok := answer.(remoteFile); ok {
		return file, nil
	}
	return nil, fs.ErrNotExist
}

func (r *repository) remember(commit, name string, file remoteFile, err error) (answer any) {
	// A cache that cannot be written only has to ask again.
	switch answer = errNoFile; {
	case err == nil:
		answer = file
		_ = os.Remove(r.unserved(commit, name))
	case file.commit == commit:
		_ = writeAtomically(r.absence(commit, name), "")
	default:
		_ = writeAtomically(r.unserved(commit, name), "")
	}
	r.known.Store(name, answer)
	return answer
}

// A remoteFile is what the Hub says of a file.
type remoteFile struct {
	name, commit, etag string
	size               int64
}

const unknownSize = -1

func (f remoteFile) Name() string     { return path.Base(f.name) }
func (f remoteFile) Size() int64      { return f.size }
func (remoteFile) Mode() fs.FileMode  { return 0o444 }
func (remoteFile) ModTime() time.Time { return time.Time{} }
func (remoteFile) IsDir() bool        { return false }
func (remoteFile) Sys() any           { return nil }
