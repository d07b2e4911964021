package models

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/tokenizer"
)

// An Answer is a part of a text.
type Answer struct {
	Text       string
	Start, End int     // its bytes
	Score      float32 // the probability of its first token times that of its last
}

// AnswerOptions adjusts [Model.Answer]. The zero value is the usual case. Truncate has no effect.
type AnswerOptions struct {
	// Top is how many answers to return for a text: 0 means 1.
	Top int
	// MaxTokens is the length of the longest answer: 0 means 30.
	MaxTokens int
	// AllowNone lets the empty answer compete, for models that learnt to give none, as on SQuAD 2.
	AllowNone bool
	Options
}

// Models for SQuAD are trained on windows of so many tokens.
const answerWindow, answerOverlap = 384, 128

// Answer finds the parts of each text that answer a question, best first, and widened to whole words.
// A text may have any length: it is read in overlapping windows. One without tokens has no answer.
func (m *Model) Answer(question string, texts []string, opts AnswerOptions) ([][]Answer, error) {
	p := m.begin(Answering, opts.Options)
	if opts.Top < 0 || opts.MaxTokens < 0 {
		p.Check(fmt.Errorf("options Top and MaxTokens are %d and %d, but neither may be negative", opts.Top, opts.MaxTokens))
	}
	if !p.OK() {
		return finish[[][]Answer](p, nil)
	}
	limit := min(m.withinTokenizer(m.net.MaxTokens), answerWindow)
	if _, err := m.tokenize(Text(question), tokenizer.Options{MaxTokens: limit, Literal: opts.Literal}); err != nil {
		p.Check(fmt.Errorf("the question: %w", err))
	}
	long := m.prepareLong(p, len(texts), opts.Options, func(i int) (all tokenizer.Encoding, parts []view, err error) {
		alone, errAlone := m.tokenize(Text(texts[i]), tokenizer.Options{Bare: true, Literal: opts.Literal})
		all, err = m.tokenize(Pair(question, texts[i]), tokenizer.Options{Offsets: true, Literal: opts.Literal})
		if err = cmp.Or(errAlone, err); err == nil && len(alone.IDs) > 0 {
			parts, err = views(all, len(alone.IDs), limit, answerOverlap)
		}
		return all, parts, err
	})
	answers, none := make([][]Answer, len(texts)), slices.Repeat([]float32{1}, len(texts))
	for j, states := range m.net.States(p, long.batch) {
		mark, i, v := p.Mark(), long.inputs[j], long.views[j]
		probabilities := m.spanProbabilities(p, states, v)
		if !p.OK() {
			break
		}
		none[i] = min(none[i], probabilities.Row(0)[0]*probabilities.Row(1)[0])
		for first, start := range probabilities.Row(0)[1:] {
			for length, end := range probabilities.Row(1)[1+first:][:min(cmp.Or(opts.MaxTokens, 30), probabilities.Cols-1-first)] {
				if top := cmp.Or(opts.Top, 1); len(answers[i]) < top || start*end > answers[i][top-1].Score {
					span := trimmed(texts[i], wholeWords(long.encodings[i], v.first+first, v.first+first+length))
					answers[i] = ranked(answers[i], Answer{texts[i][span.Start:span.End], span.Start, span.End, start * end}, top)
				}
			}
		}
		p.Release(mark)
	}
	for i := 0; i < len(answers) && opts.AllowNone; i++ {
		answers[i] = ranked(answers[i], Answer{Score: none[i]}, cmp.Or(opts.Top, 1))
	}
	return finish(p, answers)
}

// spanProbabilities returns a row for the start and one for the end, over the first token, which stands for no answer, and those of the text.
func (m *Model) spanProbabilities(p *nn.Pass, states nn.Matrix, v view) nn.Matrix {
	rows := []int{0}
	for token := v.first; token < v.end; token++ {
		rows = append(rows, token-v.shift)
	}
	logits := p.Scratch(len(rows), 2)
	m.net.Heads[nn.Span].Logits(p, logits, p.Gather(states, rows))
	probabilities := p.Transposed(logits)
	p.Softmax(probabilities)
	return probabilities
}

func wholeWords(all tokenizer.Encoding, first, last int) tokenizer.Span {
	for first > 0 && all.Words[first-1] == all.Words[first] {
		first--
	}
	for last+1 < len(all.Words) && all.Words[last+1] == all.Words[last] {
		last++
	}
	return tokenizer.Span{Start: all.Offsets[first].Start, End: all.Offsets[last].End}
}

// ranked adds an answer to the best few. Of two with the same bytes, the better stays.
func ranked(best []Answer, a Answer, top int) []Answer {
	if same := slices.IndexFunc(best, func(b Answer) bool { return b.Start == a.Start && b.End == a.End }); same >= 0 {
		if best[same].Score >= a.Score {
			return best
		}
		best = slices.Delete(best, same, same+1)
	}
	place := len(best)
	for place > 0 && best[place-1].Score < a.Score {
		place--
	}
	best = slices.Insert(best, place, a)
	return best[:min(len(best), top)]
}
