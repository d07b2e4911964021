package train

import (
	"github.com/heed/heed/internal/rows"
	"github.com/heed/heed/kernels"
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
	// Output decides the model's head. Tags are the plan's Labels.
	Output Output
	// UsualHeldOut is the most rows that the plan's UsualHeldOut takes.
	UsualHeldOut int
	// UsualLength, if not zero, is the most that the plan's Length is by default.
	UsualLength int
	// SmoothsLabels lets the plan's Smoothing apply.
	SmoothsLabels bool
	// InverseSqrtDecay has the rate fall by the inverse square root of the step, and not evenly.
	InverseSqrtDecay bool

	byFirstCell bool // rows that share it are held out together
}

func (s Spec) classifies() bool { return len(s.Columns) > 0 && s.Columns[0].Role == rows.Label.Role }

// output is Classes if a label comes first.
func (s Spec) output() Output {
	if s.Output == Words && s.classifies() {
		return Classes
	}
	return s.Output
}

// An Output is what a model in training ends in.
type Output int

// The outputs, each with the method of [Pass] that gives it a loss.
const (
	Words   Output = iota // the vocabulary: AddLabelLoss
	Classes               // the labels of a text: AddClassLoss or AddOutputLoss
	Tags                  // the labels of each token: AddLabelLoss
	Scores                // one number for a text: AddOutputLoss
	Vectors               // an embedding, by the folder's recipe: AddVectorLoss
)

// usualHeldOut is enough rows for a steady score, and few enough to score twice.
const usualHeldOut = 1000

// A judge is an objective that adds figures of its own to a score.
type judge interface {
	judge(examples []Example, t *tally, opts kernels.Options) error
}
