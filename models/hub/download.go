package hub

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"github.com/schollz/progressbar/v3"
)

const (
	lockPoll = 50 * time.Millisecond
	barPause = 200 * time.Millisecond
	// minBarSize is the size below which a file is there before a bar could be read.
	minBarSize = 100_000
)

// fetch puts a file into the snapshot.
func (r *repository) fetch(file remoteFile) error {
	blob, path := r.blob(file.etag), r.snapshot(r.commit, file.name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(blob), 0o777), os.MkdirAll(r.locks, 0o777)); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(r.locks, file.etag+".lock"), flock.SetPermissions(0o664))
	if _, err := lock.TryLockContext(r.ctx, lockPoll); err != nil {
		return fmt.Errorf("waiting for %s: %w", lock.Path(), err)
	}
	defer lock.Close()

	if info, err := os.Stat(blob); err != nil || info.Size() != file.size {
		mark := r.unfinished(r.commit, file.name)
		if err := writeAtomically(mark, ""); err != nil {
			return err
		}
		if err := r.download(file, blob); err != nil {
			return err
		}
		defer os.Remove(mark)
	}
	if _, err := os.Stat(path); err == nil || !r.noSymlinks && link(blob, path) == nil {
		return nil
	}
	return copyFile(blob, path)
}

// download continues what an earlier one left, and gives the blob its name
// only once it is whole and checked.
func (r *repository) download(file remoteFile, blob string) error {
	partial, err := os.OpenFile(blob+".incomplete", os.O_CREATE|os.O_RDWR, 0o666)
	if err != nil {
		return err
	}
	defer partial.Close()
	t := &transfer{repository: r, file: file, partial: partial}
	if t.done, err = partial.Seek(0, io.SeekEnd); err != nil {
		return err
	}
	if r.progress != nil && file.size >= minBarSize {
		t.bar = progressbar.NewOptions64(file.size,
			progressbar.OptionSetWriter(r.progress), progressbar.OptionSetDescription(fmt.Sprintf("%q", file.name)),
			progressbar.OptionShowBytes(true), progressbar.OptionShowCount(), progressbar.OptionSetWidth(20),
			progressbar.OptionThrottle(barPause))
		defer fmt.Fprintln(r.progress)
	}

	resumed := t.done > 0
	err = t.complete()
	if errors.Is(err, errDamaged) && resumed { // the fault may lie in what was left
		err = t.complete()
	}
	if err == nil {
		err = partial.Sync()
	}
	if err := cmp.Or(err, partial.Close()); err != nil {
		if t.done == 0 {
			os.Remove(partial.Name())
		}
		return err
	}
	return os.Rename(partial.Name(), blob)
}

var errDamaged = errors.New("the download is damaged")

// A transfer is a download in progress.
type transfer struct {
	*repository
	file    remoteFile
	partial *os.File
	done    int64 // bytes in partial
	bar     *progressbar.ProgressBar
	stall   *time.Timer
}

// complete gets the rest of the file, and discards all of it if it is damaged.
func (t *transfer) complete() error {
	for failures, furthest := 0, t.done; t.done < t.file.size; {
		mayRetry, err := t.attempt()
		if err == nil {
			break
		}
		if failures++; t.done > furthest {
			failures, furthest = 0, t.done
		}
		if !mayRetry || failures == maxAttempts {
			return err
		}
		if err := t.backOff(failures); err != nil {
			return err
		}
	}
	if err := t.verify(); err != nil {
		return errors.Join(err, t.restart())
	}
	return nil
}

func (t *transfer) restart() error {
	t.done = 0
	return t.partial.Truncate(0)
}

func (t *transfer) attempt() (mayRetry bool, err error) {
	ctx, cancel := context.WithCancelCause(t.ctx)
	defer cancel(nil)
	t.stall = time.AfterFunc(t.downloadTimeout, func() {
		cancel(fmt.Errorf("no data for %v (HF_HUB_DOWNLOAD_TIMEOUT)", t.downloadTimeout))
	})
	defer t.stall.Stop()

	response, err := t.request(ctx, http.MethodGet, t.commit, t.file.name, t.done, func(*http.Response) bool { return true })
	if err != nil {
		return true, err
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status == http.StatusOK: // the server may ignore a range
		if err := t.restart(); err != nil {
			return false, err
		}
	case status != http.StatusPartialContent:
		return isBusy(status), t.refusal(response)
	case !strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", t.done)):
		return true, errors.Join(errors.New("the server sends another range than was asked for"), t.restart())
	}
	// One byte too many shows that the file is not the one that was described.
	_, err = io.Copy(t, io.LimitReader(response.Body, t.file.size-t.done+1))
	if disk := new(os.PathError); errors.As(err, &disk) {
		return false, err
	} else if t.done < t.file.size {
		return true, fmt.Errorf("the download broke off after %d of %d bytes: %w", t.done, t.file.size, cmp.Or(context.Cause(ctx), err, io.ErrUnexpectedEOF))
	}
	return false, nil
}

// Write appends to the partial file.
func (t *transfer) Write(data []byte) (int, error) {
	n, err := t.partial.WriteAt(data, t.done)
	t.done += int64(n)
	if t.bar != nil {
		_ = t.bar.Set64(min(t.done, t.file.size)) // a bar that cannot be drawn stops nothing
	}
	t.stall.Reset(t.downloadTimeout)
	return n, err
}

// verify checks the size and the ETag, which is the SHA-256 of a large file and
// Git's hash of a small one. A mirror may have ETags of its own.
func (t *transfer) verify() error {
	if t.done != t.file.size {
		return fmt.Errorf("%w: it has over the %d bytes that the Hub gave as its size", errDamaged, t.file.size)
	}
	var sum hash.Hash
	switch want, err := hex.DecodeString(t.file.etag); {
	case err == nil && len(want) == sha256.Size:
		sum = sha256.New()
	case err == nil && len(want) == sha1.Size:
		sum = sha1.New()
		fmt.Fprintf(sum, "blob %d\x00", t.file.size)
	default:
		return nil
	}
	if _, err := io.Copy(sum, io.NewSectionReader(t.partial, 0, t.done)); err != nil {
		return err
	}
	if got := hex.EncodeToString(sum.Sum(nil)); !strings.EqualFold(got, t.file.etag) {
		return fmt.Errorf("%w: its checksum is %s, not %s", errDamaged, got, t.file.etag)
	}
	return nil
}
