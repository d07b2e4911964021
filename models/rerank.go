package models

import (
	"cmp"
	"slices"

	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/internal/recipe"
	"github.com/heed/heed/models/tokenizer"
	"github.com/heed/heed/tensor"
)

// A Rank is a document's place among those given, and how well it answers the query.
type Rank struct {
	Index int
	Score float32
}

// Rerank reads the query together with each document, and returns them best first; equal ones keep
// their order. The scores are those of sentence-transformers' CrossEncoder: the head's output through
// the function that the folder names, or else a sigmoid. Its default prompt goes before the query.
// Of a head with two outputs, the score is the probability of the second. A language model scores by
// its yes and no tokens, if its folder says so.
func (m *Model) Rerank(query string, documents []string, opts Options) ([]Rank, error) {
	p := m.begin(Ranking, opts)
	if p.OK() {
		p.Check(m.ranking.err)
	}
	if !p.OK() {
		return finish[[]Rank](p, nil)
	}
	r := cmp.Or(m.ranking.value, new(recipe.Pipeline))
	read := m.reader(p, r, r.Prompts[r.DefaultPrompt], m.recipeLimits(r, opts))
	batch := m.prepare(p, len(documents), opts, func(i int) (tokenizer.Encoding, error) {
		t, _, err := read(Pair(query, documents[i]))
		return t, err
	})
	var logits nn.Matrix
	activation, scores := m.classifier.rank, p.Scratch(len(documents), 1)
	if r.Verdict != nil {
		logits, activation = m.verdicts(p, batch, r.Verdict, opts.packer), r.Verdict.Activation
	} else {
		logits = m.classLogits(p, batch, opts.packer)
	}
	if logits.Cols == 2 && p.OK() { // the softmax of two is the sigmoid of their difference
		for i := range logits.Rows {
			logits.Data[i] = logits.Row(i)[1] - logits.Row(i)[0]
		}
		logits = tensor.RowMajor(logits.Data, logits.Rows, 1)
	}
	p.Copy(scores, logits)
	if p.Activate(scores, activation); !p.OK() {
		return finish[[]Rank](p, nil)
	}
	ranks := make([]Rank, scores.Rows)
	for i := range ranks {
		ranks[i] = Rank{i, scores.Data[i]}
	}
	// Logits still differ where a sigmoid has rounded to 1.
	slices.SortStableFunc(ranks, func(a, b Rank) int {
		return cmp.Or(cmp.Compare(b.Score, a.Score), cmp.Compare(logits.Data[b.Index], logits.Data[a.Index]))
	})
	return finish(p, ranks)
}

// verdicts returns, for each sequence, by how much the next token is likelier to be yes than no.
func (m *Model) verdicts(p *nn.Pass, batch []nn.Sequence, v *recipe.Verdict, packer *packer) nn.Matrix {
	head := m.net.Heads[nn.NextToken]
	if head == nil {
		p.Check(m.Can(Generation))
		return nn.Matrix{}
	}
	out, logits := p.Result(len(batch), 1), p.Scratch(1, head.Outputs())
	for i, states := range m.states(p, batch, packer) {
		if head.Logits(p, logits, states.SliceRows(states.Rows-1, states.Rows)); !p.OK() {
			break
		}
		if out.Data[i] = logits.Data[v.Yes]; v.No >= 0 {
			out.Data[i] -= logits.Data[v.No]
		}
	}
	return out
}
