package family

import (
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/nn"
)

// addEncoderTasks completes a decoder for the tasks that read a whole text: embedding, classifying and tagging.
func (m *Model) addEncoderTasks(c *checkpoint.Checkpoint) {
	root := c.Root("")
	// transformers takes null for false.
	if !flag(c, "is_causal", !c.IsNull("is_causal")) || m.bothWays {
		m.seeBothWays(c)
	} else if isFor(c, "ForCausalLM") {
		m.Pooling = nn.Last // as in sentence-transformers, which gives GPT-2 the mean
	}
	if !root.Stores("score.weight") {
		return
	}
	task := nn.TextClass
	if isFor(c, "ForTokenClassification") {
		task = nn.TokenClass
	}
	m.Heads = map[nn.Task]nn.Head{task: &nn.LinearHead{Output: nn.LoadLinear(unquantized(root), "score", countLabels(c), m.Width(), root.Stores("score.bias"))}}
	m.ClassPooling, m.PadToken = nn.Last, checkpoint.Setting(c.Config, "pad_token_id", NoPad)
	m.Labels = readLabels(c)
}

// seeBothWays makes an encoder of a decoder. A window then reaches as far on each side, not counting the query.
func (m *Model) seeBothWays(c *checkpoint.Checkpoint) {
	for part := range nn.All[nn.Stateful](&m.Stack) {
		a, plain := part.(*nn.Attention)
		if !plain || a.Lends {
			c.Unsupported("is_causal", "this model's layers can only read from left to right")
			return
		}
		if a.Causal = false; a.Window > 0 {
			a.Window++
		}
	}
	m.Kind = Encoder
}
