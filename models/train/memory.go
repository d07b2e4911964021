package train

import (
	"fmt"

	"github.com/heed/heed/models/internal/family"
	"github.com/heed/heed/models/internal/memory"
	"github.com/heed/heed/models/internal/nn"
)

// bytesPerParameter are its value, a packed copy, a gradient and two moments, and room to save them.
const bytesPerParameter = 5*4 + 2

var availableMemory = memory.Available

// fits refuses a pass over count such examples if it would clearly run out of memory, from which Go cannot recover.
func (m *Model) fits(examples []Example, count int) error {
	var sources, targets float64 // bytes for a token
	switch {
	case m.net.Kind == family.SegmentDecoder:
		return nil // its examples go one at a time
	case m.translates():
		sources, targets = keptPerToken(m.net.Encoder.Blocks), keptPerToken(m.net.Blocks)
	default:
		sources = keptPerToken(m.net.Blocks)
	}
	var need float64
	for _, e := range examples {
		need += float64(sources*float64(len(e.IDs))) + float64(targets*float64(len(e.Target)))
	}
	need *= float64(count) / float64(len(examples))
	for _, p := range m.source.Parameters {
		need += float64(bytesPerParameter * float64(len(p.Values)))
	}
	if need > float64(m.memory) {
		return fmt.Errorf("%d examples at once need about %.1f GiB of memory, but there are %.1f; take a smaller batch and accumulate more, or a shorter length",
			count, need/(1<<30), float64(m.memory)/(1<<30))
	}
	return nil
}

// keptPerToken estimates the bytes that a tape holds: each layer's inputs and outputs, and some copies and gradients.
func keptPerToken(blocks []nn.Block) float64 {
	const bytesPerNumber = 4 * 1.5
	numbers := 0
	for _, b := range blocks {
		for _, part := range b {
			for _, l := range part.Projections() {
				numbers += (*l).Inputs() + (*l).Outputs()
			}
		}
	}
	return bytesPerNumber * float64(numbers)
}
