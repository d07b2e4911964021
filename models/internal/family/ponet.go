package family

import (
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/nn"
)

func init() {
	register("ponet", family{kind: Encoder, read: poNet, training: Training{Class: "PoNet", PadID: 0, dropouts: bertDropouts}})
}

// poNet is BERT with pooling in place of attention.
func poNet(c *checkpoint.Checkpoint) *Model {
	f := likeBERT(c, "ponet")
	f.projections = nil
	for _, name := range []string{"q", "k", "o", "segment", "local"} {
		f.projections = append(f.projections, "attention.self.dense_"+name)
	}
	m := f.withBERTHeads(c)
	for _, block := range m.Blocks {
		a := block[0].(*nn.Attention)
		block[0] = &nn.PoolingMixer{Heads: a.Heads, Input: a.QKV, Output: a.Output, Norms: a.Norms, SpecialApart: flag(c, "clsgsepg", true)}
	}
	const order, orders = "cls.seq_relationship", 3
	if root := unquantized(c.Root(f.prefix)); !c.Failed() && m.Pooler.Present() && root.Contains(order+".weight", orders, m.Width()) {
		m.Heads[nn.SentenceOrder] = &nn.LinearHead{Dense: m.Pooler, Output: nn.LoadLinear(root, order, orders, m.Width(), nn.WithBias)}
	}
	return m
}
