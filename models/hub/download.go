package hub

import (
	"cmp"
	"context"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

const lockPoll = 50 * time.Millisecond

// fetch puts a file into the snapshot.
func (r *repository) fetch(file remoteFile) (err error) {
	if file.etag, err = r.blobName(file); err != nil {
		return err
	}
	blob, path := r.blob(file.etag), r.snapshot(r.commit, file.name)
	if err := errors.Join(os.MkdirAll(filepath.Dir(blob), 0o777), os.MkdirAll(r.locks, 0o777)); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(r.locks, file.etag+".lock"), flock.SetPermissions(0o664))
	if _, err := lock.TryLockContext(r.ctx, lockPoll); err != nil {
		return fmt.Errorf("waiting for %s: %w", lock.Path(), err)
	}
	defer lock.Close()

	if !r.hasBlob(file) {
		if err := r.download(file, blob); err != nil {
			return err
		}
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

// A transfer is a download in progress.
type transfer struct {
	*repository
	file    remoteFile
	partial *os.File
	done    int64 // bytes in partial
	stall   *time.Timer
}

// complete gets the rest of the file, and discards all of it if it is damaged.
func (t *transfer) complete() error {
	for failures, furthest := 0, t.done; t.done < t.file.size || t.file.size == unknownSize; {
		err := t.attempt()
		if err == nil {
			break
		}
		if failures++; t.done > furthest {
			failures, furthest = 0, t.done
		}
		if failures == maxAttempts {
			return err
		}
		if err := t.backOff(err, failures); err != nil {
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

func (t *transfer) attempt() error {
	ctx, cancel := context.WithCancelCause(t.ctx)
	defer cancel(nil)
	t.stall = time.AfterFunc(t.downloadTimeout, func() {
		cancel(fmt.Errorf("no data for %v (HF_HUB_DOWNLOAD_TIMEOUT)", t.downloadTimeout))
	})
	defer t.stall.Stop()

	response, err := t.request(ctx, http.MethodGet, t.address(t.commit, t.file.name), t.done, followAll)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	switch status := response.StatusCode; {
	case status == http.StatusOK: // the server may ignore a range
		if err := t.restart(); err != nil {
			return err
		}
	case status != http.StatusPartialContent && status != http.StatusRequestedRangeNotSatisfiable:
		return t.refusal(response)
	case !strings.HasPrefix(response.Header.Get("Content-Range"), fmt.Sprintf("bytes %d-", t.done)):
		return transient{error: errors.Join(errors.New("the server sends another range than was asked for"), t.restart())}
	}
	body := io.Reader(response.Body)
	if t.file.size != unknownSize { // one byte too many shows that the file is not the one that was described
		body = io.LimitReader(body, t.file.size-t.done+1)
	}
	_, err = io.Copy(t, body)
	switch disk := new(os.PathError); {
	case errors.As(err, &disk):
		return err
	case t.done < t.file.size || t.file.size == unknownSize && err != nil:
		return transient{error: fmt.Errorf("the download broke off after %d bytes: %w", t.done, cmp.Or(context.Cause(ctx), err, io.ErrUnexpectedEOF))}
	}
	return nil
}

// Write appends to the partial file.
func (t *transfer) Write(data []byte) (int, error) {
	n, err := t.partial.WriteAt(data, t.done)
	t.done += int64(n)
	t.progress(Progress{File: t.file.name, Done: t.done, Size: max(t.file.size, 0)})
	t.stall.Reset(t.downloadTimeout)
	return n, err
}

// verify checks the size and the checksum, as far as they are known.
func (t *transfer) verify() error {
	if t.done != t.file.size && t.file.size != unknownSize {
		return fmt.Errorf("%w: it has over the %d bytes that the Hub gave as its size", errDamaged, t.file.size)
	}
	sum := newHash(t.file.etag, t.done)
	if sum == nil {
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
