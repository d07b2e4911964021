package train

import (
	"github.com/heed/heed/internal/rows"
	"github.com/heed/heed/models/internal/family"
	"github.com/heed/heed/models/train/data"
)

// An Objective is what a model learns. It turns rows of data into examples, and examples into a loss.
type Objective interface {
	Spec() Spec
	// Examples is called for the rows to train on, and again for any that are held out.
	Examples(r *Reader, rows []data.Row) (Corpus, error)
	// Loss adds that of the pass's examples.
	Loss(p *Pass)
}

// A Spec is what a run must know of an objective.
type Spec struct {
	// Name tells the saved state of one program's objective from another's. Change it when the objective changes.
	Name string
	// Columns are read from each row. If the first has the role "label", the model becomes a classifier of its values.
	Columns []data.Column
	// UsualLength, if not zero, is the most that the plan's Length is by default.
	UsualLength int
	// SmoothsLabels lets the plan's Smoothing apply.
	SmoothsLabels bool
	// InverseSqrtDecay has the rate fall by the inverse square root of the step, and not evenly.
	InverseSqrtDecay bool
}

func (s Spec) classifies() bool { return len(s.Columns) > 0 && s.Columns[0].Role == rows.Label.Role }

// usualObjective returns the one that a model has unless a program gives another.
func (o origin) usualObjective(classify bool) Objective {
	switch {
	case classify:
		return classification{}
	case o.modelType == "ponet":
		return sentenceOrder{}
	case o.family.Translates:
		return translation{}
	case o.modelType == family.TransformerXL:
		return segments{}
	case o.family.Encodes:
		return maskedTokens{}
	}
	return nextToken{}
}
