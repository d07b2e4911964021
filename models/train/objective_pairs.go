package train

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/heed/heed/internal/rows"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/train/data"
	"github.com/heed/heed/softmax"
	"github.com/heed/heed/tensor"
)

// pairs is sentence-transformers' MultipleNegativesRankingLoss: each anchor picks its positive out of all the
// positives and negatives of its batch. An example's Texts are its anchor, its positive and any negatives.
type pairs struct{ columns []data.Column }

// cosineScale turns cosines into logits.
const cosineScale = 20

var (
	positiveColumn = data.Column{Role: "positive", Names: strings.Fields("positive positives pos"), Nested: true}
	firstNames     = strings.Fields("anchor query question sentence1 sentencea text1 texta premise question1")
	secondNames    = slices.Concat(positiveColumn.Names, rows.Second.Names, strings.Fields("answer passage document doc context response"))
)

// twoTexts returns the columns of a query and its document, or of two sentences.
func twoTexts(t *data.Table, firstRole, secondRole string) []data.Column {
	first, second := data.Column{Role: firstRole, Names: firstNames}, data.Column{Role: secondRole, Names: secondNames}
	switch {
	case !t.Has(first):
		first.Names, second.Names = []string{"text"}, slices.Concat(positiveColumn.Names, rows.Second.Names)
	case !t.Has(second):
		second.Names = []string{secondRole, "text"}
	}
	return []data.Column{first, second}
}

func newPairs(t *data.Table) pairs {
	columns := twoTexts(t, "anchor", "positive")
	columns[1].Nested = true
	next := data.Column{Role: "negative", Names: strings.Fields("negative negatives neg hardnegative negative1")}
	for count := 1; count == 1 || t.Has(next); count++ {
		next.Optional, next.Nested = true, true
		columns = append(columns, next)
		role := fmt.Sprint("negative", count+1)
		next = data.Column{Role: role, Names: []string{role}}
	}
	return pairs{columns}
}

func (o pairs) Spec() Spec {
	return Spec{Name: Pairs, Columns: o.columns, Output: Vectors, UsualLength: 512, UsualHeldOut: usualHeldOut, byFirstCell: true}
}

func (pairs) Loss(p *Pass) { p.AddVectorLoss(contrastiveLoss) }

// listLike also matches a list of objects, and one as Python writes it into CSV.
var listLike = regexp.MustCompile(`(?s)^\s*\[\s*['"{].*['"}]\s*\]\s*$`)

// listed returns the texts of a cell that is a JSON list of them, and else the cell itself.
func listed(cell string) (texts []string, err error) {
	if json.Unmarshal([]byte(cell), &texts) != nil || texts == nil {
		if listLike.MatchString(cell) {
			return nil, fmt.Errorf(`%.40q must be one text or a JSON list of texts, such as ["a", "b"]`, cell)
		}
		texts = []string{cell}
	}
	return slices.DeleteFunc(texts, func(text string) bool { return strings.TrimSpace(text) == "" }), nil
}

func (pairs) Examples(r *Reader, lines []data.Row) (Corpus, error) {
	negatives := false
	c, err := r.EachRow(lines, func(cells []string) (examples []Example, err error) {
		anchor, err := r.ToEmbed(cells[0], "query")
		var documents [2][]TextIDs // the positives, and the negatives
		for i, cell := range cells[1:] {
			texts, unlisted := listed(cell)
			if unlisted != nil {
				return nil, unlisted
			}
			for _, text := range texts {
				document, unread := r.ToEmbed(text, "document", "passage", "corpus")
				documents[min(i, 1)], err = append(documents[min(i, 1)], document), cmp.Or(err, unread)
			}
		}
		for _, positive := range documents[0] {
			examples = append(examples, Example{Texts: append([]TextIDs{anchor, positive}, documents[1]...)})
		}
		if negatives = negatives || documents[1] != nil; examples == nil {
			return nil, errors.New("it has no positive")
		}
		return examples, err
	})
	if err == nil && r.Batch == 1 && !negatives {
		err = errors.New("it has no negatives, and a batch of one has no other positives to serve as such")
	}
	return c, err
}

// A contest is anchors and the documents that they choose from, as rows among all the examples' texts.
// A document that occurs several times takes part once.
type contest struct {
	anchors, documents []int
	right              []int   // for each anchor, the index of its positive among the documents
	alike              [][]int // and of all that are no negatives for it: itself, and its positives in any example
}

