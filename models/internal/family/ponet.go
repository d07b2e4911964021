package family

import (
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/encoder"
	"github.com/heed/heed/models/internal/nn"
)

// poNet is BERT with pooling in place of attention.
func poNet(c *checkpoint.Checkpoint) Model {
	f := likeBERT(c, "ponet")
	f.projections = nil
	for _, name := range []string{"q", "k", "o", "segment", "local"} {
		f.projections = append(f.projections, "attention.self.dense_"+name)
	}
	m := f.withBERTHeads(c)
	m.Encoder.PoNet = &encoder.PoNet{SpecialApart: flag(c, "clsgsepg", true)}
	const order, orders = "cls.seq_relationship", 3
	if e, root := m.Encoder, unquantized(c.Root(f.prefix)); !c.Failed() && e.Pooler.Present() && root.Contains(order+".weight", orders, e.Width()) {
		e.OrderHead = nn.Head{Dense: e.Pooler, Output: nn.LoadLinear(root, order, orders, e.Width(), nn.WithBias)}
	}
	return m
}
