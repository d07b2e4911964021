package data

import (
	"encoding/json"
	"errors"
	"regexp"
	"strings"

	"github.com/heed/heed/internal/rows"
)

// The columns of tagged words. Each cell is a JSON list, also if the data is CoNLL.
var (
	Words = Column{Role: "tokens", Names: []string{"tokens", "words"}, Nested: true}
	Tags  = Column{Role: "tags", Names: []string{"nertags", "tags", "ner", "labels"}, Nested: true}
)

var (
	entityTag = regexp.MustCompile(`^(O|[BIESLU]-\S+)$`)
	tagsName  = regexp.MustCompile(`(?i)^((ner|bio|iob)[-_]?)?(tags?|labels?|ner|entity)$`)
)

// isRemark reports whether a line of CoNLL holds no word.
func isRemark(fields []string) bool {
	return fields[0] == "-DOCSTART-" || fields[0] == "#" && len(fields) > 2 && !entityTag.MatchString(fields[len(fields)-1])
}

// looksLikeCoNLL reports whether nearly all lines end in an entity's tag, so that a few bad ones are named and not learned.
func looksLikeCoNLL(text string) bool {
	tagged, others := 0, 0
	for line := range strings.Lines(text[:min(len(text), 1<<16)]) {
		switch fields := strings.Fields(line); {
		case len(fields) == 0 || isRemark(fields):
		case len(fields) > 1 && entityTag.MatchString(fields[len(fields)-1]):
			tagged++
		default:
			others++
		}
	}
	return tagged > 1 && tagged >= 4*others
}

// readCoNLL takes a word from the start of each line and its tag from the end. Blank lines part the sentences.
func readCoNLL(text string) (sentences []rows.Row, err error) {
	var words, tags []string
	line, columns := rows.Row{}, 0
	for text := range strings.Lines(text + "\n\n") {
		line.Line++
		switch fields := strings.Fields(text); {
		case len(fields) == 0 && words != nil:
			first, _ := json.Marshal(words) // strings cannot fail
			second, _ := json.Marshal(tags)
			sentences = append(sentences, rows.Row{Line: line.Line - len(words), Cells: []string{string(first), string(second)}})
			words, tags = nil, nil
		case len(fields) == 0 || isRemark(fields):
		case columns == 0 && tagsName.MatchString(fields[len(fields)-1]): // a header
		case len(fields) < 2 || columns > 0 && len(fields) != columns:
			return nil, line.Fault(errors.New("in CoNLL each line has a word first and its tag last, and all have as many columns"))
		default:
			words, tags, columns = append(words, fields[0]), append(tags, fields[len(fields)-1]), len(fields)
		}
	}
	return sentences, nil
}
