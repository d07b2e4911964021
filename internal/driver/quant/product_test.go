package quant

import (
	"testing"

	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/tensor"
)

// Assembly cannot be preempted, so no shape may make one call long.
func TestKernelCallsStayShort(t *testing.T) {
	for _, shape := range [][2]int{{1, 1 << 17}, {64, 1 << 13}, {1000, 256}} {
		rows, depth := shape[0], shape[1]
		table, w := *isa.Active(), NewPacked(micro.Q4_K, micro.StripWidth, depth)
		var longest, total int
		table.RoundBlocks[w.Format] = func(a micro.RoundArgs) { longest = max(longest, a.Rows*a.Spans) }
		count := func(blocks int) { longest, total = max(longest, blocks/micro.StripPanels), total+blocks }
		table.MultiplyPacked[w.Format] = func(a micro.BlockArgs) { count(a.Rows * a.Blocks) }
		table.MultiplyUnpacked[w.Format] = func(a micro.BlockArgs) { count(a.Rows * a.Blocks * micro.StripPanels) }
		x, out := tensor.RowMajor(make([]float32, rows*depth), rows, depth), tensor.RowMajor(make([]float32, rows*w.Rows), rows, w.Rows)
		(&Product{Table: &table, Out: out, X: x, W: w}).Run(1)
		if want := rows * depth / blockSize * micro.StripPanels; total != want || longest > 3072 {
			t.Errorf("%d × %d: the calls cover %d of %d blocks, and the longest %d", rows, depth, total, want, longest)
		}
	}
}
