package tokenizer

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2"
)

// A pattern yields its matches in a text from left to right, until told to stop.
type pattern func(e *encoder, text string, yield func(start, end int) bool)

func literally(sought string) pattern {
	return func(_ *encoder, text string, yield func(start, end int) bool) {
		for at := 0; sought != ""; at += len(sought) {
			skipped := strings.Index(text[at:], sought)
			if at += skipped; skipped < 0 || !yield(at, at+len(sought)) {
				return
			}
		}
	}
}

// each matches one character of the class at a time.
func (c class) each(_ *encoder, text string, yield func(start, end int) bool) {
	for at, r := range text {
		if c.has(r) && !yield(at, at+utf8.RuneLen(r)) {
			return
		}
	}
}

// Tokenizers' patterns look ahead, which takes an engine that backtracks, and so
// a limit. Real patterns need under a hundredth of the time that is allowed.
const (
	patternTime        = 2 * time.Second
	patternTimePerByte = 20 * time.Microsecond
)

// foreignSyntax means something in Oniguruma, for which the patterns were
// written, that regexp2 would silently read as something else.
var foreignSyntax = []string{"&&", "[:", "[[", "[^[", `\h`, `\H`, `\R`, `\X`, `\K`, "(?m"}

func regularExpression(source string) (pattern, error) {
	unescaped := strings.NewReplacer(`\\`, "", `\[`, "").Replace(source)
	for _, syntax := range foreignSyntax {
		if strings.Contains(unescaped, syntax) {
			return nil, unsupported("%q in the pattern %.80q", syntax, source)
		}
	}
	re, err := regexp2.Compile(source, regexp2.Multiline)
	if err != nil {
		return nil, fmt.Errorf("%w: %.200q", unsupported("the pattern %.80q", source), err.Error())
	}
	re.MatchTimeout = patternTime
	return func(e *encoder, text string, yield func(start, end int) bool) {
		if e.deadline.IsZero() {
			e.deadline = time.Now().Add(patternTime + time.Duration(e.size)*patternTimePerByte)
		}
		re := re
		if extra := time.Duration(len(text)) * patternTimePerByte; extra > patternTime {
			// One match may have to cross all of a long text, and the timeout belongs to the expression.
			re = regexp2.MustCompile(source, regexp2.Multiline)
			re.MatchTimeout = extra
		}
		runes := []rune(text)
		index, offset := 0, 0
		offsetOf := func(to int) int {
			for ; index < to; index++ {
				offset += utf8.RuneLen(runes[index])
			}
			return offset
		}
		match, err := re.FindRunesMatch(runes)
		for ; err == nil && time.Until(e.deadline) > 0; match, err = re.FindNextMatch(match) {
			if match == nil || !yield(offsetOf(match.Index), offsetOf(match.Index+match.Length)) {
				return
			}
		}
		e.err = fmt.Errorf("the tokenizer's pattern %.80q takes too long on this text", source)
	}, nil
}

// mustCompile is for the patterns in this package.
func mustCompile(source string) pattern {
	p, err := regularExpression(source)
	if err != nil {
		panic(err)
	}
	return p
}
