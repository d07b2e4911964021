package conformance

import (
	"math"
	"slices"
	"testing"

	"github.com/heed/heed/internal/safetensors"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/rope"
	"github.com/heed/heed/tensor"
)

func init() {
	runners["rope"] = runRope
	runners["sinusoid"] = runSinusoid
	runners["onnx/RotaryEmbedding"] = runONNXRotaryEmbedding
}

func runRope(t *testing.T, c *testCase) {
	x, positions := headMajor(c.floats("x"), c.shape("x")), c.ints("positions")
	table, err := rope.New(rope.Config{
		Dim: x.Dim, RotaryDim: setting(c, "rotary_dim", 0), Layout: ropeLayout(c),
		Theta: setting(c, "rope_theta", 0.0), Scaling: ropeScaling(c),
	})
	testkit.Must(t, err)

	got, want := table.Frequencies(slices.Max(positions)+1), elements[float64](c, "inv_freq_f64", safetensors.F64)
	if !slices.EqualFunc(got, want, func(g, w float64) bool { return math.Abs(g-w) <= 1e-12*w }) {
		t.Errorf("frequencies are %v, want %v", got, want)
	}
	c.expect("attention_factor", []float32{float32(table.AttentionFactor())})

	out := headMajor(unwritten(len(x.Data)), c.shape("x"))
	testkit.Must(t, table.Apply(out, x, rope.Options{Positions: positions}))
	c.expect("out_exact", out.Data)
}

func ropeLayout(c *testCase) rope.Layout {
	layout, ok := map[string]rope.Layout{"half": rope.Half, "interleaved": rope.Interleaved}[c.meta["layout"]]
	if !ok {
		c.t.Fatalf("unknown layout %q", c.meta["layout"])
	}
	return layout
}

func ropeScaling(c *testCase) rope.Scaling {
	number := func(key string) float64 { return setting(c, key, 0.0) }
	longest := setting(c, "max_position_embeddings", 0)
	original := setting(c, "original_max_position_embeddings", longest)
	factor := setting(c, "factor", float64(longest)/float64(original))
	switch c.meta["rope_type"] {
	case "default":
		return nil
	case "linear":
		return rope.Linear{Factor: factor}
	case "dynamic":
		return rope.Dynamic{Factor: factor, OriginalLength: longest}
	case "llama3":
		return rope.Llama3{
			Factor: factor, OriginalLength: original, LowFreqFactor: number("low_freq_factor"), HighFreqFactor: number("high_freq_factor"),
		}
	case "yarn":
		return rope.YaRN{
			Factor: factor, OriginalLength: original,
			BetaFast: number("beta_fast"), BetaSlow: number("beta_slow"), NoTruncate: !setting(c, "truncate", true),
			AttentionFactor: number("attention_factor"), MScale: number("mscale"), MScaleAllDim: number("mscale_all_dim"),
		}
	case "longrope":
		return rope.LongRoPE{
			Factor: factor, OriginalLength: original, AttentionFactor: number("attention_factor"),
			ShortFactors: setting[[]float64](c, "short_factor", nil), LongFactors: setting[[]float64](c, "long_factor", nil),
		}
	}
	c.t.Fatalf("unknown rope_type %q", c.meta["rope_type"])
	return nil
}

func runSinusoid(t *testing.T, c *testCase) {
	shape := c.shape("table")
	table, err := rope.New(rope.Config{Dim: shape[1], Layout: ropeLayout(c)})
	testkit.Must(t, err)
	out := tensor.RowMajor(unwritten(product(shape)), shape[0], shape[1])
	testkit.Must(t, table.Sinusoid(out, rope.Options{}))
	c.expect("table", out.Data)
}

func runONNXRotaryEmbedding(t *testing.T, c *testCase) {
	shape := c.shape("in.X")
	view := func(data []float32) tensor.View[float32] {
		if len(shape) == 4 {
			return headMajor(data, shape)
		}
		heads := setting(c, "attr.num_heads", 1)
		return tensor.TokenMajor(data, shape[0], shape[1], heads, shape[2]/heads)
	}
	cache := func(name string) tensor.Matrix[float32] {
		shape := c.shape(name)
		return tensor.RowMajor(c.floats(name), product(shape[:len(shape)-1]), shape[len(shape)-1])
	}
	x, out := view(c.floats("in.X")), view(unwritten(product(shape)))
	cfg := rope.Config{Dim: x.Dim, RotaryDim: setting(c, "attr.rotary_embedding_dim", 0), Cos: cache("in.cos_cache"), Sin: cache("in.sin_cache")}
	if setting(c, "attr.interleaved", 0) != 0 {
		cfg.Layout = rope.Interleaved
	}
	table, err := rope.New(cfg)
	testkit.Must(t, err)

	var positions []int
	if c.has("in.position_ids") {
		positions = c.ints("in.position_ids")
	} else {
		for row := range x.Batch * x.Tokens { // the caches have a row for each token
			positions = append(positions, row)
		}
	}
	testkit.Must(t, table.Apply(out, x, rope.Options{Positions: positions}))
	c.expect("out.Y", out.Data)
}
