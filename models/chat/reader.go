package chat

import (
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"slices"
	"strings"

	"github.com/heed/heed/models"
)

// A Reader takes one reply apart as it is written: into thoughts, the answer and calls.
type Reader struct {
	*Expectation
	stage    stage
	pending  string
	calls    strings.Builder // their text, which is read at the end
	trim     bool            // white space that comes next only follows a marker
	answered bool
}

type stage int

const (
	beginning stage = iota
	inThoughts
	inAnswer
	inCalls
)

// NewReader begins a reply, which must be written with [Expectation.Writing].
func (e *Expectation) NewReader() *Reader {
	switch {
	case e.begun:
		return &Reader{Expectation: e, stage: inThoughts, trim: true}
	case e.thinking.open == "":
		return &Reader{Expectation: e, stage: inAnswer}
	}
	return &Reader{Expectation: e}
}

// Add returns what a token adds to the assistant's message. What may begin a marker is held back.
// Calls come with the last token; one that is not well formed stays in the content.
func (r *Reader) Add(token models.Token) Message {
	added, last := Message{Role: "assistant"}, token.Ending != models.NotEnded
	r.pending += token.Text
	if r.stage == beginning {
		start := strings.TrimLeft(r.pending, blanks)
		if rest, ok := strings.CutPrefix(start, r.thinking.open); ok {
			r.stage, r.pending, r.trim = inThoughts, rest, true
		} else if last || !strings.HasPrefix(r.thinking.open, start) {
			r.stage = inAnswer
		}
	}
	if r.stage == inThoughts {
		var marker string
		if added.Reasoning, marker = r.upTo([]string{r.thinking.close}, last); marker != "" {
			r.stage, r.pending, r.trim = inAnswer, r.pending[len(marker):], true
		}
	}
	if r.stage == inAnswer {
		added.Content = r.answer(last)
	}
	if r.stage == inCalls {
		r.calls.WriteString(r.pending)
		if r.pending = ""; last {
			r.finish(&added)
		}
	}
	return added
}

// upTo takes the text before the first of the markers, which it leaves pending, or else all that cannot be part of one.
// White space before a marker is dropped.
func (r *Reader) upTo(markers []string, last bool) (text, marker string) {
	end := len(r.pending)
	for _, m := range markers {
		if at := strings.Index(r.pending, m); 0 <= at && at < end {
			end, marker = at, m
		}
	}
	for _, m := range markers {
		for at := max(len(r.pending)-len(m)+1, 0); at < end && !last; at++ {
			if strings.HasPrefix(m, r.pending[at:]) {
				end, marker = at, ""
			}
		}
	}
	if text = r.pending[:end]; marker != "" || !last && len(markers) > 0 {
		text = strings.TrimRight(text, blanks)
	}
	if marker == "" {
		end = len(text)
	}
	if r.pending = r.pending[end:]; r.trim {
		text = strings.TrimLeft(text, blanks)
		r.trim = text == ""
	}
	return text, marker
}

func (r *Reader) answer(last bool) (content string) {
	markers := r.form.dropped
	if len(r.Tools) > 0 {
		markers = slices.Concat(markers, r.form.opens)
	} else if r.form.opens == nil {
		markers = nil
	}
	for {
		if len(r.Tools) > 0 && r.form.opens == nil && !r.answered && strings.HasPrefix(strings.TrimLeft(r.pending, blanks), "{") {
			r.stage = inCalls
			return content
		}
		text, marker := r.upTo(markers, last)
		content, r.answered = content+text, r.answered || text != ""
		if !slices.Contains(r.form.dropped, marker) {
			if marker != "" {
				r.stage = inCalls
			}
			return content
		}
		r.pending = r.pending[len(marker):]
	}
}

func (r *Reader) finish(added *Message) {
	calls, rest := r.form.parse(r.calls.String(), r.Tools)
	if r.Single {
		calls = calls[:min(len(calls), 1)]
	}
	for i := range calls {
		digest := sha256.Sum256(fmt.Append(r.digest[:len(r.digest):len(r.digest)], i, r.calls.String()))
		calls[i].ID = base32.StdEncoding.EncodeToString(digest[:])[:9] // Mistral's templates take no other length
	}
	for _, marker := range r.form.dropped {
		rest = strings.ReplaceAll(rest, marker, "")
	}
	added.Content, added.ToolCalls = added.Content+rest, calls
}
