package hub

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"net/http"
	"regexp"
)

// checksum matches the SHA-256 of a large file, and Git's hash of a small one.
var checksum = regexp.MustCompile(`^(?i)[0-9a-f]{40}([0-9a-f]{24})?$`)

// blobName returns a file's checksum, from its ETag or, since a mirror may have ETags of its own, from
// the API. If neither has one, it returns a name that no other file has.
func (r *repository) blobName(file remoteFile) (name string, err error) {
	if checksum.MatchString(file.etag) {
		return file.etag, nil
	}
	sums, err := r.checksums()
	if checksum.MatchString(sums[file.name]) {
		return sums[file.name], nil
	}
	return fmt.Sprintf("unchecked-%x", sha256.Sum256([]byte(r.commit+file.name))), err
}

// askChecksums returns the API's checksum for each file, or none if the server has no such API.
func (r *repository) askChecksums() (sums map[string]string, err error) {
	const maxListing = 64 << 20
	var model struct {
		Siblings []struct {
			Name   string `json:"rfilename"`
			BlobID string
			LFS    struct{ SHA256 string }
		}
	}
	err = r.retry(maxAttempts, func(ctx context.Context) error {
		address := fmt.Sprintf("%s/api/models/%s/revision/%s?blobs=true", r.endpoint, r.name, r.commit)
		response, err := r.request(ctx, http.MethodGet, address, 0, followAll)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		if isBusy(response.StatusCode) {
			return r.refusal(response)
		}
		data, err := io.ReadAll(io.LimitReader(response.Body, maxListing))
		if err != nil {
			return transient{error: err}
		}
		_ = json.Unmarshal(data, &model) // any other answer lists no files
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("asking for the list of files and their checksums: %w", err)
	}
	sums = map[string]string{}
	for _, file := range model.Siblings {
		sums[file.Name] = cmp.Or(file.LFS.SHA256, file.BlobID)
	}
	return sums, nil
}

var errDamaged = errors.New("the download is damaged")

// newHash returns the hash that gives a file of that size the checksum, or nil if that is none.
func newHash(sum string, size int64) hash.Hash {
	switch {
	case !checksum.MatchString(sum):
		return nil
	case len(sum) == 2*sha256.Size:
		return sha256.New()
	}
	git := sha1.New()
	fmt.Fprintf(git, "blob %d\x00", size)
	return git
}
