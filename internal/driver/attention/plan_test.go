package attention

import (
	"math"
	"slices"
	"testing"

	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

// TestWorkDividesFor64Cores plans single sequences, most with one KV head, as 64 threads would share them.
// Run it with -v for the table.
func TestWorkDividesFor64Cores(t *testing.T) {
	const cores = 64
	for _, c := range []struct {
		name                                       string
		heads, kvHeads, queries, keys, dim, window int
	}{
		{"decoding, one KV head", 4, 1, 1, 32768, 128, Unlimited},
		{"decoding, 32 heads on one", 32, 1, 1, 65536, 128, Unlimited},
		{"decode-4k", 32, 8, 1, 4096, 128, Unlimited},
		{"a chunk on a long cache", 4, 1, 64, 32768, 128, Unlimited},
		{"one head's prompt", 1, 1, 4096, 4096, 128, Unlimited},
		{"swa-16k", 4, 1, 16384, 16384, 128, 4095},
		{"prefill-2k", 32, 8, 2048, 2048, 128, Unlimited},
		{"enc-512", 12, 12, 512, 512, 64, Unlimited},
	} {
		for _, table := range []*micro.Table{&micro.AVX512, &micro.AVX2, &micro.NEON} {
			p := Problem{
				Q:    tensor.HeadMajor[float32](nil, 1, c.heads, c.queries, c.dim),
				Left: c.window, keys: c.keys, valueDim: c.dim, groups: c.kvHeads, groupSize: c.heads / c.kvHeads,
			}
			s := p.sequence(0)
			p.cut(&s)
			p.share(&s, table.Shape, tasksPerThread*cores)

			// The last rows of a causal sequence see the most keys, so their tasks are the largest.
			tasks, rows := p.taskCount(&s), s.groupsPerTask*max(min(s.rowsPerTask, s.tiledRows), s.rows-s.tiledRows)
			keys := min(s.span, p.seenByAny(&s, s.queries-1, s.queries-1).len())
			pairs := 0
			for query := range s.queries {
				pairs += c.heads * p.seenByAny(&s, query, query).len()
			}
			largest := float64(rows*keys) / float64(pairs)
			t.Logf("%-26s %-7s %4d tasks, the largest %3d rows × %4d keys: %.2f%% of the work", c.name, table.Name, tasks, rows, keys, 100*largest)
			if tasks < cores || largest > 2.0/cores {
				t.Errorf("%s on %s: %d tasks, the largest %.1f%% of the work", c.name, table.Name, tasks, 100*largest)
			}
		}
	}
}

// TestPagedDecodingDividesEvenly plans one new token for each of some sequences.
func TestPagedDecodingDividesEvenly(t *testing.T) {
	const threads = 2
	defer parallel.Pretend(parallel.Machine{Cores: threads})()
	var mix []int
	for i := range 32 {
		mix = append(mix, int(10*math.Pow(400, float64(i)/31)))
	}
	for _, lengths := range [][]int{mix, append(slices.Repeat([]int{10}, 31), 4000), {32768}} {
		for _, kvHeads := range []int{1, 8} {
			w := wave{table: &micro.AVX2, Problem: Problem{
				Q: tensor.HeadMajor[float32](nil, 1, 4*kvHeads, len(lengths), 128), QueryStarts: []int{0},
				Left: Unlimited, valueDim: 128, groups: kvHeads, groupSize: 4, layout: &PageLayout{},
			}}
			work := 0
			for i, n := range lengths {
				w.QueryStarts, w.histories = append(w.QueryStarts, i+1), append(w.histories, &History{Tokens: n - 1})
				work += kvHeads * n
			}
			w.KeyStarts = w.QueryStarts
			w.plan(make([]sequence, len(lengths)), 0)
			for _, s := range w.sequences {
				if task := s.groupsPerTask * min(s.span, s.keys); w.threads != threads || task > work/8 {
					t.Errorf("%d KV heads, lengths %v: %d threads, and a task has %d of the %d keys", kvHeads, lengths, w.threads, task, work)
				}
			}
		}
	}
}
