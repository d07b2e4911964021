package family

import (
	"fmt"

	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/rope"
)

const originalKey = "original_max_position_embeddings"

// ropeSettings reads rotary positions from some objects of the configuration.
type ropeSettings struct {
	*checkpoint.Checkpoint
	objects []string // each ending in a dot; the first that has a key decides
	theta   float64  // where none has rope_theta
	nested  bool
}

// flatRope is for a family whose layers rotate alike. Newer files have everything in
// rope_parameters; older ones have rope_theta and rope_scaling.
func flatRope(c *checkpoint.Checkpoint, theta float64) ropeSettings {
	r := ropeSettings{Checkpoint: c, objects: []string{"rope_parameters."}, theta: c.Positive("rope_theta", theta)}
	if len(checkpoint.Setting[map[string]any](c.Config, "rope_scaling", nil)) > 0 {
		r.objects = []string{"rope_scaling."}
		if used := c.Positive("rope_scaling.rope_theta", r.theta); c.Positive("rope_parameters.rope_theta", used) != used {
			c.Refuse("rope_scaling", "it hides rope_parameters, whose rope_theta differs; keep one of them")
		}
	}
	c.Require(r.key(fullLayer))
	c.Require(r.key(slidingLayer))
	return r
}

// nestedRope is for a family whose rope_parameters have an object for each layer type. Older files
// have a key for each theta, and a rope_scaling that only some types obey.
func nestedRope(c *checkpoint.Checkpoint, layerType, thetaKey string, theta float64, scaled bool) ropeSettings {
	r := ropeSettings{Checkpoint: c, theta: c.Positive(thetaKey, theta), nested: true}
	if scaled {
		r.objects = []string{"rope_scaling."}
	}
	r.objects = append(r.objects, "rope_parameters."+layerType+".")
	for _, key := range []string{"rope_parameters.rope_type", "rope_parameters.rope_theta"} {
		if c.Has(key) {
			c.Refuse(key, "this model reads it only within %s and %s", fullLayer, slidingLayer)
		}
	}
	if c.Has("rope_scaling.type") && !c.Has("rope_scaling.rope_type") {
		c.Refuse("rope_scaling.type", "transformers passes over it in this model; call it rope_type, or remove it")
	}
	return r
}

func (r ropeSettings) key(name string) string {
	for _, object := range r.objects {
		if r.Has(object + name) {
			return object + name
		}
	}
	return r.objects[0] + name
}

// partial begins the configuration of a family that may leave out the end of each head.
func (r ropeSettings) partial(headSize int, fraction float64) rope.Config {
	key := "partial_rotary_factor"
	if r.Has(r.key(key)) {
		key = r.key(key)
	}
	cfg := rope.Config{Dim: headSize, RotaryDim: int(float64(headSize) * min(r.Positive(key, fraction), 2))}
	if cfg.RotaryDim == 0 || cfg.RotaryDim > headSize || cfg.RotaryDim%2 != 0 {
		r.Refuse(key, "must leave an even number of a head's %d elements to rotate", headSize)
	}
	return cfg
}

// table completes cfg, and returns its table and the longest text, given max_position_embeddings.
func (r ropeSettings) table(cfg rope.Config, trained int) (*rope.Table, int) {
	for _, key := range []string{"rotary_pct", "partial_rotary_factor", r.key("partial_rotary_factor")} {
		if cfg.RotaryDim == 0 {
			r.Require(key, 1.0)
		}
	}
	var stretched float64
	cfg.Scaling, stretched = r.scaling(trained)
	const longest = 1 << 30
	return r.withTheta(cfg), max(trained, int(min(stretched, longest)))
}

// withTheta returns the table of a cfg that lacks only that.
func (r ropeSettings) withTheta(cfg rope.Config) *rope.Table {
	cfg.Theta = r.Positive(r.key("rope_theta"), r.theta)
	table, err := rope.New(cfg)
	if err != nil {
		r.Check(fmt.Errorf("head_dim and the rope settings: %w", err))
	}
	return table
}

// kindKey returns the key that names the scaling.
func (r ropeSettings) kindKey() string {
	if key := r.key("rope_type"); r.Has(key) {
		return key
	}
	return r.key("type")
}

func (r ropeSettings) longRoPE(original, trained int) rope.LongRoPE {
	return rope.LongRoPE{
		Factor: r.Positive(r.key("factor"), float64(trained)/float64(original)), OriginalLength: original, AttentionFactor: r.optional("attention_factor"),
		ShortFactors: checkpoint.Setting[[]float64](r.Config, r.key("short_factor"), nil),
		LongFactors:  checkpoint.Setting[[]float64](r.Config, r.key("long_factor"), nil),
	}
}

func (r ropeSettings) required(name string) float64 { return r.Positive(r.key(name), 0) }

func (r ropeSettings) optional(name string) float64 {
	return checkpoint.Setting(r.Config, r.key(name), 0.0)
}

// scaling also returns the length that the scaling stretches the positions to, where
// max_position_embeddings may not say it.
func (r ropeSettings) scaling(trained int) (rope.Scaling, float64) {
	kindKey, original := r.kindKey(), r.Size(r.key(originalKey), trained)
	truncate := true // transformers looks for it only in a flat object, and takes null for false
	if key := r.key("truncate"); !r.nested {
		original, truncate = r.Size(originalKey, original), checkpoint.Setting(r.Config, key, !r.IsNull(key))
	} else {
		r.Require(key, true)
	}
	ratio := float64(trained) / float64(original)

	switch checkpoint.Setting(r.Config, kindKey, "default") {
	case "default":
		r.Require(r.key("factor"), 1.0)
		return nil, 0
	case "linear":
		return rope.Linear{Factor: r.required("factor")}, r.required("factor") * float64(trained)
	case "dynamic":
		return rope.Dynamic{Factor: r.required("factor"), OriginalLength: trained}, r.required("factor") * float64(trained)
	case "llama3":
		return rope.Llama3{
			Factor: r.required("factor"), OriginalLength: original,
			LowFreqFactor: r.required("low_freq_factor"), HighFreqFactor: r.required("high_freq_factor"),
		}, 0
	case "yarn":
		yarn := rope.YaRN{
			Factor: r.Positive(r.key("factor"), ratio), OriginalLength: original,
			BetaFast: r.optional("beta_fast"), BetaSlow: r.optional("beta_slow"), NoTruncate: !truncate,
			AttentionFactor: r.optional("attention_factor"), MScale: r.optional("mscale"), MScaleAllDim: r.optional("mscale_all_dim"),
		}
		return yarn, yarn.Factor * float64(original)
	case "longrope":
		return r.longRoPE(original, trained), 0
	}
	r.Unsupported(kindKey, "only default, linear, dynamic, llama3, yarn and longrope are supported")
	return nil, 0
}
