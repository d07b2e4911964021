package hub

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

const maxRedirects = 10

var errNoFile = errors.New("no such file")

func (r *repository) address(revision, name string) string {
	file := &url.URL{Path: name}
	return fmt.Sprintf("%s/%s/resolve/%s/%s", r.endpoint, r.name, url.PathEscape(revision), file.EscapedPath())
}

func followAll(*http.Response) bool { return true }

// request asks for an address, and follows the redirects that follow allows.
func (r *repository) request(ctx context.Context, method, address string, from int64, follow func(*http.Response) bool) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, address, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("User-Agent", "heed")
	request.Header.Set("Accept-Encoding", "identity") // or sizes and ranges would be those of an archive
	if from > 0 {
		request.Header.Set("Range", fmt.Sprintf("bytes=%d-", from))
	}
	r.authorize(request)
	client := http.Client{CheckRedirect: func(next *http.Request, via []*http.Request) error {
		switch {
		case !follow(next.Response):
			return http.ErrUseLastResponse
		case len(via) > maxRedirects:
			return errors.New("too many redirects")
		case r.endpoint.Scheme == "https" && next.URL.Scheme != "https":
			return errors.New("a redirect leaves https")
		}
		next.Header.Del("Referer")
		r.authorize(next)
		return nil
	}}
	response, err := client.Do(request)
	if failed := new(url.Error); errors.As(err, &failed) {
		// Its own message would show the whole address, which may be signed.
		err = fmt.Errorf("asking %s: %w", r.endpoint.Host, cmp.Or(context.Cause(ctx), failed.Err))
		if response == nil { // or else a redirect was refused
			err = transient{error: err}
		}
		return nil, err
	}
	return response, err
}

// authorize gives the token to the endpoint alone. Package http would pass it
// on to other ports and to subdomains.
func (r *repository) authorize(request *http.Request) {
	request.Header.Del("Authorization")
	if r.token != "" && request.URL.Scheme == r.endpoint.Scheme && strings.EqualFold(request.URL.Host, r.endpoint.Host) {
		request.Header.Set("Authorization", "Bearer "+r.token)
	}
}

// head asks about a file. With errNoFile, the result may still name the commit.
func (r *repository) head(revision, name string, attempts int) (file remoteFile, err error) {
	err = r.retry(attempts, func(ctx context.Context) (err error) {
		file, err = r.headOnce(ctx, revision, name)
		return err
	})
	return file, err
}

func (r *repository) headOnce(ctx context.Context, revision, name string) (remoteFile, error) {
	// The Hub describes a large file in the redirect to the host that stores it.
	var file remoteFile
	response, err := r.request(ctx, http.MethodHead, r.address(revision, name), 0, func(redirect *http.Response) bool {
		file.commit = cmp.Or(file.commit, redirect.Header.Get("X-Repo-Commit"))
		file.etag = cmp.Or(file.etag, redirect.Header.Get("X-Linked-Etag"))
		return file.etag == "" || redirect.Header.Get("X-Linked-Size") == ""
	})
	if err != nil {
		return remoteFile{}, err
	}
	response.Body.Close()
	header := response.Header
	file.name, file.commit = name, cmp.Or(file.commit, header.Get("X-Repo-Commit"))
	if code := header.Get("X-Error-Code"); response.StatusCode == http.StatusNotFound && (code == "" || code == "EntryNotFound") {
		return file, errNoFile
	} else if response.StatusCode >= http.StatusBadRequest {
		return remoteFile{}, r.refusal(response)
	}
	file.etag = strings.Trim(strings.TrimPrefix(cmp.Or(file.etag, header.Get("X-Linked-Etag"), header.Get("Etag")), "W/"), `"`)
	if file.size, err = strconv.ParseInt(cmp.Or(header.Get("X-Linked-Size"), header.Get("Content-Length")), 10, 64); err != nil || file.size < 0 {
		file.size = unknownSize
	}
	if file.etag == "" {
		return remoteFile{}, errors.New("the server gives no ETag, so it is not a Hugging Face Hub")
	}
	return file, nil
}

// refusal explains an answer that is not a file.
func (r *repository) refusal(response *http.Response) error {
	status := fmt.Sprintf("%q answers %d %s", response.Request.URL.Host, response.StatusCode, http.StatusText(response.StatusCode))
	advice := "check that HF_TOKEN is valid and gives access to it"
	if r.token == "" {
		advice = "set HF_TOKEN if you have access to it"
	}
	switch code := response.Header.Get("X-Error-Code"); {
	case isBusy(response.StatusCode):
		return transient{fmt.Errorf("%s: try again later", status), askedWait(response.Header)}
	case code == "RevisionNotFound":
		return fmt.Errorf("%s: the model has no revision %q", status, r.revision)
	case code == "GatedRepo":
		return fmt.Errorf("%s: the model is gated, so accept its terms on the Hub and %s: %w", status, advice, fs.ErrPermission)
	case code == "RepoNotFound" || response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%s: the model is private or does not exist; check its name, and %s", status, advice)
	}
	return errors.New(status)
}
