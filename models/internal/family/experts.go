package family

import (
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/files"
	"github.com/heed/heed/models/internal/gguf"
	"github.com/heed/heed/models/internal/nn"
)

const maxExperts = 1 << 12

// A mixture is the sizes of a layer of experts.
type mixture struct{ count, perToken, inner int }

// read replaces the defaults with the settings.
func (m mixture) read(c *checkpoint.Checkpoint, countKey, perTokenKey, innerKey string) mixture {
	m.count = c.Int(countKey, m.count, 1, maxExperts)
	return mixture{m.count, c.Int(perTokenKey, m.perToken, 1, m.count), c.Size(innerKey, m.inner)}
}

// expertCountKey is for the families that have two names for it.
func expertCountKey(c *checkpoint.Checkpoint) string {
	if c.Has("num_experts") {
		return "num_experts"
	}
	return "num_local_experts"
}

// experts reads a router and each expert. Rounding the router would change which are chosen.
func (m mixture) experts(c *checkpoint.Checkpoint, router checkpoint.Scope, name string, width int, bias bool, gate kernels.Gate, expert func(i int) kernels.Expert) *nn.Experts {
	e := &nn.Experts{Router: nn.LoadLinear(unquantized(router), name, m.count, width, bias), PerToken: m.perToken}
	var list []kernels.Expert
	for i := 0; i < m.count && !c.Failed(); i++ {
		list = append(list, expert(i))
	}
	if !c.Failed() {
		var err error
		e.Experts, err = kernels.NewExperts(list, gate)
		c.Check(err)
	}
	return e
}

// expert reads one from tensors of its own, or from those of all experts, as folders and GGUF files have them.
func (m mixture) expert(c *checkpoint.Checkpoint, all checkpoint.Scope, i, width int, bias bool) kernels.Expert {
	own, gateUp := all.Slice(i, m.count), nn.Parts(m.inner, "gate_proj", "up_proj")
	switch {
	case all.Contains("gate_up_proj"):
		return kernels.Expert{Up: own.Weights("gate_up_proj", 2*m.inner, width), Down: own.Weights("down_proj", width, m.inner)}
	case all.Contains("gate_up_proj.weight"):
		gateUp = nn.Parts(2*m.inner, "gate_up_proj")
	case !all.Contains("gate_proj.weight"):
		own = all.In("%d", i)
	}
	up, down := nn.LoadFused(own, width, bias, gateUp...), nn.LoadLinear(own, "down_proj", width, m.inner, bias)
	if len(up.Weights) > 1 {
		c.Check(files.Unsupportedf("the experts' gate_proj and up_proj differ in type, but only one type for both is supported"))
	}
	if up.Adapted() || down.Adapted() {
		c.Check(files.Unsupportedf("an adapter of experts is not supported"))
	}
	if c.Failed() {
		return kernels.Expert{}
	}
	return kernels.Expert{Up: up.Weights[0], Down: down.Weights[0], UpBias: up.Bias, DownBias: down.Bias}
}

// gatedExperts reads those without biases, which lie under "experts" beside their router.
func (f *llamaLike) gatedExperts(c *checkpoint.Checkpoint, in checkpoint.Scope, router string, m mixture) *nn.Experts {
	return m.experts(c, in, router, f.width, nn.NoBias, kernels.Gate{Activation: f.gate}, func(i int) kernels.Expert {
		return m.expert(c, in.In("experts"), i, f.width, nn.NoBias)
	})
}

// withExperts returns a GGUF file's names: Llama's, those of experts under a path, and changes.
func withExperts(path string, changes map[string]string) map[string]string {
	for _, name := range []string{"gate", "up", "gate_up", "down"} {
		changes[".ffn_"+name+"_exps"] = path + "." + name + "_proj"
	}
	return gguf.LikeLlama(changes)
}

// onlyExperts is for a GGUF file that need not give the width of a dense layer.
func onlyExperts(t *gguf.Translation) {
	t.Set("feed_forward_length", t.Integer("expert_feed_forward_length", t.Integer("feed_forward_length", 0)))
}
