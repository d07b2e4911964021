package checkpoint

import (
	"cmp"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/files"
)

// A LowRank is LoRA's change to a layer's weights: Scale·B·A.
type LowRank struct {
	A, B  *kernels.Weights
	Scale float32
}

// An adapter is PEFT's files, while they are read.
type adapter struct {
	*files.Adapted
	config   Config
	tensors  []*files.Tensor
	changes  map[string]*change // by the layer's short name
	replaced []replacement
}

// A change is the two tensors of a layer, with what is known once a model has asked for them.
type change struct {
	layer      string // as PEFT names it
	a, b, base *files.Tensor
	scale      float32
	transposed bool
}

type replacement struct{ old, new *files.Tensor } // the first is nil for a new head

// openAdapter reads the settings, and changes those of the model for the adapter's head.
func (c *Checkpoint) openAdapter() {
	a := c.adapter
	a.config = Config{file: files.AdapterConfig, checkpoint: c}
	c.Check(c.files.ReadJSON(files.AdapterConfig, &a.config.values))
	a.config.Require("peft_type", "LORA")
	a.config.Require("init_lora_weights", true, false, "gaussian", "eva", "orthogonal") // the others change the base's weights too
	for _, key := range []string{"use_dora", "use_qalora", "lora_bias"} {
		a.config.Require(key, false)
	}
	for _, key := range []string{"alora_invocation_tokens", "layer_replication", "trainable_token_indices", "arrow_config", "use_bdlora", "kasa_config"} {
		a.config.Require(key)
	}
	if !c.Failed() && !c.files.Has(files.AdapterWeights) {
		c.Check(files.Unsupportedf("the adapter has no %s, and heed reads no other form of it", files.AdapterWeights))
	}
	if c.Failed() {
		return
	}
	tensors, err := c.files.SafetensorsOf(files.AdapterWeights)
	c.Check(err)
	for _, name := range slices.Sorted(maps.Keys(tensors)) {
		a.tensors = append(a.tensors, tensors[name])
	}
	if c.values != nil {
		c.adoptHead()
	}
}

// adoptHead finds the labels in heed's own file or, since PEFT saves none, counts them.
func (c *Checkpoint) adoptHead() {
	if c.files.Has(files.AdapterHead) {
		var head settings
		c.Check(c.files.ReadJSON(files.AdapterHead, &head))
		maps.Copy(c.values, head)
		delete(c.values, "num_labels")
		return
	}
	task := map[string]string{"SEQ_CLS": "ForSequenceClassification", "TOKEN_CLS": "ForTokenClassification"}[Setting(c.adapter.config, "task_type", "")]
	if task == "" {
		return
	}
	class, _, _ := strings.Cut(cmp.Or(Setting[[]string](c.Config, "architectures", nil)...), "For")
	c.values.set("architectures", []string{strings.TrimSuffix(class, "Model") + task})
	for _, t := range c.adapter.tensors {
		if isOutput.MatchString(t.Name) && len(t.Shape) == 2 && t.Shape[0] != uint64(len(Setting[map[string]any](c.Config, "id2label", nil))) {
			c.values.set("num_labels", t.Shape[0])
			delete(c.values, "id2label")
			delete(c.values, "label2id")
			delete(c.values, "problem_type")
		}
	}
}

var (
	isOutput  = regexp.MustCompile(`(^|\.)classifier\.(out_proj\.)?weight$`)
	isWords   = regexp.MustCompile(`(^|\.)(embed_tokens|wte|shared)\.weight$`)
	isLowRank = regexp.MustCompile(`^(.*)\.lora_([AB])\.weight$`)
)

// shortName is the same for a tensor of a model with any head or tower, and with none.
func (c *Checkpoint) shortName(name string) string {
	return strings.TrimPrefix(strings.Replace(name, "language_model.", "", 1), c.prefix)
}

