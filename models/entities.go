package models

// An Entity is a run of words with one label.
type Entity struct {
	Label      string  // without B-, I- or the like
	Score      float32 // the mean over its words
	Start, End int     // its bytes in the text
}

// places says what each prefix of a label makes of its word.
var places = map[string]struct{ begins, ends bool }{
	"B-": {begins: true}, "I-": {}, "E-": {ends: true}, "L-": {ends: true}, "S-": {true, true}, "U-": {true, true},
}

// Entities joins the tags of a text as transformers' pipeline does with the strategy "first": a word
// has the class of its first token, B- begins an entity, I- continues one, and O is none. Unlike the
// pipeline it also knows BIOES and BILOU: E- or L- ends an entity, and S- or U- is one of a single word.
func Entities(tags []Tag) []Entity {
	var entities []Entity
	words, open := 0, false // of the last entity, unless an O has come since; whether it may go on
	for i, tag := range tags {
		prefix := tag.Label[:min(len(tag.Label), 2)]
		place, known := places[prefix]
		if !known {
			prefix, place = "", places["I-"]
		}
		label := tag.Label[len(prefix):]
		last := len(entities) - 1
		switch {
		case i > 0 && tag.Word == tags[i-1].Word:
			if words > 0 {
				entities[last].End = tag.End
			}
			continue
		case label == "O":
			words = 0
		case open && !place.begins && label == entities[last].Label:
			words++
			entities[last].End = tag.End
			entities[last].Score += (tag.Score - entities[last].Score) / float32(words)
		default:
			entities, words = append(entities, Entity{label, tag.Score, tag.Start, tag.End}), 1
		}
		open = words > 0 && !place.ends
	}
	return entities
}
