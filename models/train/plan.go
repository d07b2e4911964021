package train

import (
	"cmp"
	"fmt"
	"math"
)

// A Plan is all that decides the result of [Run], besides the model and the data. Start from [DefaultPlan].
type Plan struct {
	// Format is that of the data: "lines", "tsv", "csv" or "jsonl". Left empty, the content tells.
	Format string
	// Columns names the column for a role, such as "text", "label" or "anchor", where it has no usual name.
	Columns map[string]string
	// ObjectiveName is one of [ObjectiveNames]. Left empty, the data's columns and the model tell.
	ObjectiveName string
	// Classify is the ObjectiveName [Classify].
	Classify bool
	// Objective, if not nil, is a program's own, in place of heed's.
	Objective Objective
	// Labels are a tagger's, in the order in which the data's numbers count them. Left at nil, they are the data's.
	Labels []string
	// LoRA trains an adapter in place of the weights.
	LoRA LoRA
	// NewHead is that of [LoadOptions].
	NewHead bool
	// SpecialTokens reads one that a text spells out, such as <|im_end|>, as that token and not as text.
	SpecialTokens bool
	// IDs says that each text is a list of token ids.
	IDs bool
	// HeldOut is the share of the lines that are not trained on, but scored at the end.
	HeldOut float64
	// UsualHeldOut leaves that to the objective: none for texts and translations, a tenth for a classifier, and
	// for the others a tenth up to about 1000 rows.
	UsualHeldOut bool
	// Length is the most tokens in an example. Left at zero, it is the model's positions, up to 512 for
	// masked tokens and 4096 for next tokens, a recipe's own limit, or Transformer-XL's tgt_len.
	Length int
	// WithinDocuments keeps an example of masked tokens from running on into the next document.
	WithinDocuments bool
	// FixedMasks draws each example's masks once, as BERT did, and not anew each time.
	FixedMasks bool

	// A step takes Accumulate passes, each of Batch examples.
	Steps, Batch, Accumulate int
	// Rate is the highest learning rate. Left at zero, it is 1e-3 for fresh weights, 2e-4 for an adapter and 5e-5 for others.
	// It rises over the steps of Warmup, and then falls: evenly to zero, or in translation by the inverse
	// square root of the step.
	Rate   float64
	Warmup int
	// WeightDecay is AdamW's. Clip is the most that the gradients' norm may be, or 0 for no limit.
	WeightDecay, Clip float64
	// Smoothing is that of the labels of a translation.
	Smoothing float64
	// NoDropout overrides the rates of config.json.
	NoDropout bool
	// Seed decides fresh weights, the held-out part, the order, masks and dropout.
	Seed uint64
}

// DefaultPlan returns the usual plan for so many steps.
func DefaultPlan(steps int) Plan {
	return Plan{Steps: steps, Batch: 16, Accumulate: 1, Warmup: min(steps/10, 4000), WeightDecay: 0.01, Clip: 1, Smoothing: 0.1}
}

func (p Plan) check() error {
	const maxSteps, maxExamples = 1 << 24, 1 << 16
	within := func(name string, value, least, most float64) error {
		if !(least <= value && value <= most) {
			return fmt.Errorf("the plan's %s is %v, but must be from %.8g to %.8g", name, value, least, most)
		}
		return nil
	}
	return cmp.Or(
		within("Steps", float64(p.Steps), 1, maxSteps), within("Warmup", float64(p.Warmup), 0, maxSteps), within("Length", float64(p.Length), 0, maxSteps),
		within("Batch", float64(p.Batch), 1, maxExamples), within("Accumulate", float64(p.Accumulate), 1, float64(maxExamples/max(p.Batch, 1))),
		within("Rate", p.Rate, 0, math.MaxFloat32), within("WeightDecay", p.WeightDecay, 0, math.MaxFloat32), within("Clip", p.Clip, 0, math.MaxFloat32),
		within("Smoothing", p.Smoothing, 0, 1), within("HeldOut", p.HeldOut, 0, 0.9))
}

const freshRate, adapterRate, tuningRate = 1e-3, 2e-4, 5e-5

// settle fills in what depends on the model.
func (p *Plan) settle(m *Model) error {
	_, positions := m.vocabulary()
	spec, rate := m.objective.Spec(), tuningRate
	length := cmp.Or(m.net.SegmentLength, min(positions, cmp.Or(spec.UsualLength, positions)))
	if m.source.Blank {
		rate = freshRate
	} else if m.lora.Rank > 0 {
		rate = adapterRate
	}
	if !spec.SmoothsLabels {
		p.Smoothing = 0
	}
	if p.Length, p.Rate = cmp.Or(p.Length, length), cmp.Or(p.Rate, rate); p.Length > positions {
		return fmt.Errorf("the plan's Length is %d, but the model has %d positions", p.Length, positions)
	}
	return nil
}

// rate returns that of a step, counted from 1.
func (p Plan) rate(step int, inverseSqrt bool) float64 {
	switch {
	case step <= p.Warmup:
		return p.Rate * float64(step) / float64(p.Warmup)
	case inverseSqrt:
		return p.Rate * math.Sqrt(float64(max(p.Warmup, 1))/float64(step))
	}
	return p.Rate * float64(p.Steps-step+1) / float64(p.Steps-p.Warmup)
}
