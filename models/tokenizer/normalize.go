package tokenizer

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// spaceMark stands for a space in SentencePiece's vocabularies.
const spaceMark = "▁"

// eachCharacter returns the rewrite that applies f to one character at a time.
func eachCharacter(f func(rune) string) rewrite {
	table := &runeTable[*string]{compute: func(r rune) *string {
		if changed := f(r); changed != string(r) {
			return &changed
		}
		return nil
	}}
	return func(w *editor) {
		for at, r := range w.text {
			if changed := table.of(r); changed != nil {
				w.replace(at, at+utf8.RuneLen(r), *changed)
			}
		}
	}
}

func lowerCase(text string) string {
	// Only this letter's lower case is two characters, which package strings does not give.
	return strings.ToLower(strings.ReplaceAll(text, "İ", "i\u0307"))
}

func withoutMark(r rune) string {
	if unicode.IsMark(r) {
		return ""
	}
	return string(r)
}

// bertNormalizer is what BERT does to a character.
type bertNormalizer struct{ clean, spaceChinese, stripAccents, lowerCase bool }

func (b bertNormalizer) apply(r rune) string {
	if b.clean {
		isControl := wasIn(r, unicode.Cc, unicode.Cf, unicode.Co) && !strings.ContainsRune("\t\n\r", r)
		if isControl || r == utf8.RuneError {
			return ""
		} else if unicode.IsSpace(r) {
			return " "
		}
	}
	text := string(r)
	if b.stripAccents {
		text = strings.Map(func(r rune) rune {
			if wasIn(r, unicode.Mn) {
				return -1
			}
			return r
		}, norm.NFD.String(text))
	}
	if b.lowerCase {
		text = lowerCase(text)
	}
	if b.spaceChinese && unicode.Is(chinese, r) {
		return " " + text + " "
	}
	return text
}

// chinese holds the ideographs that BERT takes as a word each.
var chinese = &unicode.RangeTable{
	R16: []unicode.Range16{{Lo: 0x3400, Hi: 0x4DBF, Stride: 1}, {Lo: 0x4E00, Hi: 0x9FFF, Stride: 1}, {Lo: 0xF900, Hi: 0xFAFF, Stride: 1}},
	R32: []unicode.Range32{
		{Lo: 0x20000, Hi: 0x2A6DF, Stride: 1}, {Lo: 0x2A700, Hi: 0x2B81F, Stride: 1},
		{Lo: 0x2B920, Hi: 0x2CEAF, Stride: 1}, {Lo: 0x2F800, Hi: 0x2FA1F, Stride: 1},
	},
}

func normalForm(form norm.Form) rewrite {
	return func(w *editor) {
		for at := 0; at < len(w.text); {
			if at += form.QuickSpanString(w.text[at:]); at == len(w.text) {
				return
			}
			end := at + max(form.NextBoundaryInString(w.text[at:], true), charLength(w.text[at:]))
			normal := form.String(w.text[at:end])
			if normal == w.text[at:end] {
				at = end
				continue
			}
			// A character that only falls apart keeps all its parts as its own.
			for at < end {
				n := charLength(w.text[at:])
				after, ok := strings.CutPrefix(normal, form.String(w.text[at:at+n]))
				if !ok || at+n == end {
					break
				}
				w.replace(at, at+n, normal[:len(normal)-len(after)])
				at, normal = at+n, after
			}
			w.replaceEach(at, end, normal)
			at = end
		}
	}
}

func stripSpace(left, right bool) rewrite {
	return func(w *editor) {
		rest := w.text
		if left {
			rest = strings.TrimLeftFunc(rest, unicode.IsSpace)
			w.replaceEach(0, len(w.text)-len(rest), "")
		}
		if right {
			w.replaceEach(len(w.text)-len(rest)+len(strings.TrimRightFunc(rest, unicode.IsSpace)), len(w.text), "")
		}
	}
}

func prepend(prefix string) rewrite {
	return func(w *editor) { w.prepend(prefix) }
}

// replaceAll puts content in the place of each match's last character, and deletes the others.
func replaceAll(matches pattern, content string) rewrite {
	return func(w *editor) {
		matches(w.encoder, w.text, func(start, end int) bool {
			_, last := utf8.DecodeLastRuneInString(w.text[start:end])
			w.replaceEach(start, end-last, "")
			w.replace(end-last, end, content)
			return w.err == nil
		})
	}
}
