package checkpoint

import (
	"fmt"
	"iter"
	"maps"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/files"
)

// A Scope is the tensors whose names begin alike, such as those of one layer.
type Scope struct {
	c             *Checkpoint
	path          string // empty, or ending in a dot
	transposed    bool
	quantize      kernels.Format
	role          Role
	frozen        bool
	index, slices int // of a [Scope.Slice]
}

// Root opens the weights, and returns the scope of all tensors. Ask it for names without the model's
// prefix, such as "roberta" or "model": it finds them whether or not the file has that. An empty prefix leaves an earlier one.
func (c *Checkpoint) Root(prefix string) Scope {
	if prefix != "" {
		c.prefix = prefix + "."
	}
	mxfp4 := Setting(c.Config, "quantization_config.quant_method", "") == "mxfp4"
	if c.Has("quantization_config") && !mxfp4 {
		c.Unsupported("quantization_config", "safetensors must hold float32, float16 or bfloat16, or experts in mxfp4")
	}
	c.Require("transformers_weights", files.WeightsName, files.IndexName)
	if c.tensors == nil && !c.Failed() && c.trainable != nil {
		c.tensors, c.err = c.trainable.Tensors(&c.files, c.prefix)
	} else if c.tensors == nil && !c.Failed() {
		c.tensors, c.err = c.files.Safetensors()
		if c.textOnly {
			c.keepTextModel()
		}
		if mxfp4 {
			c.Check(c.tensors.JoinMXFP4())
		}
	}
	if c.trainable != nil {
		c.trainable.Prefix = c.prefix
	}
	c.placeAdapter()
	c.requireMemory()
	return Scope{c: c, quantize: c.opts.Quantize}
}

// In returns the scope under a name, which is formatted as by [fmt.Sprintf].
func (s Scope) In(format string, args ...any) Scope {
	s.path += fmt.Sprintf(format, args...) + "."
	return s
}

// Transposed returns s for a model that stores its weights with a row for each input, as GPT-2 does.
// They are still asked for, and returned, with a row for each output.
func (s Scope) Transposed() Scope {
	s.transposed = true
	return s
}

// AtLeast returns s for weights that [Options.Quantize] must leave so many bits: with 8, Q4_0 becomes
// Q8_0, and with more they stay floats.
func (s Scope) AtLeast(bits int) Scope {
	switch {
	case bits > 8:
		s.quantize = 0
	case bits > 4 && s.quantize == kernels.Q4_0:
		s.quantize = kernels.Q8_0
	}
	return s
}

// oldSpelling is how checkpoints converted from TensorFlow name a norm's tensors.
var oldSpelling = strings.NewReplacer("LayerNorm.weight", "LayerNorm.gamma", "LayerNorm.bias", "LayerNorm.beta")

func (s Scope) find(name string) *files.Tensor {
	for _, name := range []string{s.path + name, oldSpelling.Replace(s.path + name)} {
		if t := s.c.tensors[name]; t != nil {
			return t
		}
		if t := s.c.tensors[s.c.prefix+name]; t != nil {
			return t
		}
	}
	return nil
}

// All yields the name within s and the shape of each tensor, in the order of the names.
func (s Scope) All() iter.Seq2[string, []int] {
	return func(yield func(string, []int) bool) {
		shapes := map[string][]int{}
		for name, t := range s.c.tensors {
			if name, within := strings.CutPrefix(strings.TrimPrefix(name, s.c.prefix), s.path); within {
				shapes[name] = make([]int, len(t.Shape))
				for i, length := range t.Shape {
					shapes[name][i] = int(min(length, math.MaxInt))
				}
			}
		}
		for _, name := range slices.Sorted(maps.Keys(shapes)) {
			if !yield(name, shapes[name]) {
				return
			}
		}
	}
}

// Contains reports whether there is a tensor of that name and, if one is given, of that shape.
func (s Scope) Contains(name string, shape ...int) bool {
	t := s.find(name)
	return t != nil && (shape == nil || hasShape(t, shape)) || t == nil && s.c.trainable != nil && s.c.trainable.Adds(s.path+name)
}

// Stores reports whether the file itself has a tensor, which [Scope.Contains] also says of one that training would add.
func (s Scope) Stores(name string) bool { return s.find(name) != nil }

func hasShape(t *files.Tensor, shape []int) bool {
	return slices.EqualFunc(t.Shape, shape, func(got uint64, want int) bool { return got <= math.MaxInt && int(got) == want })
}

// take returns a tensor of floats or blocks with the given shape, or nil after any fault.
func (s Scope) take(name string, shape ...int) *files.Tensor {
	if s.slices > 0 {
		return s.takeSlice(name, shape)
	}
	switch c, t := s.c, s.find(name); {
	case c.Failed():
	case t == nil && c.trainable != nil && (c.trainable.Blank || c.trainable.Adds(s.path+name)):
		return &files.Tensor{Name: s.path + name, Asked: s.path + name, Type: files.F32}
	case t == nil:
		c.failf("tensor %q is missing", s.path+name)
	case elementSize[t.Type] == 0 && files.Format(t.Type) == 0:
		c.Check(files.Unsupportedf("tensor %q is %v, but only F32, F16 and BF16 are supported", t.Name, t.Type))
	case !hasShape(t, shape):
		c.failf("tensor %q has shape %v, but %s implies %v", t.Name, t.Shape, c.file, shape)
	default:
		c.uses[t], t.Asked = taken, s.path+name
		c.digest(t)
		return t
	}
	return nil
}

// Ignore lets the tensors that match a pattern go unread. Patterns are those of [path.Match], in
// which * also matches dots.
func (s Scope) Ignore(patterns ...string) {
	for name, t := range s.c.tensors {
		for _, pattern := range patterns {
			if ok, _ := path.Match(s.path+pattern, strings.TrimPrefix(name, s.c.prefix)); ok {
				s.c.uses[t] = max(s.c.uses[t], ignored)
			}
		}
	}
}

// Tie declares that several names are one tensor, and returns the one to read it by. A file may
// have any of them, but those it has must be equal.
func (s Scope) Tie(name string, others ...string) string {
	names := append([]string{name}, others...)
	first := max(slices.IndexFunc(names, func(name string) bool { return s.find(name) != nil }), 0)
	c, kept := s.c, s.find(names[first])
	for _, name := range names[first+1:] {
		if twin := s.find(name); twin != nil {
			c.uses[twin] = max(c.uses[twin], ignored)
			if !c.Failed() && !c.equal(kept, twin) {
				c.failf("tensors %q and %q differ, but the model that %s describes ties them", kept.Name, twin.Name, c.file)
			}
		}
	}
	if c.trainable != nil && first > 0 { // it is saved under its usual name
		c.tensors[s.path+name] = kept
		return name
	}
	return names[first]
}
