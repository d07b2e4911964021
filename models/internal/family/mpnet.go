package family

import (
	"math/bits"

	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/tensor"
)

func init() {
	register("mpnet", family{kind: Encoder, read: mpNet, training: Training{Class: "MPNet", PadID: 1, dropouts: bertDropouts}})
}

// mpNet is RoBERTa without token types, and with a bias on each score by the distance of its key.
func mpNet(c *checkpoint.Checkpoint) *Model {
	const padID, usedBuckets = 1, 32 // whatever the configuration says
	f := likeBERT(c, "mpnet")
	f.defaults.words, f.types = 30527, false
	f.projections = []string{"attention.attn.q", "attention.attn.k", "attention.attn.v"}
	f.output, f.outputNorm = "attention.attn.o", "attention.LayerNorm"
	e := f.withFairseqHeads(c, padID)

	buckets := c.Int("relative_attention_num_buckets", usedBuckets, usedBuckets, MaxSize)
	table := e.root.As(checkpoint.Embedding).Floats("encoder.relative_attention_bias.weight", buckets, e.heads)
	bias := &nn.RelativeBias{Table: tensor.RowMajor(table, buckets, e.heads), Bucket: bucket}
	for a := range nn.All[*nn.Attention](&e.Stack) {
		a.Bias = bias
	}
	return e.model()
}

// bucket sorts a key by how far it is after its query. Each side has eight exact distances, and then
// eight ranges that grow by √2.
func bucket(after int) int {
	distance := min(max(after, -after), 127)
	if distance >= 8 {
		distance = 7 + bits.Len(uint(distance*distance/64))
	}
	if after > 0 {
		return 16 + distance
	}
	return distance
}
