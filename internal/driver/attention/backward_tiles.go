package attention

import (
	"unsafe"

	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

// A gradientTask is one task of a backward pass. It scores keys as the forward pass does. With P
// the weights, and each row's mean the product of its out and dout, it then finds
//
//	dS = P ⊙ (dout·Vᵀ − mean)      dQ = Scale·dS·K      dK = Scale·dSᵀ·Q      dV = Pᵀ·dout
//
// P and dS are 0 for a hidden key, but 0·NaN is NaN. So the last three products take copies of K, Q
// and dout with zeros for whatever is not finite. Where that was visible, P or dS is NaN already.
type gradientTask struct {
	tileTask
	back               *backward
	number, forerunner int // the latter is negative if there is none
	kvHead             int

	incoming, dq       [maxTiles][]float32 // of each tile: dout as [value dim][width], and dQ as [dim][width]
	logSumExp, mean    []float32           // of each row
	dk, dv             keySums
	finiteK            []float32 // [key of a block][padded dim], scaled
	dScores, capped    []float32 // [key of a block][width]
	ones               []float32 // for each lane
	list               []int     // room for offsets
	wishes             *wishList
	distanceGradients  distanceGradients
	biasGradientRows   []int
	biasGradientBuffer []float32
}

func (t *gradientTask) differentiate() {
	t.setUpGradients()
	t.pass(t.keys.first)
	for b := t.blockAt(t.keys.first); b.len() > 0; {
		next := t.blockAt(b.end)
		t.wish(&b, &next)
		touched := t.sumBlock(&b)
		if !t.waitUntil(b.end) {
			return
		}
		if touched {
			t.addSums(&t.dk, t.gradientOf(&t.back.grads.K, &b))
			t.addSums(&t.dv, t.gradientOf(&t.back.grads.V, &b))
		}
		t.pass(b.end)
		b = next
	}
	if t.back.sinkRows != nil {
		t.differentiateSinks()
	}
	if t.Q.Dim == 0 {
		return
	}
	if dq := &t.back.grads.Q; t.relative {
		t.storeRelative()
	} else {
		t.scatterAll(&t.dq, dq.Data, offsets(&t.task, dq))
	}
}

func (t *gradientTask) setUpGradients() {
	t.setUp()
	g, width, dim := &t.back.grads, t.table.TileWidth(), t.Q.Dim
	t.logSumExp, t.mean = t.max, t.sum // there is no online softmax to need them
	for i := range t.head {
		t.logSumExp[i] = t.LogSumExp[t.flatRow(i)]
	}
	outRows, incomingRows := offsets(&t.task, &t.Out), offsets(&t.task, &g.Out)
	for i := range t.tileCount {
		tile := &t.tiles[i]
		gather := func(lanes, data []float32, rows []int) {
			t.table.Gather(micro.TransposeArgs{
				Tile: &lanes[0], Data: unsafe.Pointer(&data[0]), Offsets: &rows[tile.row], Width: tile.width, Cols: t.valueDim, Scale: 1,
			})
		}
		t.incoming[i], t.dq[i] = tile.total, t.floats(padded(max(dim, t.valueDim))*tile.width)
		gather(t.incoming[i], g.Out.Data, incomingRows)
		gather(t.dq[i], t.Out.Data, outRows) // only until the means are known
		t.table.LaneDots(micro.TileProductArgs{
			Out: &t.mean[tile.row], Tile: &t.incoming[i][0], Data: &t.dq[i][0], Dim: t.valueDim, Width: tile.width,
		})
		clear(t.dq[i])
	}

	q, qRows := t.queries(t.ContentBias)
	t.dk = t.newSums(q, qRows, dim, t.Scale, t.block)
	t.dv = t.newSums(&g.Out.Data[0], incomingRows, t.valueDim, 1, t.block)
	t.finiteK, t.dScores = t.floats(t.block*padded(dim)), t.floats(t.block*width)
	t.ones, t.list = t.floats(width), parallel.Take[int](t.scratch, t.block+len(t.head))
	fill(t.ones, 1)
	t.wishes = &parallel.Take[wishList](t.scratch, 1)[0]
	if t.Softcap != 0 {
		t.capped = t.floats(t.block * width)
	}
	if g.Bias.Dim > 0 {
		t.biasGradientRows, t.biasGradientBuffer = offsets(&t.task, &g.Bias), t.floats(t.block*width)
	}
	if d := &t.byDistance; len(g.DistanceBias) > 0 {
		d.gradient, t.biasGradientBuffer = t.floats(len(d.padded)), t.floats(t.block*width)
		clear(d.gradient)
	}
	if t.relative && dim > 0 {
		t.setUpDistanceGradients()
	}
}

// gradientOf returns a block's rows of dK or dV.
func (t *gradientTask) gradientOf(v *tensor.View[float32], b *block) matrix {
	return headRows(v, t.seq.batch, t.kvHead, t.seq.firstKey+b.first)
}

// sumBlock takes all tiles through a block, and reports whether any of them saw a key.
func (t *gradientTask) sumBlock(b *block) (touched bool) {
	var k, v, finiteK matrix
	relative := t.relative && t.Q.Dim > 0
	for i := range t.tileCount {
		tile := &t.tiles[i]
		keys := t.shownTo(tile, b)
		if keys.len() == 0 {
			continue
		}
		if !touched {
			k, v = t.readable(b)
			finiteK, touched = t.finiteCopy(k, b.len(), t.finiteK), true
			t.dk.start(b.len())
			t.dv.start(b.len())
			if relative {
				t.startDistances(b)
			}
		}

		skipped := keys.first - b.first
		t.aheadK = t.wishes.current()
		t.score(t.scores, tile.queries, tile.width, k, skipped, keys.len())
		t.table.Scores(micro.TileProductArgs{
			Out: &t.dScores[0], Tile: &t.incoming[i][0], Data: v.row(skipped), Stride: v.stride,
			Keys: keys.len(), Dim: t.valueDim, Width: tile.width, Ahead: &t.wishes.current()[0],
		})
		t.differentiateScores(tile, keys)
		t.addProducts(&t.dv, tile, t.scores, skipped, keys.len())
		t.addProducts(&t.dk, tile, t.dScores, skipped, keys.len())
		t.addToQueries(t.dq[i], tile, t.dScores, finiteK, skipped, keys.len())
		if relative {
			t.addToDistances(i, keys)
		}
	}
	if touched && relative {
		t.finishDistances()
	}
	return touched
}

// differentiateScores turns a tile's products into weights, and the weights' gradients into the products'.
func (t *gradientTask) differentiateScores(tile *tile, keys keyRange) {
	count := keys.len() * tile.width
	t.limit(tile, keys)
	copy(t.capped, t.scores[:count])
	t.shift(tile, keys)

	args, reweigh := t.reweighArgs(tile, keys.len()), t.table.Reweigh
	if t.Dropout.Rate > 0 {
		args.Counters, args.Salts = t.streamsAt(tile, keys.first)
		args.Threshold, args.Scale, reweigh = t.Dropout.Threshold(), t.Dropout.Scale(), t.table.ReweighDropped
	}
	reweigh(args)
	if t.biasGradientRows != nil {
		t.addToBias(tile, keys)
	}
	if t.byDistance.gradient != nil {
		t.addToDistanceBias(tile, keys)
	}
	if t.Softcap != 0 {
		t.table.SoftcapSlope(micro.AdjustArgs{Scores: &t.dScores[0], Data: unsafe.Pointer(&t.capped[0]), Count: count, Cap: t.Softcap})
	}
}

func (t *gradientTask) reweighArgs(tile *tile, keys int) micro.ReweighArgs {
	return micro.ReweighArgs{
		Scores: &t.scores[0], Gradients: &t.dScores[0], LogSumExp: &t.logSumExp[tile.row], Mean: &t.mean[tile.row], Width: tile.width, Keys: keys,
	}
}

// realRows returns how many of a tile's lanes are no mere repeats of the last row.
func (t *gradientTask) realRows(tile *tile) int { return min(tile.width, t.perGroup-tile.row) }

// addToQueries adds to a tile's dq the product of its gradients with count rows of m, from row first on.
func (t *gradientTask) addToQueries(dq []float32, tile *tile, gradients []float32, m matrix, first, count int) {
	if m.dim > 0 {
		t.table.Values(micro.TileProductArgs{
			Out: &dq[0], Tile: &gradients[0], Data: m.row(first), Stride: m.stride,
			Keys: count, Dim: m.dim, Width: tile.width, Decay: &t.ones[0], Ahead: &t.wishes.current()[0],
		})
	}
}

func (t *gradientTask) addToBias(tile *tile, keys keyRange) {
	rows := t.biasGradientBuffer
	t.scatter(t.dScores, tile.width, keys.len(), rows, t.evenRows(tile.width, t.block))
	for lane, start := range t.biasGradientRows[tile.row:][:t.realRows(tile)] {
		sum := &t.back.grads.Bias.Data[start+t.seq.firstKey+keys.first]
		t.add(sum, &rows[lane*t.block], sum, keys.len())
	}
}

// differentiateSinks treats a sink as one more key, whose value is zero.
func (t *gradientTask) differentiateSinks() {
	for i := range t.tileCount {
		tile := &t.tiles[i]
		for lane, head := range t.head[tile.row:][:tile.width] {
			t.scores[lane], t.dScores[lane] = t.Sinks[head], 0
		}
		t.table.Reweigh(t.reweighArgs(tile, 1))
		for lane, part := range t.dScores[:t.realRows(tile)] {
			t.back.sinkRows[t.flatRow(tile.row+lane)] = part
		}
	}
}

// evenRows returns the offsets of rows that lie stride apart. They last until the next call.
func (t *gradientTask) evenRows(rows, stride int) []int {
	for i := range rows {
		t.list[i] = i * stride
	}
	return t.list
}

// finiteCopy copies rows of m to room, scaled, and with zeros for whatever is not finite.
func (t *gradientTask) finiteCopy(m matrix, rows int, room []float32) matrix {
	if m.dim == 0 {
		return m
	}
	t.table.FiniteRows(micro.PackedRowsArgs{
		Packed: &room[0], PackedStride: padded(m.dim), Data: m.row(0), Offsets: &t.evenRows(rows, m.stride)[0], Rows: rows, Cols: m.dim, Scale: t.Scale,
	})
	return matrix{unsafe.Pointer(&room[0]), micro.Float32, m.dim, padded(m.dim)}
}

// scatter writes each lane of a matrix that is [cols][width] to its row of data.
func (t *gradientTask) scatter(lanes []float32, width, cols int, data []float32, rows []int) {
	t.table.Scatter(micro.TransposeArgs{
		Tile: &lanes[0], Data: unsafe.Pointer(&data[0]), Offsets: &rows[0], Width: width, Cols: cols, Sum: &t.ones[0], Probe: &t.lanes[0],
	})
}

// scatterAll writes the tiles' gradients of their queries to the given rows of data.
func (t *gradientTask) scatterAll(dq *[maxTiles][]float32, data []float32, rows []int) {
	for i := range t.tileCount {
		t.scatter(dq[i], t.tiles[i].width, t.Q.Dim, data, rows[t.tiles[i].row:])
	}
}
