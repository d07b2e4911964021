package stress

import (
	"reflect"
	"sync/atomic"
	"testing"
	"time"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/pool"
	"github.com/heed/heed/rope"
	"github.com/heed/heed/softmax"
	"github.com/heed/heed/tensor"
)

func zeroView(heads, tokens, dim int) tensor.View[float32] {
	return tensor.HeadMajor(make([]float32, heads*tokens*dim), 1, heads, tokens, dim)
}

// A largeCall is a call, the microkernel that does its work, and the arguments whose product is that work.
type largeCall struct {
	name, kernel string
	sizes        []string
	most         int64 // about 100 µs of it
	call         func(threads int) error
}

func largeCalls(t *testing.T) []largeCall {
	attend := func(queries, dim int) func(int) error {
		out, q, kv := zeroView(2, queries, dim), zeroView(2, queries, dim), zeroView(2, 128, dim)
		return func(threads int) error {
			return kernels.Attention(out, q, kv, kv, kernels.AttentionOptions{Threads: threads})
		}
	}
	const n = 1 << 19
	data := make([]float32, 2*n)
	x, out := tensor.RowMajor(data[:n], 2, n/2), tensor.RowMajor(data[n:], 2, n/2)
	tall, tallOut := tensor.RowMajor(x.Data, n/64, 64), tensor.RowMajor(out.Data, n/64, 64)
	table, err := rope.New(rope.Config{Dim: 64})
	testkit.Must(t, err)
	multiply := func(rows int) func(int) error {
		a, b := tensor.RowMajor(x.Data, rows, 1024), tensor.RowMajor(x.Data, 1024, 512)
		return func(threads int) error {
			return kernels.MatMul(tensor.RowMajor(out.Data, rows, 512), a, b, kernels.MatMulOptions{Threads: threads})
		}
	}
	keys, cells, terms := []string{"Keys", "Dim"}, []string{"Rows", "Cols"}, []string{"Rows", "Cols", "Depth"}
	return []largeCall{
		{"many queries", "Scores", keys, 1 << 16, attend(16, 2048)},
		{"one query", "Dots", keys, 1 << 16, attend(1, 2048)},
		{"one query's values", "Mix", keys, 1 << 16, attend(1, 2048)},
		{"MatMul", "MultiplyPanels", terms, 1 << 20, multiply(32)},
		{"MatMul of few rows", "CombineRows", terms, 1 << 20, multiply(16)},
		{"softmax", "RowExp", cells, 1 << 16, func(threads int) error { return softmax.Rows(out, x, softmax.Options{Threads: threads}) }},
		{"RMSNorm", "Normalize", cells, 1 << 16, func(threads int) error {
			return kernels.RMSNorm(out, x, x.Row(0), 1, kernels.NormOptions{Threads: threads})
		}},
		{"Add", "Combine", cells, 1 << 16, func(threads int) error { return kernels.Add(out, x, x, kernels.Options{Threads: threads}) }},
		{"Widen", "Widen", cells, 1 << 16, func(threads int) error { return kernels.Widen(out, x, kernels.Options{Threads: threads}) }},
		{"Dot", "Dot", []string{"N"}, 1 << 16, func(threads int) error {
			_, err := kernels.Dot(data, data, kernels.Options{Threads: threads})
			return err
		}},
		{"LocalMax", "PoolMax", cells, 1 << 16, func(threads int) error { return pool.LocalMax(tallOut, tall, 3, pool.Options{Threads: threads}) }},
		{"RoPE", "RotateHalves", []string{"Rows", "Pairs"}, 1 << 15, func(threads int) error {
			return table.Apply(tallOut.SplitHeads(1), tall.SplitHeads(1), rope.Options{Threads: threads})
		}},
	}
}

func TestMicrokernelCallsStayShort(t *testing.T) {
	for _, p := range largeCalls(t) {
		t.Run(p.name, func(t *testing.T) {
			var largest int64
			testkit.Watch(t, func(args reflect.Value) {
				work := int64(1)
				for _, size := range p.sizes {
					work *= args.FieldByName(size).Int()
				}
				largest = max(largest, work)
			}, p.kernel)
			testkit.Must(t, p.call(1))
			if largest == 0 || largest > p.most {
				t.Errorf("the largest call of %s has %v = %d, want from 1 to %d", p.kernel, p.sizes, largest, p.most)
			}
		})
	}
}

// The first microkernel call waits for another, which only a second thread can make. The limit on
// that wait only turns a hang into a failure.
func TestLargeCallsUseASecondThread(t *testing.T) {
	testkit.Procs(t, 4)
	for _, p := range largeCalls(t) {
		t.Run(p.name, func(t *testing.T) {
			var calls atomic.Int64
			second := make(chan struct{})
			testkit.Watch(t, func(reflect.Value) {
				switch calls.Add(1) {
				case 1:
					select {
					case <-second:
					case <-time.After(20 * time.Second):
						t.Error("no second thread came")
					}
				case 2:
					close(second)
				}
			}, p.kernel)
			testkit.Must(t, p.call(2))
			if calls.Load() < 2 {
				t.Errorf("%s ran %d times", p.kernel, calls.Load())
			}
		})
	}
}

func TestOneThreadIsOnlyTheCaller(t *testing.T) {
	if testing.Short() {
		t.Skip("too much work for -short")
	}
	for _, p := range largeCalls(t) {
		t.Run(p.name, func(t *testing.T) { testkit.OneThread(t, p.kernel, func() { testkit.Must(t, p.call(1)) }) })
	}
}