// placeAdapter pairs the low-rank tensors, and puts the others in the place of the base's.
func (c *Checkpoint) placeAdapter() {
	a, root := c.adapter, Scope{c: c}
	if a == nil || a.changes != nil || c.Failed() {
		return
	}
	a.changes = map[string]*change{}
	for _, t := range a.tensors {
		name := strings.Replace(strings.TrimPrefix(t.Name, files.AdapterPrefix), ".base_layer.", ".", 1)
		switch part := isLowRank.FindStringSubmatch(name); {
		case part != nil:
			own := cmp.Or(a.changes[c.shortName(part[1])], &change{layer: part[1]})
			if a.changes[c.shortName(part[1])] = own; part[2] == "A" {
				own.a = t
			} else {
				own.b = t
			}
		case strings.Contains(name, "lora_"):
			c.Check(files.Unsupportedf("the adapter's tensor %.120q is not supported, only lora_A and lora_B of linear layers", t.Name))
		default:
			short := c.shortName(name)
			old := root.find(short)
			maps.DeleteFunc(c.tensors, func(_ string, other *files.Tensor) bool { return other == old })
			t.Name, c.tensors[short], a.replaced = name, t, append(a.replaced, replacement{old, t})
		}
	}
	for _, r := range a.replaced {
		if isWords.MatchString(r.new.Name) && !root.Stores("lm_head.weight") {
			c.Check(files.Unsupportedf("the adapter replaces %.120q, but not the output layer that is tied to it", r.new.Name))
		}
	}
}

// LowRank returns what an adapter adds to the weights of a layer, or nil if it adds nothing.
// It is an error for a model to pass over any.
func (s Scope) LowRank(layer string, rows, cols int) *LowRank {
	return s.lowRank(layer, rows, cols, func(b matrix) []matrix { return []matrix{b} })
}

// AlternatingLowRank is like [Scope.LowRank] for a layer that [Scope.Alternating] has just read.
func (s Scope) AlternatingLowRank(layer string, rows, cols, turn int) *LowRank {
	return s.lowRank(layer, rows, cols, func(b matrix) []matrix { return b.inTurns(turn) })
}

func (s Scope) lowRank(layer string, rows, cols int, order func(b matrix) []matrix) *LowRank {
	c := s.c
	switch {
	case c.Failed():
		return nil
	case c.trainable != nil:
		return s.freshLowRank(s.path+layer, rows, cols)
	case c.adapter == nil || c.adapter.changes[c.shortName(s.path+layer)] == nil:
		return nil
	}
	own := c.adapter.changes[c.shortName(s.path+layer)]
	rank, alpha := c.adapter.setting("r", "rank_pattern", own.layer), c.adapter.setting("lora_alpha", "alpha_pattern", own.layer)
	if own.a == nil || own.b == nil || !hasShape(own.a, []int{int(rank), cols}) || !hasShape(own.b, []int{rows, int(rank)}) || rank < 1 {
		c.failf("the adapter does not fit its base: %.120q needs a lora_A of [%v %d] and a lora_B of [%d %v]", own.layer, rank, cols, rows, rank)
		return nil
	}
	if elementSize[own.a.Type] == 0 || elementSize[own.b.Type] == 0 {
		c.Check(files.Unsupportedf("the adapter's %.120q is not F32, F16 or BF16", own.layer))
	}
	runs := [][]matrix{{{Tensor: own.a, rows: int(rank), cols: cols}}, order(matrix{Tensor: own.b, rows: rows, cols: int(rank)})}
	if Setting(c.adapter.config, "use_rslora", false) {
		rank = math.Sqrt(rank)
	}
	own.base, own.scale, own.transposed = s.find(layer+".weight"), float32(alpha/rank), s.transposed
	if packed := (Scope{c: c}).packEach(runs); packed != nil {
		return &LowRank{packed[0], packed[1], own.scale}
	}
	return nil
}

// setting returns a layer's: that of the first pattern that matches the end of its name, or else the general one.
func (a *adapter) setting(key, patternKey, layer string) float64 {
	const usual = 8
	patterns := Setting[map[string]float64](a.config, patternKey, nil)
	for _, pattern := range slices.Sorted(maps.Keys(patterns)) {
		if matches, err := regexp.MatchString(`^(.*\.)?(`+pattern+`)$`, layer); err != nil {
			a.config.Unsupported(patternKey, "%v", err)
		} else if matches {
			return patterns[pattern]
		}
	}
	return Setting[float64](a.config, key, usual)
}

// closeAdapter refuses a change that no layer has taken.
func (c *Checkpoint) closeAdapter() {
	if c.adapter == nil {
		return
	}
	for _, name := range slices.Sorted(maps.Keys(c.adapter.changes)) {
		if own := c.adapter.changes[name]; own.base == nil && name != "pooler.dense" { // which most families never run
			c.Check(files.Unsupportedf("the adapter changes %.120q, which the base lacks or heed cannot adapt", own.layer))
		}
	}
	if c.adapter.Merge != nil && !c.Failed() {
		c.merge()
	}
}
