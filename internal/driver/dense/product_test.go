package dense

import (
	"math/rand/v2"
	"slices"
	"testing"
	"unsafe"

	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/tensor"
)

func TestTasksForManyCores(t *testing.T) {
	const cores = 64
	for _, shape := range [][3]int{{512, 3072, 768}, {512, 768, 3072}, {4096, 64, 4096}, {1, 4096, 4096}} {
		j := job{Product: Product{
			Table: &micro.AVX512, Rows: shape[0], Cols: shape[1], Depth: shape[2], A: Operand{colStep: 1}, Packed: new(Packed),
		}, panel: panelWidth}
		j.cut(cores)
		t.Logf("%v: %d tasks of %d × %d", shape, j.tasks(), j.taskRows, j.taskCols)
		if j.tasks() < cores {
			t.Errorf("%v leaves some of %d cores idle", shape, cores)
		}
	}
}

func TestCachesChangeNoBit(t *testing.T) {
	defer func(before int) { blockBytes = before }(blockBytes)
	const depth, cols = 320, 600
	source := rand.New(rand.NewPCG(1, 1))
	random := func(rows, cols int) tensor.Matrix[float32] {
		m := tensor.RowMajor(make([]float32, rows*cols), rows, cols)
		for i := range m.Data {
			m.Data[i] = source.Float32()
		}
		return m
	}
	w, packed := random(cols, depth), NewPacked(micro.Float32, cols, depth)
	packed.SetRows(isa.Active(), 0, cols, unsafe.Pointer(&w.Data[0]), w.Stride)
	b := random(depth, cols)
	for _, rows := range []int{9, 25} {
		a := random(depth, rows)
		for i, p := range []Product{{Packed: &packed}, {B: View(w, true)}, {B: View(b, false)}} {
			with := func(cache int) []float32 {
				out := random(rows, cols)
				blockBytes = blockBytesFor(cache)
				p.Table, p.Rows, p.Cols, p.Depth, p.Alpha, p.Out, p.A = isa.Active(), rows, cols, depth, 1, View(out, false), View(a, true)
				p.Run(1)
				return out.Data
			}
			for _, cache := range []int{1, 768 << 10, 1280 << 10, 16 << 20} {
				if !slices.Equal(with(cache), with(-1)) {
					t.Errorf("product %d of %d rows differs with a cache of %d bytes", i, rows, cache)
				}
			}
		}
	}
}
