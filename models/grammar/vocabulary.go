package grammar

import (
	"cmp"
	"runtime"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"
	"weak"

	"github.com/heed/heed/models/tokenizer"
)

// A plain token is up to plainLength whole characters that a JSON string holds as they are. Most tokens are,
// so within a string only the others need a walk.
const plainLength = 16

// A vocabulary is a tokenizer's tokens as bytes.
type vocabulary struct {
	bytes       []string
	longest     int
	plain       []uint64
	all, others []branch // tries
}

// A branch is a byte of a trie that is laid out depth first.
type branch struct {
	b     byte
	depth int32
	token int32 // that ends here, or -1
	end   int32 // the first branch that is not below this one
}

// specialBytes stands for a special token by a byte that no text has.
func specialBytes(id int) string {
	return string([]byte{0xFF, byte(id >> 16), byte(id >> 8), byte(id)})
}

var vocabularies sync.Map // of those tokenizers that are still in use

func vocabularyOf(t *tokenizer.Tokenizer) *vocabulary {
	key := weak.Make(t)
	build, known := vocabularies.LoadOrStore(key, sync.OnceValue(func() *vocabulary { return newVocabulary(key.Value()) }))
	if !known {
		runtime.AddCleanup(t, func(key weak.Pointer[tokenizer.Tokenizer]) { vocabularies.Delete(key) }, key)
	}
	defer runtime.KeepAlive(t)
	return build.(func() *vocabulary)()
}

func newVocabulary(t *tokenizer.Tokenizer) *vocabulary {
	v := &vocabulary{bytes: make([]string, t.Size()), plain: make([]uint64, t.Size()/64+1)}
	var ids []int
	for id := range v.bytes {
		text := t.Bytes(id)
		if t.IsSpecial(id) {
			text = specialBytes(id)
		} else if text == "" || strings.Contains(text, "\xFF") {
			continue
		}
		v.bytes[id], v.longest, ids = text, max(v.longest, len(text)), append(ids, id)
	}
	slices.SortFunc(ids, func(a, b int) int { return cmp.Compare(v.bytes[a], v.bytes[b]) })
	v.all = v.trie(ids)
	v.others = v.trie(slices.DeleteFunc(ids, func(id int) bool {
		text := v.bytes[id]
		plain := utf8.ValidString(text) && utf8.RuneCountInString(text) <= plainLength &&
			!strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == '"' || r == '\\' })
		if plain {
			v.plain[id/64] |= 1 << (id % 64)
		}
		return plain
	}))
	return v
}

// trie takes ids in the order of their bytes. Tokens with the same bytes each get a last branch of their own.
func (v *vocabulary) trie(ids []int) (trie []branch) {
	var path []int
	climb := func(depth int) {
		for _, i := range path[depth:] {
			trie[i].end = int32(len(trie))
		}
		path = path[:depth]
	}
	for _, id := range ids {
		text, depth := v.bytes[id], 0
		for depth < min(len(path), len(text)-1) && trie[path[depth]].b == text[depth] {
			depth++
		}
		for climb(depth); depth < len(text); depth++ {
			path, trie = append(path, len(trie)), append(trie, branch{b: text[depth], depth: int32(depth), token: -1})
		}
		trie[len(trie)-1].token = int32(id)
	}
	climb(0)
	return trie
}
