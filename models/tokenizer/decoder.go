package tokenizer

import (
	"strconv"
	"strings"
)

// A decoder says how tokens become text.
type decoder struct {
	vocab     *vocabulary
	spellings []spelling // applied to each token in turn
	fused     bool       // further steps would see the whole text, not tokens
	byteLevel bool       // added tokens stand for themselves

	strip      string // a character that is dropped from the start of the text,
	stripCount int    // at most so often
	tidy       bool   // drop the space before punctuation and contractions
	marian     bool   // put a space after special tokens, and none at the text's ends
}

// A spelling rewrites a token, which may be the first of its text.
type spelling func(token string, first bool) string

// addDecoder applies a step of tokenizer.json to a decoder.
func (d *decoder) addDecoder(s step) error {
	var next spelling
	switch {
	case s.Type == "Fuse":
		d.fused = true
		return nil
	case s.Type == "Strip" && d.fused && d.strip == "" && s.Stop == 0:
		d.strip, d.stripCount = s.Content, s.Start
		return nil
	case s.Type == "Strip" || d.fused:
		return unsupported("%s in this place", s.Type)
	case s.Type == "ByteLevel":
		next, d.fused, d.byteLevel = spellBytes, true, true
	case s.Type == "ByteFallback":
		next = spellFallback
	case s.Type == "WordPiece":
		next = spellWordPiece(or(s.Prefix, "##"), or(s.Cleanup, true))
	case s.Type == "Metaspace":
		rule, err := s.prefixRule()
		if err != nil {
			return err
		}
		next = spellMetaspace(s.Replacement, rule)
	case s.Pattern.String == nil || *s.Pattern.String == "" || len(s.Content) > len(*s.Pattern.String):
		return unsupported("Replace of anything but a string by one that is no longer")
	default:
		next = spellReplacing(*s.Pattern.String, s.Content)
	}
	d.spellings = append(d.spellings, next)
	return nil
}

func byteLevelDecoder() decoder { return decoder{spellings: []spelling{spellBytes}, byteLevel: true} }

// fallbackDecoder is that of Llama 2 and Gemma.
func fallbackDecoder(stripsSpace bool) decoder {
	d := decoder{spellings: []spelling{spellReplacing(spaceMark, " "), spellFallback}}
	if stripsSpace {
		d.strip, d.stripCount = " ", 1
	}
	return d
}

func spellReplacing(from, to string) spelling {
	return func(token string, _ bool) string { return strings.ReplaceAll(token, from, to) }
}

func spellFallback(token string, _ bool) string {
	if len(token) == len("<0x00>") && strings.HasPrefix(token, "<0x") && token[5] == '>' {
		if b, err := strconv.ParseUint(token[3:5], 16, 8); err == nil {
			return string([]byte{byte(b)})
		}
	}
	return token
}

func spellMetaspace(mark string, rule prefixRule) spelling {
	return func(token string, first bool) string {
		if first && rule != prefixNever {
			return strings.ReplaceAll(token, mark, "")
		}
		return strings.ReplaceAll(token, mark, " ")
	}
}

// spellSpaced serves a tokenizer without a decoder.
func spellSpaced(token string, first bool) string {
	if first {
		return token
	}
	return " " + token
}

// untidy lists, in the order of their turns, the texts that tidying rids of their spaces.
var untidy = [...]string{" .", " ?", " !", " ,", " ' ", " n't", " 'm", " 's", " 've", " 're"}

func tidy(text, part string) string { return strings.ReplaceAll(text, part, strings.TrimSpace(part)) }

func spellWordPiece(prefix string, cleanUp bool) spelling {
	return func(token string, first bool) string {
		if rest, continues := strings.CutPrefix(token, prefix); continues && !first {
			token = rest
		} else {
			token = spellSpaced(token, first)
		}
		for i := 0; cleanUp && i < len(untidy); i++ {
			token = tidy(token, untidy[i])
		}
		return token
	}
}
