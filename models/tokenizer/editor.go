package tokenizer

import (
	"encoding/binary"
	"errors"
	"math"
	"slices"
	"strings"
)

// maxGrowth bounds how many times longer a text may become. Unicode's longest
// expansion is 11 times, but a file could chain replacements without end.
const maxGrowth = 32

var errGrowth = errors.New("the tokenizer's normalizer makes the text over 32 times as long")

// A rewrite changes a text through an editor, from left to right.
type rewrite func(w *editor)

func (r rewrite) stage(e *encoder, p piece, rest pipeline) {
	w := editor{encoder: e, text: p.text}
	r(&w)
	before := e.count()
	rest.run(e, piece{text: w.result(), first: p.first && !w.lostStart})
	if e.offsets {
		w.mapBack(e.since(before), p.at)
	}
}

// An editor rewrites a text and, if offsets are wanted, logs how.
type editor struct {
	*encoder
	text      string
	out       strings.Builder
	read      int  // out stands for text[:read]
	lostStart bool // the first character was deleted

	// The log takes some four bytes for each run of equal edits, where a table
	// of offsets would take sixteen for each byte of the text.
	log    []byte
	last   edit // not yet in the log
	times  int  // how often in a row it was made
	logged int  // the log and last cover text[:logged]
}

// An edit keeps some bytes, and then turns some into others.
type edit struct{ kept, from, to int }

// replace turns the one character text[start:end] into any text, or deletes
// any number of characters.
func (w *editor) replace(start, end int, with string) {
	if w.read == 0 {
		w.out.Grow(len(w.text) + len(with))
		w.lostStart = start == 0 && end > 0 && with == ""
	}
	if (w.out.Len()+len(with))/maxGrowth > w.size+maxAddedLength {
		w.err = errGrowth
		return
	}
	w.out.Grow(start - w.read + len(with)) // doubles, where writing would leave more garbage
	w.out.WriteString(w.text[w.read:start])
	w.out.WriteString(with)
	w.read = end
	if !w.offsets || len(with) == end-start && len(with) == charLength(with) {
		return
	}
	if next := (edit{kept: start - w.logged, from: end - start, to: len(with)}); next != w.last {
		w.flush()
		w.last, w.times = next, 0
	}
	w.times++
	w.logged = end
}

// replaceEach turns several characters into others, pairing them off from the
// left. The last takes any surplus.
func (w *editor) replaceEach(start, end int, with string) {
	for start < end && with != "" {
		from, to := charLength(w.text[start:]), charLength(with)
		if start+from == end {
			to = len(with)
		}
		w.replace(start, start+from, with[:to])
		start, with = start+from, with[to:]
	}
	if start < end {
		w.replace(start, end, "")
	}
}

// prepend puts a prefix before the text, as part of its first character.
func (w *editor) prepend(prefix string) {
	n := charLength(w.text)
	w.replace(0, n, prefix+w.text[:n])
}

func (w *editor) result() string {
	if w.read == 0 && w.out.Len() == 0 {
		return w.text
	}
	w.out.WriteString(w.text[w.read:])
	return w.out.String()
}

func (w *editor) flush() {
	if len(w.log)+4*binary.MaxVarintLen64 > cap(w.log) {
		w.log = slices.Grow(w.log, cap(w.log)+4*binary.MaxVarintLen64) // append would leave more garbage
	}
	for _, n := range [...]int{w.last.kept, w.last.from, w.last.to, w.times} {
		w.log = binary.AppendUvarint(w.log, uint64(n))
	}
}

// mapBack turns the tokens' spans in the result into spans in the text, which
// begins at offset at.
func (w *editor) mapBack(tokens []place, at int) {
	w.flush()
	starts := cursor{log: w.log, in: at}
	ends := starts
	for i := range tokens {
		t := &tokens[i]
		t.Start = starts.source(t.Start).Start
		t.End = max(t.Start, ends.source(t.End-1).End)
	}
}

// A cursor walks forward through a log.
type cursor struct {
	log []byte
	edit
	times   int // that the edit has yet to be passed
	in, out int // where the edit begins in the text and in the result
}

// source returns the bytes from which a byte of the result came.
func (c *cursor) source(at int) Span {
	for at-c.out >= c.kept+c.to {
		c.in, c.out = c.in+c.kept+c.from, c.out+c.kept+c.to
		if c.times--; c.times > 0 {
			continue
		} else if len(c.log) == 0 {
			c.edit = edit{kept: math.MaxInt}
		} else {
			c.edit, c.times = edit{kept: c.next(), from: c.next(), to: c.next()}, c.next()
		}
	}
	if n := at - c.out; n < c.kept {
		return Span{c.in + n, c.in + n + 1}
	}
	return Span{c.in + c.kept, c.in + c.kept + c.from}
}

func (c *cursor) next() int {
	n, size := binary.Uvarint(c.log)
	c.log = c.log[size:]
	return int(n)
}
