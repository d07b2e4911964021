package tokenizer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// maxID is the highest id that a file may give to a token.
const maxID = 1<<24 - 1

// A Role is a job that a special token does. One token can have several.
type Role string

// The roles, with the tokens that have them in RoBERTa.
const (
	BOS     Role = "bos_token"  // <s> begins a text
	EOS     Role = "eos_token"  // </s> ends a text
	CLS     Role = "cls_token"  // <s> stands for the whole input of an encoder
	Sep     Role = "sep_token"  // </s> separates texts
	Pad     Role = "pad_token"  // <pad> fills the short rows of a batch
	Mask    Role = "mask_token" // <mask> hides a token to be predicted
	Unknown Role = "unk_token"  // <unk> stands for text outside the vocabulary
)

// Size returns the highest id plus one. A model's embedding table may be larger.
func (t *Tokenizer) Size() int { return t.vocab.size }

// ID returns the id of a token as the vocabulary spells it, such as "Ġworld".
func (t *Tokenizer) ID(token string) (id int, ok bool) { return t.vocab.id(token) }

// Token returns the vocabulary's spelling of id. For text to show to people,
// use [Tokenizer.Decode].
func (t *Tokenizer) Token(id int) (token string, ok bool) { return t.vocab.token(id) }

// SpecialID returns the id of the token that has the role, if there is one.
func (t *Tokenizer) SpecialID(role Role) (id int, ok bool) {
	id, ok = t.roles[role]
	return id, ok
}

// Roles returns the id of the token for each role, including those that only this tokenizer's files name.
func (t *Tokenizer) Roles() map[Role]int { return maps.Clone(t.roles) }

// IsSpecial reports whether id is among [Tokenizer.SpecialIDs].
func (t *Tokenizer) IsSpecial(id int) bool { return id == int(int32(id)) && t.vocab.special[int32(id)] }

// SpecialIDs returns the ids of all special tokens, with a role or without, in
// increasing order.
func (t *Tokenizer) SpecialIDs() []int {
	var ids []int
	for _, id := range slices.Sorted(maps.Keys(t.vocab.special)) {
		ids = append(ids, int(id))
	}
	return ids
}

// A vocabulary holds the pieces that the model produces, and the added tokens,
// which may be pieces too.
type vocabulary struct {
	pieces  *trie
	text    string  // all pieces, in the order of entries
	entries []entry // by increasing id; a gap between ids costs no memory
	longest int     // the most bytes in a piece

	added    map[int]*addedToken
	addedIDs map[string]int
	special  map[int32]bool
	size     int
}

type entry struct{ id, end int32 }

// newVocabulary reorders items, and keeps no reference to their texts.
func newVocabulary(items []item) (*vocabulary, error) {
	if len(items) == 0 {
		return nil, errors.New("the vocabulary is empty")
	}
	v := &vocabulary{
		entries: make([]entry, len(items)),
		added:   map[int]*addedToken{}, addedIDs: map[string]int{}, special: map[int32]bool{},
	}
	slices.SortFunc(items, func(a, b item) int { return cmp.Compare(a.id, b.id) })
	var text strings.Builder
	for i, it := range items {
		if i > 0 && it.id == items[i-1].id {
			return nil, fmt.Errorf("tokens %.40q and %.40q both have id %d", items[i-1].text, it.text, it.id)
		}
		text.WriteString(it.text)
		v.entries[i] = entry{id: it.id, end: int32(text.Len())}
		v.size, v.longest = int(it.id)+1, max(v.longest, len(it.text))
	}
	v.text, v.pieces = text.String(), newTrie(items)
	return v, nil
}

func checkID(token string, id int64) error {
	if id < 0 || id > maxID {
		return fmt.Errorf("token %.40q has id %d, outside 0 to %d", token, id, maxID)
	}
	return nil
}

func (v *vocabulary) id(token string) (int, bool) {
	if id, ok := v.addedIDs[token]; ok {
		return id, true
	}
	id := v.pieces.find(token)
	return int(max(id, 0)), id != noID
}

func (v *vocabulary) token(id int) (string, bool) {
	if added := v.added[id]; added != nil {
		return added.Content, true
	}
	i, ok := slices.BinarySearchFunc(v.entries, id, func(e entry, id int) int { return cmp.Compare(int(e.id), id) })
	switch {
	case !ok:
		return "", false
	case i == 0:
		return v.text[:v.entries[0].end], true
	}
	return v.text[v.entries[i-1].end:v.entries[i].end], true
}

// add records an added token. A later mention may change its flags only.
func (v *vocabulary) add(token addedToken) error {
	if n := len(token.Content); n == 0 || n > maxAddedLength {
		return fmt.Errorf("added token %d is %d bytes long, outside 1 to %d", token.ID, n, maxAddedLength)
	}
	if err := checkID(token.Content, int64(token.ID)); err != nil {
		return err
	}
	if other, ok := v.id(token.Content); ok && other != token.ID {
		return fmt.Errorf("token %.40q has two ids, %d and %d", token.Content, other, token.ID)
	}
	if other, ok := v.token(token.ID); ok && other != token.Content {
		return fmt.Errorf("tokens %.40q and %.40q both have id %d", other, token.Content, token.ID)
	}
	v.added[token.ID], v.addedIDs[token.Content], v.size = &token, token.ID, max(v.size, token.ID+1)
	if token.Special {
		v.special[int32(token.ID)] = true
	}
	return nil
}

// BoundaryIDs returns the tokens that begin and end a text that the model writes. A reply should stop at either, since
// some models end one text by beginning the next.
func (t *Tokenizer) BoundaryIDs() (ids []int) {
	for _, role := range []Role{BOS, EOS} {
		if id, ok := t.Target().SpecialID(role); ok {
			ids = append(ids, id)
		}
	}
	return ids
}
