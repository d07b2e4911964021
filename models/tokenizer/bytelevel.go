package tokenizer

import (
	"strings"
	"unicode/utf8"
)

// A byte-level vocabulary spells each byte with one visible character.
var byteLetters, letterBytes = byteAlphabet()

func byteAlphabet() (*[256]string, map[rune]byte) {
	var letters [256]string
	bytes := make(map[rune]byte, len(letters))
	spare := rune(0x100)
	for b := range letters {
		letter := rune(b)
		if b <= ' ' || 0x7F <= b && b <= 0xA0 || b == 0xAD {
			letter = spare
			spare++
		}
		letters[b], bytes[letter] = string(letter), byte(b)
	}
	return &letters, bytes
}

func spellBytes(token string, _ bool) string {
	bytes := make([]byte, 0, len(token))
	for _, letter := range token {
		b, ok := letterBytes[letter]
		if !ok {
			return token // not made by merging, so it stands for itself
		}
		bytes = append(bytes, b)
	}
	return string(bytes)
}

// addByteLevel ends the pre-tokenizers with that of GPT-2. The model then reads
// bytes, which spares writing each word out in the letters that stand for them.
func (d *definition) addByteLevel(prefixSpace, cutWords bool) {
	d.model.byteLevel = true
	if prefixSpace {
		d.preTokenizers = append(d.preTokenizers, rewrite(func(w *editor) {
			if w.text[0] != ' ' {
				w.prepend(" ")
			}
		}).stage)
	}
	if cutWords {
		d.preTokenizers = append(d.preTokenizers, splitLikeGPT2)
	}
}

func splitLikeGPT2(e *encoder, p piece, rest pipeline) {
	for at := 0; at < len(p.text) && !e.done(); {
		n := wordLength(p.text[at:])
		rest.run(e, p.slice(at, at+n))
		at += n
	}
}

var contractions = []string{"'s", "'t", "'re", "'ve", "'m", "'ll", "'d"}

// wordLength returns how many bytes GPT-2's pattern takes from the start of
// text. No file spells that pattern, and this is many times as fast.
func wordLength(text string) int {
	if text[0] == '\'' {
		for _, c := range contractions {
			if strings.HasPrefix(text, c) {
				return len(c)
			}
		}
	}
	body := text
	if len(text) > 1 && text[0] == ' ' {
		body = text[1:]
	}
	n, c := runLength(body, letter|number|space)
	n += len(text) - len(body)
	if c == space && n < len(text) {
		// A run of white space leaves its last character to the next word.
		if _, last := utf8.DecodeLastRuneInString(text[:n]); last < n {
			return n - last
		}
	}
	return n
}
