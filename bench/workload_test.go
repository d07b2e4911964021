package bench

import (
	"fmt"
	"runtime"
	"slices"
	"testing"

	"github.com/heed/heed/bench/workload"
	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/testing/testkit"
)

func BenchmarkWorkload(b *testing.B) {
	tables, err := isa.Requested()
	testkit.Must(b, err)
	for _, w := range workload.All() {
		b.Run("name="+w.Name, func(b *testing.B) {
			p, err := w.Prepare()
			testkit.Must(b, err)
			for _, table := range tables {
				b.Run("isa="+table.Name, func(b *testing.B) {
					defer isa.Use(table)()
					for _, threads := range slices.Compact([]int{1, runtime.GOMAXPROCS(0)}) {
						b.Run(fmt.Sprint("threads=", threads), func(b *testing.B) { measure(b, w, p, threads) })
					}
				})
			}
		})
	}
}

func measure(b *testing.B, w workload.Workload, p *workload.Problem, threads int) {
	clear(p.Out) // so that no instruction set passes on the work of another
	testkit.Must(b, p.Call(threads))
	_, err := w.Check(p)
	testkit.Must(b, err)

	b.ReportAllocs()
	for b.Loop() {
		if err := p.Call(threads); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(w.Rate(b.Elapsed().Seconds() / float64(b.N)))
}
