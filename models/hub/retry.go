package hub

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"time"
)

const (
	// maxAttempts bounds the tries in a row that achieve nothing.
	maxAttempts = 6
	// maxWait is the longest that a server can have a request put off. The Hub counts requests over five minutes.
	maxWait = 10 * time.Minute
)

// firstPause doubles with each failure.
var firstPause = 250 * time.Millisecond

// A transient error is one after which another try may succeed.
type transient struct {
	error
	wait time.Duration // that the server asks for
}

func (t transient) Unwrap() error { return t.error }

func isBusy(status int) bool {
	return status >= http.StatusInternalServerError || status == http.StatusTooManyRequests || status == http.StatusRequestTimeout
}

// usedUp finds, in the Hub's RateLimit header, the seconds until there may be requests again.
var usedUp = regexp.MustCompile(`;\s*r\s*=\s*0\s*;\s*t\s*=\s*(\d+)`)

func askedWait(header http.Header) time.Duration {
	after := header.Get("Retry-After")
	if date, err := http.ParseTime(after); err == nil {
		return time.Until(date)
	}
	if limit := usedUp.FindStringSubmatch(header.Get("Ratelimit")); limit != nil {
		after = limit[1]
	}
	seconds, _ := strconv.ParseInt(after, 10, 32) // 0 if it is no number
	return time.Duration(seconds) * time.Second
}

// retry calls ask, with a time limit for each call, until it gives a final answer.
func (r *repository) retry(attempts int, ask func(context.Context) error) error {
	for failures := 1; ; failures++ {
		ctx, cancel := context.WithTimeoutCause(r.ctx, r.headTimeout, fmt.Errorf("no answer in %v (HF_HUB_ETAG_TIMEOUT)", r.headTimeout))
		err := ask(ctx)
		if cancel(); err == nil || failures == attempts {
			return err
		}
		if err := r.backOff(err, failures); err != nil {
			return err
		}
	}
}

// backOff waits for the next try after an error, or returns why there is to be none.
func (r *repository) backOff(err error, failures int) error {
	var t transient
	switch {
	case !errors.As(err, &t):
		return err
	case t.wait > maxWait:
		return fmt.Errorf("%w, in %v", err, t.wait.Round(time.Second))
	case t.wait > 0:
		r.progress(Progress{Wait: t.wait})
	}
	select {
	case <-r.ctx.Done():
		return r.ctx.Err()
	case <-time.After(max(t.wait, 0) + firstPause<<max(failures-1, 0)):
		return nil
	}
}
