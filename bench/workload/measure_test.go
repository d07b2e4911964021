package workload

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/heed/heed/internal/testing/testkit"
)

// constant returns a workload whose output should be 1, and whose call writes value or fails.
func constant(flops int64, value float32, failure error) Workload {
	return Workload{Name: "constant", Limit: Compute, Flops: flops, Tolerance: 1e-4, Prepare: func() (*Problem, error) {
		out := output(1)
		return &Problem{
			Call:  func(int) error { out[0] = value; return failure },
			Out:   out,
			Rows:  1,
			Want:  func(int) []float64 { return []float64{1} },
			Plain: func(int) {},
			Parts: 1,
		}, nil
	}}
}

func TestNoTimeWithoutTheRightResult(t *testing.T) {
	_, err := constant(1, 2, nil).Measure(1, 1)
	testkit.Refused(t, err, "constant", "off the reference")
	_, err = constant(1, 1, errors.New("bad shape")).Measure(1, 1)
	testkit.Refused(t, err, "constant", "bad shape")
}

func TestOnlyASlowMachineTakesTheSample(t *testing.T) {
	if testing.Short() {
		t.Skip("too long for -short")
	}
	w, sample := constant(100e9, 1, errors.New("the whole ran")), constant(1e9, 1, nil)
	w.Sample = &sample
	_, err := w.Measure(1, 100)
	testkit.Refused(t, err, "the whole ran")
	r, err := w.Measure(1, 5)
	testkit.Must(t, err)
	if !r.Heed.Sampled || !r.Plain.Sampled {
		t.Errorf("%+v is not marked as sampled", r)
	}
}

func TestPlainSampleIsSpreadAndMarked(t *testing.T) {
	var parts []int
	p := Problem{Parts: 6, Plain: func(part int) { parts = append(parts, part) }}
	if e := p.timePlain(0); !e.Sampled || len(parts) != 1 {
		t.Errorf("with no time, did parts %v and gave %+v", parts, e)
	}
	if parts = p.sample(time.Hour); !slices.Equal(parts, []int{0, 4, 2, 1, 5, 3}) {
		t.Errorf("the parts come in the order %v", parts)
	}
}

func TestNoCallPassesItsLimit(t *testing.T) {
	for _, c := range []struct {
		tries [3]float64
		want  float64
		own   bool
	}{{[3]float64{200, 1, 1}, 200, false}, {[3]float64{100, 150, 1}, 150, false}, {[3]float64{100, 90, 100}, 147, true}} {
		if got, own := limit(147, func(try int) float64 { return c.tries[try] }); got != c.want || own != c.own {
			t.Errorf("%+v gives %v and %v", c, got, own)
		}
	}
}
