package family

import (
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/tensor"
)

func init() {
	register("mpnet", family{kind: Encoder, read: mpNet, training: Training{Class: "MPNet", PadID: 1, dropouts: bertDropouts}})
}

// mpNet is RoBERTa without token types, and with a bias on each score by the distance of its key.
func mpNet(c *checkpoint.Checkpoint) *Model {
	const padID, usedBuckets, reach = 1, 32, 128 // whatever the configuration says
	f := likeBERT(c, "mpnet")
	f.defaults.words, f.types = 30527, false
	f.projections = []string{"attention.attn.q", "attention.attn.k", "attention.attn.v"}
	f.output, f.outputNorm = "attention.attn.o", "attention.LayerNorm"
	e := f.withFairseqHeads(c, padID)

	buckets := c.Int("relative_attention_num_buckets", usedBuckets, usedBuckets, MaxSize)
	table := e.root.As(checkpoint.Embedding).Floats("encoder.relative_attention_bias.weight", buckets, e.heads)
	bias := &nn.RelativeBias{Table: tensor.RowMajor(table, buckets, e.heads), Buckets: distanceBuckets(usedBuckets, reach, false)}
	for a := range nn.All[*nn.Attention](&e.Stack) {
		a.Bias = bias
	}
	return e.model()
}
