package xl

import (
	"math"
	"slices"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/tensor"
)

// A vocabulary is the adaptive embedding and softmax: runs of ids, the most frequent first.
// The first cluster's softmax, the head, also has an entry for each of the other clusters.
type vocabulary struct {
	clusters []cluster
	tails    nn.Linear // those entries, with the last cluster's first
}

type cluster struct {
	first, end int // ids
	embeddings *kernels.Weights
	output     nn.Linear
	// Each projection is [the model's width, the cluster's], or has no rows if it is not needed.
	embeddingProjection, outputProjection nn.Matrix
}

func (v *vocabulary) size() int { return v.clusters[len(v.clusters)-1].end }

// entryOf returns the column of the head that stands for a cluster after the first.
func (v *vocabulary) entryOf(cluster int) int {
	return v.clusters[0].end + len(v.clusters) - 1 - cluster
}

// members returns which of ids lie in c, and their indices within it.
func (c *cluster) members(ids []int) (rows, indices []int) {
	for row, id := range ids {
		if c.first <= id && id < c.end {
			rows, indices = append(rows, row), append(indices, id-c.first)
		}
	}
	return rows, indices
}

// project returns x times a projection or its transpose, or x itself if there is none.
func project(p *nn.Pass, x, projection nn.Matrix, transpose bool) nn.Matrix {
	if projection.Rows == 0 {
		return x
	}
	return p.Multiply(x, projection, transpose)
}

func (v *vocabulary) embed(p *nn.Pass, x nn.Matrix, ids []int) {
	for _, c := range v.clusters {
		mark := p.Mark()
		rows, indices := c.members(ids)
		narrow := p.Scratch(len(rows), c.embeddings.Cols())
		p.Embed(narrow, c.embeddings, indices)
		p.Scatter(x, project(p, narrow, c.embeddingProjection, true), rows)
		p.Release(mark)
	}
	p.Scale(x, float32(math.Sqrt(float64(x.Cols))))
}

// head returns the log-probabilities of the first cluster's tokens, and of the other clusters.
func (v *vocabulary) head(p *nn.Pass, x nn.Matrix) nn.Matrix {
	c := &v.clusters[0]
	out, x := p.Scratch(x.Rows, c.end+len(v.clusters)-1), project(p, x, c.outputProjection, false)
	p.Linear(out.SliceCols(0, c.end), x, c.output)
	if len(v.clusters) > 1 {
		p.Linear(out.SliceCols(c.end, out.Cols), x, v.tails)
	}
	p.LogSoftmax(out)
	return out
}

// within writes the log-probabilities of c's tokens, given that the token is one of them.
func (c *cluster) within(p *nn.Pass, out, x nn.Matrix) {
	p.Linear(out, project(p, x, c.outputProjection, false), c.output)
	p.LogSoftmax(out)
}

// logProbs writes the log-probability of every token after each row of x.
func (v *vocabulary) logProbs(p *nn.Pass, out, x nn.Matrix) {
	head := v.head(p, x)
	p.Copy(out.SliceCols(0, v.clusters[0].end), head.SliceCols(0, v.clusters[0].end))
	for i := 1; i < len(v.clusters); i++ {
		c, mark := &v.clusters[i], p.Mark()
		tail := out.SliceCols(c.first, c.end)
		ones := tensor.RowMajor(slices.Repeat([]float32{1}, c.end-c.first), 1, c.end-c.first)
		c.within(p, tail, x)
		if p.OK() { // the product with a row of ones adds each row's entry to all its columns
			entry := head.SliceCols(v.entryOf(i), v.entryOf(i)+1)
			p.Check(kernels.MatMul(tail, entry, ones, kernels.MatMulOptions{Blend: kernels.AlphaBeta(1, 1), Threads: p.Threads}))
		}
		p.Release(mark)
	}
}

// score writes the log-probability of each id after its row of x. A row pays only for the head and
// for its own id's cluster, which is the point of the adaptive softmax.
// In training, the gradients are those of the scores' sum times minus the weight.
func (v *vocabulary) score(p *nn.Pass, scores []float32, x nn.Matrix, ids []int, weight float32) {
	for first := 0; first < len(ids) && p.OK(); first += nn.HeadRows {
		end := min(first+nn.HeadRows, len(ids))
		v.scoreBand(p, scores[first:end], x.SliceRows(first, end), ids[first:end], weight)
	}
}

func (v *vocabulary) scoreBand(p *nn.Pass, scores []float32, x nn.Matrix, ids []int, weight float32) {
	defer p.Release(p.Mark())
	pick := func(logs nn.Matrix, row, col int) float32 {
		if p.Tape != nil {
			p.Gradient(logs).Row(row)[col] = -weight
		}
		return logs.Row(row)[col]
	}
	head := v.head(p, x)
	rows, indices := v.clusters[0].members(ids)
	if !p.OK() {
		return
	}
	for j, row := range rows {
		scores[row] = pick(head, row, indices[j])
	}
	for i := 1; i < len(v.clusters); i++ {
		c, mark := &v.clusters[i], p.Mark()
		rows, indices := c.members(ids)
		tail := p.Scratch(len(rows), c.end-c.first)
		if c.within(p, tail, p.Gather(x, rows)); p.OK() {
			for j, row := range rows {
				scores[row] = pick(head, row, v.entryOf(i)) + pick(tail, j, indices[j])
			}
		}
		p.Release(mark)
	}
}
