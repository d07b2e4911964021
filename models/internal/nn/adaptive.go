package nn

import (
	"math"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

// Adaptive is the adaptive embedding and softmax, an input and a head: runs of ids, the most frequent first.
// The first cluster's softmax, the head, also has an entry for each of the other clusters.
type Adaptive struct {
	Dim      int // of the hidden states
	Clusters []Cluster
	Tails    Linear // those entries, with the last cluster's first
}

// A Cluster is a run of ids.
type Cluster struct {
	First, End int // ids
	Embeddings *kernels.Weights
	Output     Linear
	// Each projection is [the model's width, the cluster's], or has no rows if it is not needed.
	EmbeddingProjection, OutputProjection Matrix
}

// Width returns the size of a hidden state.
func (v *Adaptive) Width() int { return v.Dim }

// Outputs implements [Head].
func (v *Adaptive) Outputs() int { return v.VocabSize() }

// VocabSize returns the number of ids.
func (v *Adaptive) VocabSize() int { return v.Clusters[len(v.Clusters)-1].End }

// entryOf returns the column of the head that stands for a cluster after the first.
func (v *Adaptive) entryOf(cluster int) int {
	return v.Clusters[0].End + len(v.Clusters) - 1 - cluster
}

// members returns which of ids lie in c, and their indices within it.
func (c *Cluster) members(ids []int) (rows, indices []int) {
	for row, id := range ids {
		if c.First <= id && id < c.End {
			rows, indices = append(rows, row), append(indices, id-c.First)
		}
	}
	return rows, indices
}

// project returns x times a projection or its transpose, or x itself if there is none.
func project(p *Pass, x, projection Matrix, transpose bool) Matrix {
	if projection.Rows == 0 {
		return x
	}
	return p.Multiply(x, projection, transpose)
}

// Vectors implements [Input].
func (v *Adaptive) Vectors(p *Pass, b *Batch) Matrix {
	x := p.Running(len(b.IDs), v.Dim)
	for _, c := range v.Clusters {
		mark := p.Mark()
		rows, indices := c.members(b.IDs)
		narrow := p.Scratch(len(rows), c.Embeddings.Cols())
		p.Embed(narrow, c.Embeddings, indices)
		p.Scatter(x, project(p, narrow, c.EmbeddingProjection, true), rows)
		p.Release(mark)
	}
	p.Scale(x, float32(math.Sqrt(float64(x.Cols))))
	p.Dropout(x, AtEmbeddings)
	return x
}

// head returns the log-probabilities of the first cluster's tokens, and of the other clusters.
func (v *Adaptive) head(p *Pass, x Matrix) Matrix {
	c := &v.Clusters[0]
	out, x := p.Scratch(x.Rows, c.End+len(v.Clusters)-1), project(p, x, c.OutputProjection, false)
	p.Linear(out.SliceCols(0, c.End), x, c.Output)
	if len(v.Clusters) > 1 {
		p.Linear(out.SliceCols(c.End, out.Cols), x, v.Tails)
	}
	p.LogSoftmax(out)
	return out
}

// within writes the log-probabilities of c's tokens, given that the token is one of them.
func (c *Cluster) within(p *Pass, out, x Matrix) {
	p.Linear(out, project(p, x, c.OutputProjection, false), c.Output)
	p.LogSoftmax(out)
}

// Logits writes the log-probability of every token after each row of x.
func (v *Adaptive) Logits(p *Pass, out, x Matrix) {
	defer p.Release(p.Mark())
	head := v.head(p, x)
	p.Copy(out.SliceCols(0, v.Clusters[0].End), head.SliceCols(0, v.Clusters[0].End))
	for i := 1; i < len(v.Clusters); i++ {
		c, mark := &v.Clusters[i], p.Mark()
		tail := out.SliceCols(c.First, c.End)
		c.within(p, tail, x)
		p.Add(tail, head.SliceCols(v.entryOf(i), v.entryOf(i)+1))
		p.Release(mark)
	}
	p.RequireFinite(out, "the output layer")
}

// Score implements [Head].
func (v *Adaptive) Score(p *Pass, scores []float32, x Matrix, ids []int) {
	v.score(p, scores, x, ids, 0)
	p.RequireFinite(tensor.RowMajor(scores[:len(ids)], 1, len(ids)), "the output layer")
}

// Loss implements [Head].
func (v *Adaptive) Loss(p *Pass, x Matrix, labels []int, weight float64, _ bool) (loss float64) {
	scores := make([]float32, len(labels))
	p.Dropout(x, AtEmbeddings)
	v.score(p, scores, x, labels, float32(weight))
	for _, score := range scores {
		loss -= float64(score)
	}
	return weight * loss
}

// score writes the log-probability of each id after its row of x. A row pays only for the head and
// for its own id's cluster, which is the point of the adaptive softmax.
// In training, the gradients are those of the scores' sum times minus the weight.
func (v *Adaptive) score(p *Pass, scores []float32, x Matrix, ids []int, weight float32) {
	for first := 0; first < len(ids) && p.OK(); first += HeadRows {
		end := min(first+HeadRows, len(ids))
		v.scoreBand(p, scores[first:end], x.SliceRows(first, end), ids[first:end], weight)
	}
}

func (v *Adaptive) scoreBand(p *Pass, scores []float32, x Matrix, ids []int, weight float32) {
	defer p.Release(p.Mark())
	pick := func(logs Matrix, row, col int) float32 {
		if p.Tape != nil {
			p.Gradient(logs).Row(row)[col] = -weight
		}
		return logs.Row(row)[col]
	}
	head := v.head(p, x)
	rows, indices := v.Clusters[0].members(ids)
	if !p.OK() {
		return
	}
	for j, row := range rows {
		scores[row] = pick(head, row, indices[j])
	}
	for i := 1; i < len(v.Clusters); i++ {
		c, mark := &v.Clusters[i], p.Mark()
		rows, indices := c.members(ids)
		tail := p.Scratch(len(rows), c.End-c.First)
		if c.within(p, tail, p.Gather(x, rows)); p.OK() {
			for j, row := range rows {
				scores[row] = pick(head, row, v.entryOf(i)) + pick(tail, j, indices[j])
			}
		}
		p.Release(mark)
	}
}
