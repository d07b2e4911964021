package conformance

import (
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/pool"
	"github.com/heed/heed/tensor"
)

func init() {
	runners["onnx/MaxPool"] = runONNXMaxPool
	runners["ponet"] = func(t *testing.T, c *testCase) {
		run := map[string]func(*testing.T, *testCase){
			"segment_max": runSegmentMax, "local_max": runLocalMax, "global": runGlobal,
			"mix": runMix, "block": runMixBlock, "segment_ids": runSegmentIDs,
		}[c.meta["op"]]
		if run == nil {
			t.Fatalf("unknown op %q", c.meta["op"])
		}
		run(t, c)
	}
}

// sequences is a [batch, token, channel] tensor.
type sequences struct {
	data                    []float32
	batch, tokens, channels int
}

func (c *testCase) sequences(name string) sequences {
	shape := c.shape(name)
	return sequences{c.floats(name), shape[0], shape[1], shape[2]}
}

func (s sequences) blank() sequences {
	s.data = unwritten(len(s.data))
	return s
}

func (s sequences) all() tensor.Matrix[float32] {
	return tensor.RowMajor(s.data, s.batch*s.tokens, s.channels)
}

func (s sequences) at(b int) tensor.Matrix[float32] {
	return s.all().SliceRows(b*s.tokens, (b+1)*s.tokens)
}

// batchRow returns row b of a tensor whose rows have n elements, or nil for a nil tensor.
func batchRow[T any](data []T, b, n int) []T {
	if data == nil {
		return nil
	}
	return data[b*n:][:n]
}

func runSegmentMax(t *testing.T, c *testCase) {
	x := c.sequences("x")
	out, gathered := x.blank(), x.blank()
	for b := range x.batch {
		ids := batchRow(c.ints("segment_ids"), b, x.tokens)
		testkit.Must(t, pool.SegmentMaxPerToken(out.at(b), x.at(b), ids, pool.Options{}))

		segments := slices.Max(ids) + 1
		maxima := tensor.RowMajor(unwritten(segments*x.channels), segments, x.channels)
		testkit.Must(t, pool.SegmentMax(maxima, x.at(b), ids, pool.Options{}))
		for token, id := range ids {
			copy(gathered.at(b).Row(token), maxima.Row(id))
		}
	}
	c.expect("out", out.data)
	c.expect("out", gathered.data)
}

func localMaxima(t *testing.T, x sequences, window int) sequences {
	out := x.blank()
	for b := range x.batch {
		testkit.Must(t, pool.LocalMax(out.at(b), x.at(b), window, pool.Options{}))
	}
	return out
}

func runLocalMax(t *testing.T, c *testCase) {
	c.expect("out", localMaxima(t, c.sequences("x"), setting(c, "window", 0)).data)
}

// ONNX keeps only the windows that are whole.
func runONNXMaxPool(t *testing.T, c *testCase) {
	shape, window := c.shape("in.X"), setting[[]int](c, "attr.kernel_shape", nil)[0]
	batch, channels, tokens := shape[0], shape[1], shape[2]
	out := localMaxima(t, sequences{swapLastAxes(c.floats("in.X"), channels, tokens), batch, tokens, channels}, window)
	var whole []float32
	for channel := range slices.Chunk(swapLastAxes(out.data, tokens, channels), tokens) {
		whole = append(whole, channel[(window-1)/2:tokens-window/2]...)
	}
	c.expect("out.Y", whole)
}

func runGlobal(t *testing.T, c *testCase) { expectGlobal(t, c, c.sequences("hq"), c.sequences("hk")) }

func expectGlobal(t *testing.T, c *testCase, q, k sequences) {
	heads, mask := setting(c, "num_heads", 0), c.bools("mask")
	mean, g := unwritten(q.batch*q.channels), unwritten(q.batch*q.channels)
	for b := range q.batch {
		opts := pool.Options{Mask: batchRow(mask, b, q.tokens)}
		testkit.Must(t, pool.Mean(batchRow(mean, b, q.channels), q.at(b), opts))
		testkit.Must(t, pool.Global(batchRow(g, b, q.channels), q.at(b), k.at(b), heads, opts))
	}
	c.expect("mean", mean)
	c.expect("g", g)

	dim, probs := q.channels/heads, unwritten(q.batch*heads*q.tokens)
	testkit.Must(t, kernels.AttentionWeights(tensor.HeadMajor(probs, q.batch, heads, 1, q.tokens),
		tensor.TokenMajor(mean, q.batch, 1, heads, dim), tensor.TokenMajor(k.data, k.batch, k.tokens, heads, dim),
		[]int{0}, kernels.AttentionOptions{Mask: tensor.HeadMajor(mask, q.batch, 1, 1, q.tokens)}))
	c.expect("probs", probs)
}

func runMix(t *testing.T, c *testCase) {
	expectMix(t, c, c.sequences("hq"), c.sequences("hk"), c.sequences("ho"), c.sequences("hs"), c.sequences("hl"))
}

func runMixBlock(t *testing.T, c *testCase) {
	x := c.sequences("x")
	project := func(name string) sequences {
		weights, err := kernels.PackWeights(tensor.RowMajor(c.floats(name+".weight"), x.channels, x.channels))
		testkit.Must(t, err)
		var opts kernels.LinearOptions
		if c.has(name + ".bias") {
			opts.Bias = c.floats(name + ".bias")
		}
		out := x.blank()
		testkit.Must(t, kernels.Linear(out.all(), x.all(), weights, opts))
		return out
	}
	expectMix(t, c, project("dense_q"), project("dense_k"), project("dense_o"), project("dense_segment"), project("dense_local"))
}

func expectMix(t *testing.T, c *testCase, q, k, gate, segment, local sequences) {
	expectGlobal(t, c, q, k)
	out := q.blank()
	for b := range q.batch {
		ids := batchRow(c.ints("segment_ids"), b, q.tokens)
		if count := setting(c, "segment_num", 0); count > 0 {
			even := make([]int, q.tokens)
			testkit.Must(t, pool.SplitEvenly(even, count))
			expectEqual(t, "even segment ids", even, ids)
		}
		in := pool.Projections{Q: q.at(b), K: k.at(b), Gate: gate.at(b), Segment: segment.at(b), Local: local.at(b)}
		testkit.Must(t, pool.Mix(out.at(b), in, setting(c, "num_heads", 0), ids, mixOptions(c, b, q.tokens)))
	}
	c.expect("out", out.data)
}

func mixOptions(c *testCase, batch, tokens int) pool.MixOptions {
	opts := pool.MixOptions{Window: setting(c, "window", 0), Mask: batchRow(c.bools("mask"), batch, tokens)}
	if setting(c, "clsgsepg", 0) != 0 {
		opts.Special = batchRow(c.bools("special"), batch, tokens)
	}
	return opts
}

func runSegmentIDs(t *testing.T, c *testCase) {
	cls, sep, shape := setting(c, "cls_id", -1), setting(c, "sep_id", -1), c.shape("input_ids")
	special := convert(c.ints("input_ids"), func(id int) bool { return id == cls || id == sep })
	ids := make([]int, len(special))
	for b := range shape[0] {
		testkit.Must(t, pool.SplitAtSpecial(batchRow(ids, b, shape[1]), batchRow(special, b, shape[1])))
	}
	expectEqual(t, "special", special, c.bools("special"))
	expectEqual(t, "segment_ids", ids, c.ints("segment_ids"))
}

func expectEqual[T comparable](t *testing.T, what string, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s = %v, want %v", what, got, want)
	}
}
