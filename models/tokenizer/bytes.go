package tokenizer

// Bytes returns what a token adds to a text that has begun, which may be part of a character.
// A special token gives its spelling, and an id without a token nothing.
func (t *Tokenizer) Bytes(id int) string {
	d := &t.Target().decoder
	text, ok := d.vocab.token(id)
	if !ok {
		return ""
	}
	return d.spell(id, text, false)
}
