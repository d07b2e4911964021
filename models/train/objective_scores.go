package train

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/train/data"
	"github.com/heed/heed/softmax"
)

var scoreColumn = data.Column{Role: "score", Names: strings.Fields("score similarity similarityscore relevance")}

func scoredColumns(t *data.Table) []data.Column {
	score := scoreColumn
	if !t.Has(score) {
		score.Names = []string{"label", "labels", "isduplicate"}
	}
	return append(twoTexts(t, "text", "pair"), score)
}

func parseScore(cell string) (float64, error) {
	cell = strings.TrimSpace(cell)
	if truth, known := map[string]float64{"false": 0, "true": 1}[strings.ToLower(cell)]; known {
		return truth, nil
	}
	score, err := strconv.ParseFloat(cell, 64)
	if err != nil || !(math.Abs(score) <= math.MaxFloat32) {
		return 0, fmt.Errorf("the score %.40q is no number", cell)
	}
	return score, nil
}

// scoreRange returns the least one that holds 0, 1 and all the rows' scores.
func scoreRange(lines []data.Row) (low, high float64, err error) {
	high = 1
	for _, l := range lines {
		score, err := parseScore(l.Cells[2])
		if err != nil {
			return 0, 0, l.Fault(err)
		}
		low, high = min(low, score), max(high, score)
	}
	return low, high, nil
}

// scored gives each row's example its score. If the data has one above 1 or below least, all are brought within 0 and 1.
func (r *Reader) scored(lines []data.Row, least float64, example func(first, second string) (Example, error)) (Corpus, error) {
	low, high, err := scoreRange(r.all)
	if err != nil {
		return Corpus{}, err
	}
	if low >= least && high == 1 {
		low = 0
	} else {
		r.note("the scores from %v to %v are scaled to lie from 0 to 1", low, high)
	}
	return r.EachRow(lines, func(cells []string) ([]Example, error) {
		e, err := example(cells[0], cells[1])
		score, _ := parseScore(cells[2]) // as above
		e.Score, e.query = float32((score-low)/(high-low)), cells[0]
		return []Example{e}, err
	})
}

// similarity is sentence-transformers' CosineSimilarityLoss: the squared error of the cosine of an example's two Texts.
type similarity struct{ columns []data.Column }

func (o similarity) Spec() Spec {
	return Spec{Name: Similarity, Columns: o.columns, Output: Vectors, UsualLength: 512, UsualHeldOut: usualHeldOut}
}

func (similarity) Examples(r *Reader, lines []data.Row) (Corpus, error) {
	return r.scored(lines, -1, func(first, second string) (Example, error) {
		a, err := r.ToEmbed(first)
		b, unread := r.ToEmbed(second)
		return Example{Texts: []TextIDs{a, b}}, cmp.Or(err, unread)
	})
}

func (similarity) Loss(p *Pass) {
	p.AddVectorLoss(func(examples []Example, vectors, gradient nn.Matrix, opts kernels.Options) (loss float64, err error) {
		for i, e := range examples {
			if len(e.Texts) != 2 {
				return 0, errors.New("an example needs two Texts")
			}
			a, b := vectors.Row(2*i), vectors.Row(2*i+1)
			cosine, unmeasured := kernels.Dot(a, b, opts)
			miss := cosine - e.Score
			loss += float64(miss * miss)
			err = cmp.Or(err, unmeasured, kernels.Axpy(gradient.Row(2*i), b, 2*miss, opts), kernels.Axpy(gradient.Row(2*i+1), a, 2*miss, opts))
		}
		return loss, err
	})
}

func (similarity) judge(examples []Example, t *tally, opts kernels.Options) (err error) {
	cosines := make([]float32, len(examples))
	for i := 0; i < len(cosines) && err == nil; i++ {
		both := t.outputs[2*i*t.width:][:2*t.width]
		cosines[i], err = kernels.Dot(both[:t.width], both[t.width:], opts)
	}
	t.score.Correlation = spearman(cosines, scoresOf(examples))
	return err
}

func scoresOf(examples []Example) (scores []float32) {
	for _, e := range examples {
		scores = append(scores, e.Score)
	}
	return scores
}

// reranking is sentence-transformers' BinaryCrossEntropyLoss on the one output of a CrossEncoder.
type reranking struct{ columns []data.Column }

func (o reranking) Spec() Spec {
	return Spec{Name: Rerank, Columns: o.columns, Output: Scores, UsualLength: 512, UsualHeldOut: usualHeldOut, byFirstCell: true}
}

func (reranking) Examples(r *Reader, lines []data.Row) (Corpus, error) {
	return r.scored(lines, 0, func(query, document string) (Example, error) {
		if r.IDs {
			first, err := r.tokens(query)
			second, unread := r.tokens(document)
			return Example{IDs: slices.Concat(first.IDs, second.IDs)}, cmp.Or(err, unread)
		}
		tokens, err := r.tokens(r.lower(r.model.recipe.Prompts[r.model.recipe.DefaultPrompt]+query), r.lower(document))
		return Example{IDs: tokens.IDs, Types: tokens.Types, special: tokens.Special}, err
	})
}

func (reranking) Loss(p *Pass) {
	p.AddOutputLoss(func(examples []Example, logits, gradient nn.Matrix, opts kernels.Options) (loss float64, err error) {
		logs := matrix(len(examples), 2) // the softmax of 0 and a logit is its sigmoid
		for i := range examples {
			logs.Row(i)[1] = logits.Data[i]
		}
		err = cmp.Or(softmax.LogRows(logs, logs, softmax.Options{Threads: opts.Threads}), kernels.Activate(gradient, logits, kernels.Sigmoid, opts))
		for i, e := range examples {
			loss -= float64((1-e.Score)*logs.Row(i)[0]) + float64(e.Score*logs.Row(i)[1])
			gradient.Data[i] -= e.Score
		}
		return loss, err
	})
}

func (reranking) judge(examples []Example, t *tally, _ kernels.Options) error {
	var queries []string
	for _, e := range examples {
		queries = append(queries, e.query)
	}
	t.score.Correlation, t.score.NDCG = spearman(t.outputs, scoresOf(examples)), meanNDCG(queries, t.outputs, scoresOf(examples))
	return nil
}
