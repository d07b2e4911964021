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

// An estimate is of the memory that training takes.
type estimate struct {
	bytes      float64
	recomputes bool
}

// estimate is for a pass over count such examples. It refuses one that would clearly run out of memory, from which
// Go cannot recover. Layers are recomputed if that is asked for, if memory is short, or if weights are quantised to save it.
func (m *Model) estimate(examples []Example, count int, recompute bool) (estimate, error) {
	if m.net.Kind == family.SegmentDecoder { // its examples go one at a time
		return estimate{bytes: m.fixedBytes()}, nil
	}
	var sources, targets, texts, longest float64 // tokens, or a number of texts
	for _, e := range examples {
		sources, targets, texts = sources+float64(e.tokens()-len(e.Target)), targets+float64(len(e.Target)), texts+float64(len(e.Texts))
		longest = max(longest, float64(len(e.IDs)))
		for _, text := range e.Texts {
			longest = max(longest, float64(len(text.IDs)))
		}
	}
	share, fixed := float64(count)/float64(len(examples)), m.fixedBytes()
	tokens := []float64{max(sources*share, longest), targets * share}
	switch words, _ := m.vocabulary(); m.output {
	case Vectors:
		const copies = 4 // of the vectors, and of their gradients
		tokens[0] = min(tokens[0], max(groupTokens, longest))
		fixed += 4 * texts * share * float64(count+copies*m.recipe.Width)
	case Words:
		fixed += 4 * min(tokens[0]+tokens[1], 2*nn.HeadRows) * float64(words)
	default:
	}
	kept, recomputed := estimate{bytes: fixed}, estimate{fixed, true}
	for i, stack := range m.stacks() {
		all, layers := keptPerToken(stack.Blocks), float64(len(stack.Blocks))
		kept.bytes += tokens[i] * all
		recomputed.bytes += tokens[i] * min(all, 1.5*all/layers+4*layers*float64(stack.Width()))
	}
	switch limit := float64(m.memory); {
	case recomputed.bytes > limit:
		return recomputed, fmt.Errorf("%d examples at once need about %.1f GiB of memory, but there are %.1f; take a smaller batch and accumulate more, or a shorter length",
			count, recomputed.bytes/(1<<30), limit/(1<<30))
	case recompute || m.quantized() || kept.bytes-fixed > (limit-fixed)/2:
		return recomputed, nil
	}
	return kept, nil
}

func (m *Model) fixedBytes() float64 {
	return float64(m.source.FixedBytes) + bytesPerParameter*float64(m.countParameters())
}

func (m *Model) countParameters() (count int) {
	for _, s := range m.sources {
		for _, p := range s.Parameters {
			count += len(p.Values)
		}
	}
	return count
}

func (m *Model) quantized() bool {
	first, ok := (*m.net.Blocks[0][0].Projections()[0]).(nn.Linear)
	return ok && first.Weights[0].Format() != 0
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
