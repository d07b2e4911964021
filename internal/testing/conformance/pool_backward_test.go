package conformance

import (
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/pool"
)

func init() { runners["ponet_backward"] = runMixBackward }

func runMixBackward(t *testing.T, c *testCase) {
	if op := c.meta["op"]; op != "mix" {
		t.Fatalf("unknown op %q", op)
	}
	runMix(t, c)
	names, dout := []string{"hq", "hk", "ho", "hs", "hl"}, c.sequences("dout")
	in, grads := convert(names, c.sequences), convert(names, func(string) sequences { return dout.blank() })
	for b := range dout.batch {
		at := func(s []sequences) pool.Projections {
			return pool.Projections{Q: s[0].at(b), K: s[1].at(b), Gate: s[2].at(b), Segment: s[3].at(b), Local: s[4].at(b)}
		}
		ids := batchRow(c.ints("segment_ids"), b, dout.tokens)
		testkit.Must(t, pool.MixBackward(at(grads), dout.at(b), at(in), setting(c, "num_heads", 0), ids, mixOptions(c, b, dout.tokens)))
	}
	for i, name := range names {
		c.expect("d"+name, grads[i].data)
	}
}