func newContest(examples []Example) (c contest, err error) {
	index, positives, keys, row := map[string]int{}, map[string][]int{}, []string{}, 0
	for _, e := range examples {
		if len(e.Texts) < 2 {
			return c, errors.New("an example needs an anchor and a positive in its Texts")
		}
		for i, text := range e.Texts {
			key := string(appendList(nil, text.IDs))
			if _, seen := index[key]; i > 0 && !seen {
				index[key], c.documents = len(c.documents), append(c.documents, row)
			}
			switch i {
			case 0:
				c.anchors, keys = append(c.anchors, row), append(keys, key)
			case 1:
				anchor := keys[len(keys)-1]
				c.right, positives[anchor] = append(c.right, index[key]), append(positives[anchor], index[key])
			}
			row++
		}
	}
	for key := range positives {
		if itself, ok := index[key]; ok {
			positives[key] = append(positives[key], itself)
		}
	}
	for _, key := range keys {
		c.alike = append(c.alike, positives[key])
	}
	return c, nil
}

// hide leaves only the positive and true negatives in an anchor's scores.
func (c contest) hide(anchor int, scores []float32) {
	for _, document := range c.alike[anchor] {
		if document != c.right[anchor] {
			scores[document] = float32(math.Inf(-1))
		}
	}
}

func matrix(rows, cols int) nn.Matrix { return tensor.RowMajor(make([]float32, rows*cols), rows, cols) }

func gathered(x nn.Matrix, rows []int) nn.Matrix {
	out := matrix(len(rows), x.Cols)
	for i, row := range rows {
		copy(out.Row(i), x.Row(row))
	}
	return out
}

func contrastiveLoss(examples []Example, vectors, gradient nn.Matrix, opts kernels.Options) (loss float64, err error) {
	c, err := newContest(examples)
	if err != nil {
		return 0, err
	}
	anchors, documents, logits := gathered(vectors, c.anchors), gathered(vectors, c.documents), matrix(len(c.anchors), len(c.documents))
	product := func(out, a, b nn.Matrix, transposeA, transposeB bool) error {
		return kernels.MatMul(out, a, b, kernels.MatMulOptions{TransposeA: transposeA, TransposeB: transposeB, Blend: kernels.AlphaBeta(cosineScale, 0), Threads: opts.Threads})
	}
	err = product(logits, anchors, documents, false, true)
	for i := range c.anchors {
		c.hide(i, logits.Row(i))
	}
	err = cmp.Or(err, softmax.LogRows(logits, logits, softmax.Options{Threads: opts.Threads}))
	for i, right := range c.right {
		loss -= float64(logits.Row(i)[right])
	}
	err = cmp.Or(err, kernels.Activate(logits, logits, kernels.Exp, opts)) // which, less the labels, is their gradient
	for i, right := range c.right {
		logits.Row(i)[right]--
	}
	ofAnchors, ofDocuments := matrix(anchors.Rows, vectors.Cols), matrix(documents.Rows, vectors.Cols)
	return loss, cmp.Or(err, product(ofAnchors, logits, documents, false, false), product(ofDocuments, logits, anchors, true, false),
		kernels.EmbedBackward(gradient, ofAnchors, c.anchors, opts), kernels.EmbedBackward(gradient, ofDocuments, c.documents, opts))
}

// judge has each anchor search the documents of all the examples.
func (pairs) judge(examples []Example, t *tally, opts kernels.Options) error {
	c, err := newContest(examples)
	vectors := tensor.RowMajor(t.outputs, len(t.outputs)/t.width, t.width)
	documents, band := gathered(vectors, c.documents), matrix(min(nn.HeadRows, len(c.anchors)), len(c.documents))
	for first := 0; first < len(c.anchors) && err == nil; first += band.Rows {
		anchors := gathered(vectors, c.anchors[first:min(first+band.Rows, len(c.anchors))])
		err = kernels.MatMul(band.SliceRows(0, anchors.Rows), anchors, documents, kernels.MatMulOptions{TransposeB: true, Threads: opts.Threads})
		for i := range anchors.Rows {
			scores, rank := band.Row(i), 0
			c.hide(first+i, scores)
			for _, score := range scores {
				if score >= scores[c.right[first+i]] { // a tie counts against it
					rank++
				}
			}
			if t.score.MRR += 1 / float64(rank); rank <= topTen {
				t.score.Recall++
			}
		}
	}
	t.score.MRR, t.score.Recall = t.score.MRR/float64(len(examples)), t.score.Recall/float64(len(examples))
	return err
}
