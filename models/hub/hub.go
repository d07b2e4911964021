// Package hub reads a model on the Hugging Face Hub as a file system.
//
// A file is downloaded when it is first opened, into the cache that the
// huggingface_hub library uses, and the same HF_* environment variables apply.
// This is the only package of heed that uses the network.
package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"time"
)

// Options adjusts [Open]. The environment sets everything else.
type Options struct {
	// Progress, if not nil, is where a bar is drawn for each large download.
	Progress io.Writer
}

var (
	repoName   = regexp.MustCompile(`^(\w[\w.-]{0,95}/)?\w[\w.-]{0,95}$`)
	commitHash = regexp.MustCompile(`^[0-9a-f]{40}$`)
)

// Open returns the files of repo, which is OWNER/NAME or OWNER/NAME@REVISION.
// The revision is a branch, a tag or a full commit hash, and is main by default.
// It is resolved once, so all files are of one commit. If the Hub cannot be
// reached, or HF_HUB_OFFLINE is set, they are the files in the cache.
//
// Opening a file downloads it if need be, and returns an [*os.File]. [fs.Stat]
// downloads nothing. For a file that is missing, both give [fs.ErrNotExist].
// Directories cannot be opened. The file system is safe for concurrent use, and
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
	if !s.noProgress {
		s.progress = opts.Progress
	}
	r := &repository{ctx: ctx, settings: s, name: name, revision: revision, cache: newCache(s.cacheDir, name)}
	if err := r.resolve(); err != nil {
		return nil, fmt.Errorf("hub: %s: %w", repo, err)
	}
	return r, nil
}

// isLocal reports whether a slash-separated name stays below a directory on every system.
func isLocal(name string) bool {
	return fs.ValidPath(name) && name != "." && !strings.ContainsAny(name, "\\\x00") && filepath.IsLocal(name)
}

// A repository is a model at one commit.
type repository struct {
	ctx context.Context
	settings
	cache
	name, revision, commit string

	offline func() error // why the Hub is not asked, if it is not
	known   sync.Map     // the Hub's answer for each name: a remoteFile, or errNoFile
}

var errOffline = errors.New("HF_HUB_OFFLINE is set")

// resolve finds the commit, and whether the Hub can be asked about it.
func (r *repository) resolve() error {
	isCommit := commitHash.MatchString(r.revision)
	cached := r.revision
	if !isCommit {
		cached = r.readRef(r.revision)
	}
	_, errSnapshot := os.Stat(r.snapshot(cached, ""))
	isCached := cached != "" && errSnapshot == nil

	if r.stayOffline && !isCached {
		return fmt.Errorf("it is not in the cache at %s, and %w", r.cacheDir, errOffline)
	}
	if isCommit && isCached { // the Hub is needed only once the cache lacks an answer
		r.commit, r.offline = cached, sync.OnceValue(func() error { _, err := r.probe(); return err })
		return nil
	}
	commit, err := r.probe()
	if err != nil && (!isCached || r.ctx.Err() != nil) {
		return err
	}
	r.commit, r.offline = cmp.Or(commit, cached), func() error { return err }
	return nil
}

// probe asks the Hub for the revision's commit. Every answer about a file names it, even the
// answer that there is no such file, so it asks for the one that is wanted next anyway.
func (r *repository) probe() (commit string, err error) {
	const name = "config.json"
	if r.stayOffline {
		return "", errOffline
	}
	file, err := r.head(r.revision, name)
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
		err = r.fetch(remote)
	}
	if err != nil {
		return nil, &fs.PathError{Op: "open", Path: name, Err: err}
	}
	if r.revision != r.commit && r.offline() == nil {
		// Only now, so that a ref never leads to an empty snapshot. A cache
		// that cannot be written still serves what it has.
		_ = r.writeRef(r.revision, r.commit)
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
	if err != nil {
		return nil, &fs.PathError{Op: "stat", Path: name, Err: err}
	}
	return info, nil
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
	case exists(r.absence(r.commit, name)):
		return nil, fs.ErrNotExist
	case r.offline() != nil && r.ctx.Err() != nil:
		return nil, r.ctx.Err()
	case r.offline() != nil && (exists(r.unfinished(r.commit, name)) || exists(r.snapshot(r.commit, name))):
		// Taking it for absent could pass over a file of settings.
		return nil, fmt.Errorf("its download is unfinished, and the Hub is out of reach: %s", r.offline().Error())
	case r.offline() != nil:
		return nil, fmt.Errorf("%w in the cache, and the Hub is out of reach: %s", fs.ErrNotExist, r.offline().Error())
	}
	answer, ok := r.known.Load(name)
	if !ok {
		file, err := r.head(r.commit, name)
		if err != nil && !errors.Is(err, errNoFile) {
			return nil, err
		}
		answer = r.remember(r.commit, name, file, err)
	}
	if file, ok := answer.(remoteFile); ok {
		return file, nil
	}
	return nil, fs.ErrNotExist
}

func (r *repository) remember(commit, name string, file remoteFile, err error) (answer any) {
	if answer = file; err != nil {
		answer = errNoFile
		if file.commit == commit { // a mirror's bare 404 need not hold for good
			_ = writeAtomically(r.absence(commit, name), "") // it only saves a request
		}
	}
	r.known.Store(name, answer)
	return answer
}

// A remoteFile is what the Hub says of a file.
type remoteFile struct {
	name, commit, etag string
	size               int64
}

func (f remoteFile) Name() string     { return path.Base(f.name) }
func (f remoteFile) Size() int64      { return f.size }
func (remoteFile) Mode() fs.FileMode  { return 0o444 }
func (remoteFile) ModTime() time.Time { return time.Time{} }
func (remoteFile) IsDir() bool        { return false }
func (remoteFile) Sys() any           { return nil }
