package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/heed/heed/models"
	"github.com/heed/heed/models/grammar"
)

const schema = `{"type": "array", "items": {"type": "object", "required": ["name", "born", "age", "role", "tags", "notes"], "properties": {
	"name": {"type": "string", "maxLength": 60}, "born": {"type": "string", "format": "date"}, "age": {"type": "integer", "minimum": 0, "maximum": 130},
	"role": {"enum": ["buyer", "crew", "master"]}, "tags": {"type": "array", "items": {"type": "string"}, "maxItems": 5}, "notes": {"type": "string"}}}}`

const document = `[{"name": "The harbour master", "born": "1961-04-12", "age": 65, "role": "master", "tags": ["gulls", "bins"], "notes": "` + passage + `"}, ` +
	`{"name": "The oldest deckhand", "born": "1988-11-30", "age": 38, "role": "crew", "tags": [], "notes": "Mends nets in winter."}]`

// masks follows a document by its longest tokens, with a new grammar and then with the same one again.
func masks() error {
	words, err := models.LoadTokenizer(*name, models.LoadOptions{})
	if err != nil {
		return err
	}
	ids := map[string]int{}
	for id := range words.Size() {
		if !words.IsSpecial(id) {
			ids[words.Bytes(id)] = id
		}
	}
	began := time.Now()
	grammar.Literal("").Start(words)
	fmt.Printf("mask\tvocabulary\t%d\ttrie_ms\t%.1f", words.Size(), time.Since(began).Seconds()*1000)
	g, err := grammar.Schema([]byte(schema))
	if err != nil {
		return err
	}
	for _, pass := range []string{"first", "again"} {
		matcher, tokens, spent := g.Start(words), 0, time.Duration(0)
		for rest := document; rest != ""; tokens++ {
			n := min(len(rest), 32)
			for n > 0 && ids[rest[:n]] == 0 {
				n--
			}
			id, began := ids[rest[:n]], time.Now()
			mask, _, err := matcher.Allowed()
			if err != nil || n == 0 || mask[id/64]>>(id%64)&1 == 0 {
				return fmt.Errorf("no token is allowed at %.20q (%w)", rest, err)
			}
			matcher.Accept(id)
			spent, rest = spent+time.Since(began), strings.TrimPrefix(rest, rest[:n])
		}
		fmt.Printf("\t%s_ms_a_token\t%.4f", pass, spent.Seconds()*1000/float64(tokens))
	}
	fmt.Println()
	return nil
}
