package serve

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/heed/heed/models"
	"github.com/heed/heed/models/tokenizer"
)

const usualCompletion = 16 // tokens, as OpenAI has it

func (h *Handler) complete(w http.ResponseWriter, r *http.Request) error {
	s := settings{alternativesKey: "logprobs"}
	var prompt json.RawMessage
	targets := s.targets()
	targets["prompt"], targets[s.alternativesKey] = &prompt, &s.alternatives
	if err := decode(w, r, targets); err != nil {
		return err
	}
	s.logProbs, s.maxTokens = s.alternatives != nil, cmp.Or(s.maxTokens, new(usualCompletion))
	g, err := h.newGeneration(&s)
	if err != nil {
		return err
	}
	if g.prompts, err = readInputs("prompt", prompt, maxChoices/g.choices); err != nil {
		return err
	}
	format, err := h.grammarOf(&s)
	if err != nil {
		return err
	} else if format != nil {
		g.writing.Constraint = format
	}
	words, _ := g.model.Tokenizer()
	g.idPrefix, g.wholeName, g.chunkName = "cmpl-", "text_completion", "text_completion"
	g.newChoice = func() choice { return &completion{words: words} }
	return h.respond(w, r, g)
}

func (h *Handler) newGeneration(s *settings) (g generation, err error) {
	g.settings = s
	if g.model, err = h.find(s.model, models.Generation); err == nil {
		g.writing, g.choices, err = s.writing(g.model)
	}
	return g, err
}

type completion struct {
	words  *tokenizer.Tokenizer
	tokens []models.Token
	offset int // characters that have been taken
}

func (c *completion) add(token models.Token) { c.tokens = append(c.tokens, token) }

// finite is for JSON, which has no infinity.
func finite(logProb float32) float32 { return max(logProb, -9999) }

// spelling writes a token that is not whole characters as OpenAI does.
func spelling(bytes string) string {
	if utf8.ValidString(bytes) {
		return bytes
	}
	return "bytes:" + strings.ReplaceAll(fmt.Sprintf(" % x", bytes), " ", `\x`)
}

func (c *completion) take(bool) object {
	var text strings.Builder
	spellings, logProbs, offsets, tops := []string{}, []float32{}, []int{}, []object{}
	for _, token := range c.tokens {
		if text.WriteString(token.Text); token.LogProbs != nil && token.Ending != models.EndToken {
			own := spelling(c.words.Bytes(token.ID))
			top := object{own: finite(token.LogProbs.LogProb)}
			for _, other := range token.LogProbs.Top {
				top[spelling(c.words.Bytes(other.ID))] = finite(other.LogProb)
			}
			spellings, logProbs, offsets, tops = append(spellings, own), append(logProbs, finite(token.LogProbs.LogProb)), append(offsets, c.offset), append(tops, top)
		}
		c.offset += utf8.RuneCountInString(token.Text)
	}
	last := c.tokens[len(c.tokens)-1]
	taken := object{"text": text.String(), "finish_reason": finishReason(last.Ending), "logprobs": nil}
	if c.tokens = c.tokens[:0]; last.LogProbs != nil {
		taken["logprobs"] = object{"tokens": spellings, "token_logprobs": logProbs, "text_offset": offsets, "top_logprobs": tops}
	}
	return taken
}
