package peers

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/heed/heed/bench/workload"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/tensor"
)

// A peer prepares a problem, or returns nil if it lacks the operation. It may use GOMAXPROCS threads.
type peer struct {
	name    string
	prepare func(t testing.TB, p *workload.Problem) *formulation
}

// A formulation is a peer's way to compute a problem.
type formulation struct {
	call    func()
	collect func() // if not nil, copies the output of the last call to the problem's
}

func heed(t testing.TB, p *workload.Problem) *formulation {
	return &formulation{call: func() {
		if err := p.Call(0); err != nil {
			t.Fatal(err)
		}
	}}
}

// checked returns a warm formulation whose output has passed the check.
func checked(t testing.TB, w workload.Workload, p *workload.Problem, peer peer) *formulation {
	if p.Operands == nil && peer.name != "heed" {
		t.Skip("the peer has no quantised weights")
	}
	f := peer.prepare(t, p)
	if f == nil {
		t.Skip("the peer lacks this operation")
		return nil
	}
	for i := range p.Out {
		p.Out[i] = testkit.NaN // so that no peer passes on the work of another
	}
	f.call()
	if f.collect != nil {
		f.collect()
	}
	_, err := w.Check(p)
	testkit.Must(t, err)
	return f
}

// sampled returns the workload's sample if the whole has more than so many operations.
func sampled(w workload.Workload, flops int64) workload.Workload {
	if w.Flops <= flops || w.Sample == nil {
		return w
	}
	sample := *w.Sample
	sample.Name = fmt.Sprintf("%s-1of%.0f", w.Name, float64(w.Flops)/float64(sample.Flops))
	return sample
}

func BenchmarkPeers(b *testing.B) {
	for _, w := range workload.All() {
		w = sampled(w, 50e9)
		b.Run("name="+w.Name, func(b *testing.B) {
			p := must(w.Prepare())
			for _, threads := range slices.Compact([]int{1, runtime.GOMAXPROCS(0)}) {
				for _, peer := range peers {
					b.Run(fmt.Sprintf("threads=%d/peer=%s", threads, peer.name), func(b *testing.B) {
						defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(threads))
						f := checked(b, w, p, peer)
						runtime.GC()
						for b.Loop() {
							f.call()
						}
					})
				}
			}
		})
	}
}

// TestPeers checks the workloads that are quick. The benchmarks check them all.
func TestPeers(t *testing.T) {
	for _, w := range workload.All() {
		if w.Flops > 1e8 || w.Bytes > 1e8 {
			continue
		}
		p := must(w.Prepare())
		for _, peer := range peers {
			t.Run(w.Name+"/"+peer.name, func(t *testing.T) { checked(t, w, p, peer) })
		}
	}
}

// must panics, as the graphs would otherwise be mostly error checks.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func transposed(m tensor.Matrix[float32]) tensor.Matrix[float32] {
	t := tensor.RowMajor(make([]float32, m.Rows*m.Cols), m.Cols, m.Rows)
	for r := range m.Rows {
		for c, v := range m.Row(r) {
			t.Data[c*m.Rows+r] = v
		}
	}
	return t
}
