// Package workload defines the problems that heed is timed on, for the benchmarks and the command.
//
// Each kind of kernel registers its workloads from a file of its own.
package workload

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
)

// names fixes the order of reports. The native peers are timed under the same names.
var names = []string{
	"enc-128", "enc-512", "prefill-2k", "swa-16k", "decode-4k", "decode-32k", "decode-32k-f16", "decode-32k-q8", "xl-512",
	"softmax-1k", "softmax-vocab", "rope-512", "localmax-4k", "segmax-4k",
	"linear-512", "linear-1", "layernorm-512", "gelu-512",
	"q8-1", "q4-1", "q4k-1", "q8-8", "q4-8", "q8-512", "q4-512", "q4k-512", "int8-512", "bf16-512",
	"experts-1", "experts-512", "delta-512", "causalconv-512", "conv-3k",
	"train-enc-512", "train-causal-2k", "train-swa-8k",
}

// A Limit is the part of the machine that bounds a workload's speed.
type Limit int

// The limits.
const (
	Copy    Limit = iota // bandwidth, with as much written as read
	Read                 // bandwidth, with little written
	Compute              // the rate of fused multiply-adds
	Integer              // the rate of multiply-adds of bytes
)

// A Workload is one kernel on one shape.
type Workload struct {
	Name      string
	Limit     Limit
	Flops     int64   // of its matrix products, over unmasked query-key pairs only
	Bytes     int64   // with every input read once and the output written once
	Tolerance float64 // of the largest error in a row, over the row's largest magnitude; 0 means 1e-4
	// Prepare makes the inputs, which are the same each time, and room for the output.
	Prepare func() (*Problem, error)
	// Sample, if not nil, is a part of the work that stands in where the whole would take too long.
	Sample *Workload
}

// A Problem is a workload with its memory.
type Problem struct {
	// Call computes the whole output with heed, and can be repeated.
	Call func(threads int) error
	// Out is the output: Rows rows of equal length, without gaps.
	Out  []float32
	Rows int
	// Want returns a row of the output from package reference.
	Want func(row int) []float64
	// Plain computes one of Parts parts of Out as a Go programmer would without heed: in float32,
	// with simple loops and package math. All parts together do no needless work.
	Plain func(part int)
	Parts int
	// Operands holds the inputs for other libraries to work on: an [Attention], a [Linear] and so on.
	// It is nil for quantised weights or keys and for training, in which no other Go library is timed.
	Operands any
}

var registered = map[string]Workload{}

func register(w Workload) {
	if _, twice := registered[w.Name]; twice || !slices.Contains(names, w.Name) {
		panic("workload " + w.Name + " is registered twice, or missing from the list of names")
	}
	w.Tolerance = cmp.Or(w.Tolerance, 1e-4)
	if w.Sample != nil {
		w.Sample.Tolerance = w.Tolerance
	}
	registered[w.Name] = w
}

// All returns every workload.
func All() []Workload {
	var all []Workload
	for _, name := range names {
		if w, ok := registered[name]; ok {
			all = append(all, w)
		}
	}
	return all
}

// Named returns the workload with the given name.
func Named(name string) (Workload, error) {
	w, ok := registered[name]
	if !ok {
		return w, fmt.Errorf("there is no workload %q; choose from %s", name, strings.Join(names, ", "))
	}
	return w, nil
}

// Rate returns the speed of a call that takes the given seconds, in the unit of the workload's limit.
func (w Workload) Rate(seconds float64) (rate float64, unit string) {
	if w.Limit == Compute || w.Limit == Integer {
		return float64(w.Flops) / seconds / 1e9, "GFLOP/s"
	}
	return float64(w.Bytes) / seconds / 1e9, "GB/s"
}

// Check holds the first, the last and ten random rows of p.Out to the reference. It returns the
// worst error, and fails if that is past the workload's tolerance.
func (w Workload) Check(p *Problem) (worst float64, err error) {
	for _, row := range p.checkedRows() {
		off := p.rowError(row)
		if !(off <= w.Tolerance) {
			return off, fmt.Errorf("%s: row %d is off the reference by %.1e of its size, and the tolerance is %.0e",
				w.Name, row, off, w.Tolerance)
		}
		worst = max(worst, off)
	}
	return worst, nil
}

func (p *Problem) checkedRows() []int {
	rows, random := []int{0, p.Rows - 1}, rand.New(rand.NewPCG(1, 1))
	for range 10 {
		rows = append(rows, random.IntN(p.Rows))
	}
	slices.Sort(rows)
	return slices.Compact(rows)
}

// rowError returns the largest error in a row, over the row's largest magnitude.
func (p *Problem) rowError(row int) float64 {
	width := len(p.Out) / p.Rows
	want := p.Want(row)
	var off, size float64
	for i, got := range p.Out[row*width:][:width] {
		off, size = max(off, math.Abs(float64(got)-want[i])), max(size, math.Abs(want[i]))
	}
	return off / size
}
