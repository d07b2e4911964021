package workload

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"unsafe"

	"github.com/heed/heed/internal/testing/testkit"
)

// Plain loops are checked on the first and the last row only: the whole of some takes minutes.
func TestHeedAndPlainLoopsMatchTheReference(t *testing.T) {
	for _, w := range All() {
		t.Run(w.Name, func(t *testing.T) {
			if testing.Short() && w.Bytes > 1<<20 {
				t.Skip("too large for -short")
			}
			if w.Sample != nil {
				w = *w.Sample
			}
			p, err := w.Prepare()
			testkit.Must(t, err)
			p.Plain(0)
			p.Plain(p.Parts - 1)
			for part := 1; p.Parts > p.Rows && part < p.Parts; part++ {
				p.Plain(part) // a row takes several parts
			}
			for _, row := range []int{0, p.Rows - 1} {
				if off := p.rowError(row); !(off <= w.Tolerance) {
					t.Errorf("row %d of the plain loop is off by %g", row, off)
				}
			}

			copy(p.Out, output(len(p.Out)))
			testkit.Must(t, p.Call(0))
			_, err = w.Check(p)
			testkit.Must(t, err)
		})
	}
}

func TestCheckSeesWrongAndUnwrittenOutput(t *testing.T) {
	w, err := Named("softmax-1k")
	testkit.Must(t, err)
	p, err := w.Prepare()
	testkit.Must(t, err)
	_, err = w.Check(p)
	testkit.Refused(t, err, "softmax-1k", "row 0", "NaN")

	testkit.Must(t, p.Call(1))
	p.Out[len(p.Out)-1] += 1e-4
	_, err = w.Check(p)
	testkit.Refused(t, err, "row 63")
}

func TestUnknownName(t *testing.T) {
	_, err := Named("enc-129")
	testkit.Refused(t, err, `"enc-129"`, "enc-128")
}

func TestInputsAreSeededAlignedAndNormal(t *testing.T) {
	const n = 1 << 14
	x := normal(1, n)
	if !slices.Equal(x, normal(1, n)) || slices.Equal(x, normal(2, n)) {
		t.Error("the values do not follow from the seed")
	}
	for length := 1; length < 40; length++ {
		if address := uintptr(unsafe.Pointer(&aligned[uint16](length)[0])); address%64 != 0 {
			t.Errorf("%d elements start at %#x", length, address)
		}
	}
	var mean, variance float64
	for _, v := range x {
		mean, variance = mean+float64(v)/n, variance+float64(v*v)/n
	}
	if !(math.Abs(mean) < 0.05 && math.Abs(variance-1) < 0.05) {
		t.Errorf("mean %g and variance %g, want 0 and 1", mean, variance)
	}
}

// Rates compare with the native peers' only if both count the same work, and heed is no less accurate.
func TestCountsMatchThePeers(t *testing.T) {
	text, err := os.ReadFile(filepath.Join(testkit.Root(t), "bench", "native", "workloads.json"))
	testkit.Must(t, err)
	var peers map[string]struct {
		Flops, Bytes int64
		Tolerance    float64
	}
	testkit.Must(t, json.Unmarshal(text, &peers))
	for _, w := range All() {
		want := peers[w.Name]
		if want.Tolerance == 0 {
			want.Tolerance = 1e-4
		}
		if w.Flops != want.Flops || w.Bytes != want.Bytes || w.Tolerance > want.Tolerance {
			t.Errorf("%s has %d FLOPs, %d bytes and tolerance %g, want %+v", w.Name, w.Flops, w.Bytes, w.Tolerance, want)
		}
	}
}
