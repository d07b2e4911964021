package stress

import (
	"testing"

	"github.com/heed/heed/tensor"
)

func FuzzSlicing(f *testing.F) { fuzz(f, trySlicing) }

// trySlicing cuts a matrix down to a view. That must have an error, or else the matrix's own elements.
func trySlicing(t *trial) {
	cut := func(n int) (start, end int) {
		start = t.between(0, n/2)
		return start, t.between(start, n)
	}
	heads, dim := t.between(1, 4), t.between(0, 9)
	spare := t.between(0, 3)
	m := matrix[float32](t, t.between(0, 20), spare+heads*dim)
	firstRow, endRow := cut(m.Rows)
	firstHead, endHead := cut(heads)
	firstToken, endToken := cut(endRow - firstRow)
	var v tensor.View[float32]
	t.judge(func() error {
		v = m.SliceRows(firstRow, endRow).SliceCols(spare, t.int(m.Cols)).SplitHeads(heads).
			SliceBatch(t.int(0), t.int(1)).SliceHeads(firstHead, endHead).SliceTokens(firstToken, endToken)
		return v.Err()
	}, func() {
		if product(v.Heads, v.Tokens) > affordable {
			return
		}
		eachRow(v, func(row []float32, _, head, token int) {
			if &row[0] != &m.Row(firstRow + firstToken + token)[spare+(firstHead+head)*v.Dim] {
				t.Fatalf("head %d of token %d lies elsewhere than in the matrix", head, token)
			}
		})
	})
}
