package train

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/heed/heed/internal/rows"
	"github.com/heed/heed/models/internal/family"
	"github.com/heed/heed/models/internal/files"
	"github.com/heed/heed/models/internal/recipe"
	"github.com/heed/heed/models/train/data"
)

// The names of heed's objectives.
const (
	Text       = "text"       // the model's own: masked or next tokens
	Classify   = "classify"   // the label of a text or a pair
	Translate  = "translate"  // a target from a source
	Pairs      = "pairs"      // an embedder finds each anchor's positive among the batch
	Similarity = "similarity" // an embedder's cosine of two texts is their score
	Rerank     = "rerank"     // a reranker's output for two texts is their score
	Tagging    = "tags"       // the tag of each word
	Chat       = "chat"       // the assistant's replies in a conversation
	Completion = "completion" // what follows a prompt
)

// ObjectiveNames returns them all.
func ObjectiveNames() []string {
	return []string{Text, Classify, Translate, Pairs, Similarity, Rerank, Tagging, Chat, Completion}
}

// objectiveNamed returns one with the columns that suit the table.
func (o origin) objectiveNamed(name string, t *data.Table) (Objective, error) {
	decodes := !o.family.Encodes && !o.family.Translates && o.modelType != family.TransformerXL
	switch name {
	case "", Text, Translate:
		if name != "" && (name == Translate) != o.family.Translates {
			return nil, o.named(files.Unsupportedf("the objective %s does not suit %s", name, o.modelType))
		}
		return o.ownObjective(t), nil
	case Classify:
		return classification{}, nil
	case Pairs:
		return newPairs(t), nil
	case Similarity:
		return similarity{scoredColumns(t)}, nil
	case Rerank:
		return reranking{scoredColumns(t)}, nil
	case Tagging:
		return tagging{}, nil
	case Chat, Completion:
		if !decodes {
			return nil, o.named(files.Unsupportedf("only a decoder can learn conversations or completions, and %s is none", o.modelType))
		}
		if name == Chat {
			return conversations{}, nil
		}
		return completions{promptColumns(t)}, nil
	}
	return nil, fmt.Errorf("the objective is %.40q, but must be one of %q", name, ObjectiveNames())
}

// ownObjective returns the one that a model is pretrained by.
func (o origin) ownObjective(t *data.Table) Objective {
	switch {
	case o.modelType == "ponet":
		return sentenceOrder{}
	case o.family.Translates:
		return newTranslation(t)
	case o.modelType == family.TransformerXL:
		return segments{}
	case o.family.Encodes:
		return maskedTokens{}
	}
	return nextToken{}
}

func (o origin) isFor(task string) bool {
	return slices.ContainsFunc(setting[[]string](o, "architectures", nil), func(class string) bool { return strings.HasSuffix(class, task) })
}

func (o origin) reranks() bool {
	return o.isFor("ForSequenceClassification") && len(o.ownLabels()) == 1 || recipe.IsCrossEncoder(o.folder) && !o.family.Encodes
}

func (o origin) embeds() bool {
	return (&files.Reader{FS: o.folder}).Has("modules.json") && !recipe.IsCrossEncoder(o.folder) && !o.isFor("Classification")
}

// objectiveFor returns the plan's, or else the one that the data's columns call for.
func (o origin) objectiveFor(plan Plan, t *data.Table) (objective Objective, err error) {
	name := plan.ObjectiveName
	switch {
	case plan.Objective != nil:
		return plan.Objective, nil
	case plan.Classify && name != "" && name != Classify:
		return nil, fmt.Errorf("the objective is %.40q, but the plan also says to classify", name)
	case plan.Classify:
		name = Classify
	case name == "" && (len(plan.Columns) != 1 || plan.Columns[rows.Text.Role] == ""): // that asks for one column alone
		name, err = o.suggest(t)
	}
	if err != nil {
		return nil, err
	}
	return o.objectiveNamed(name, t)
}

// suggest returns "" for the model's own objective.
func (o origin) suggest(t *data.Table) (string, error) {
	scored, encodes := scoredColumns(t), o.family.Encodes
	twoTexts := t.Has(scored[:2]...)
	switch {
	case o.family.Translates && !o.embeds(), o.modelType == family.TransformerXL:
		return "", nil
	case t.Has(messagesColumn):
		return Chat, nil
	case t.Has(data.Words, data.Tags), t.IsCoNLL() && encodes:
		return Tagging, nil
	case !encodes && !o.embeds() && t.Has(promptColumns(t)[:2]...):
		return Completion, nil
	case twoTexts && t.Has(scored[2]) && o.reranks():
		return Rerank, nil
	case twoTexts && t.Has(scoreColumn):
		return Similarity, nil
	case twoTexts && t.Has(scored[2]) && o.embeds():
		return Similarity, requireShares(t, scored)
	case twoTexts && t.Has(scored[2]) && encodes && !t.Has(rows.Second): // a query and a document
		return Rerank, requireShares(t, scored)
	case encodes && t.Has(rows.First, rows.Label) && !t.Has(rows.Source, rows.Target), encodes && t.Has(rows.Text, rows.Label) && !twoTexts:
		return Classify, nil
	case (encodes || o.embeds() || t.Has(positiveColumn)) && t.Has(newPairs(t).columns[:2]...) && !t.Has(scored[2]):
		return Pairs, nil
	}
	return "", nil
}

// requireShares refuses labels such as NLI's 0, 1 and 2, which are no degrees of similarity.
func requireShares(t *data.Table, columns []data.Column) error {
	lines, err := t.Select(columns...)
	if err != nil {
		return nil //nolint:nilerr // reading them for the objective reports it
	}
	if low, high, err := scoreRange(lines); err != nil || low < 0 || high > 1 {
		return errors.New("the data's labels are not all from 0 to 1, so they may be classes or scores; use -objective classify for the first, and similarity or rerank for the second")
	}
	return nil
}
