package attention

import "github.com/heed/heed/internal/micro"

// distanceGradients is the memory for the gradients of Transformer-XL's terms. Once the gradients of
// a tile's scores are ordered by distance, the rows of Distances play the part of keys.
type distanceGradients struct {
	dq         [maxTiles][]float32 // through the distances alone
	sums       keySums
	reach      keyRange  // the rows of Distances between the task's queries and a block
	finite     matrix    // those rows, scaled
	room       []float32 // for them
	byKey      []float32 // [key][width], with width−1 rows of zeros on either side
	byDistance []float32 // [row of Distances][width]
	spare      []float32
}

func (t *gradientTask) setUpDistanceGradients() {
	d, dim, width := &t.distanceGradients, t.Q.Dim, t.table.TileWidth()
	for i := range t.tileCount {
		d.dq[i] = t.floats(padded(dim) * t.tiles[i].width)
		clear(d.dq[i])
	}
	reach := t.block + t.perGroup
	q, qRows := t.queries(t.PositionBias)
	d.sums, d.room = t.newSums(q, qRows, dim, t.Scale, reach), t.floats(reach*padded(dim))
	d.byKey, d.byDistance = t.floats((t.block+2*width)*width), t.floats((t.block+width)*width)
	d.spare = t.floats((t.block + 2*width) * t.table.Lanes)
}

func (t *gradientTask) startDistances(b *block) {
	d := &t.distanceGradients
	d.reach = keyRange{t.distanceRow(t.query[t.perGroup-1], b.first), t.distanceRow(t.query[0], b.end)}.within(keyRange{0, t.Distances.Tokens})
	d.finite = t.finiteCopy(t.distancesOf(t.group, d.reach.first), d.reach.len(), d.room)
	d.sums.start(d.reach.len())
}

// addToDistances is the reverse of addRelative, for tile i.
func (t *gradientTask) addToDistances(i int, keys keyRange) {
	d, tile := &t.distanceGradients, &t.tiles[i]
	width := tile.width
	margin, count := (width-1)*width, keys.len()*width
	clear(d.byKey[:margin])
	copy(d.byKey[margin:], t.dScores[:count])
	clear(d.byKey[margin+count:][:margin])
	clear(d.byDistance[:margin+count])
	all := keys.len() + width - 1
	t.table.Unskew(micro.SkewArgs{Scores: &d.byDistance[0], Relative: &d.byKey[0], Spare: &d.spare[0], Width: width, Keys: all})

	first := t.distanceRow(t.query[tile.row]+width-1, keys.first)
	rows := keyRange{first, first + all}.within(d.reach)
	gradients, skipped := d.byDistance[(rows.first-first)*width:], rows.first-d.reach.first
	t.addToQueries(d.dq[i], tile, gradients, d.finite, skipped, rows.len())
	if given(&t.back.grads.Distances) {
		t.addProducts(&d.sums, tile, gradients, skipped, rows.len())
	}
}

func (t *gradientTask) finishDistances() {
	if d, total := &t.distanceGradients, &t.back.grads.Distances; given(total) {
		t.addSums(&d.sums, headRows(total, 0, t.group, d.reach.first))
	}
}

// storeRelative writes dQ as the sum of its two parts. Each part's rows add up to its bias's gradient.
func (t *gradientTask) storeRelative() {
	g, dim := &t.back.grads, t.Q.Dim
	sum := t.floats(dim)
	part := func(dq *[maxTiles][]float32, bias []float32) []float32 {
		rows := t.floats(len(t.head) * dim)
		t.scatterAll(dq, rows, t.evenRows(len(t.head), dim))
		if len(bias) > 0 {
			clear(sum)
			for r := range t.perGroup {
				t.add(&sum[0], &rows[r*dim], &sum[0], dim)
			}
			t.add(&bias[t.group*dim], &sum[0], &bias[t.group*dim], dim)
		}
		return rows
	}
	content, position := part(&t.dq, g.ContentBias), part(&t.distanceGradients.dq, g.PositionBias)
	for r, start := range offsets(&t.task, &g.Q)[:t.perGroup] {
		t.add(&g.Q.Data[start], &content[r*dim], &position[r*dim], dim)
	}
}
