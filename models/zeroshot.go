package models

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/files"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/tokenizer"
)

// ZeroShotOptions adjusts [Model.ZeroShot]. The zero value is the usual case.
type ZeroShotOptions struct {
	// Template is the hypothesis, with {} where a label goes. Left empty, it is "This example is {}."
	Template string
	// MultiLabel scores each label on its own, as a lone label always is. Otherwise the scores add up to 1.
	MultiLabel bool
	Options
}

// ZeroShot classifies texts by labels that the model was not trained on, as transformers' pipeline does.
// It needs a classifier of entailment, which it asks whether each text entails each label's hypothesis.
// A class's Logits and Scores are in the order of the labels.
func (m *Model) ZeroShot(texts, labels []string, opts ZeroShotOptions) ([]Class, error) {
	p := m.begin(Classification, opts.Options)
	if !p.OK() {
		return finish[[]Class](p, nil)
	}
	entails := slices.IndexFunc(m.classifier.labels, func(l string) bool { return strings.HasPrefix(strings.ToLower(l), "entail") })
	if entails < 0 || len(m.classifier.labels) < 2 {
		p.Check(files.Unsupportedf("the model's labels are %.200s, but one of several must be entailment", fmt.Sprintf("%q", m.classifier.labels)))
	}
	hypotheses, err := hypothesesOf(labels, opts.Template)
	p.Check(err)
	outputs, logits := m.entailments(p, texts, hypotheses, opts.Options), p.Result(len(texts), len(labels))
	k, contradicts := classifier{labels: labels, softmax: !opts.MultiLabel && len(labels) > 1, each: kernels.Sigmoid}, 0
	if entails == 0 {
		contradicts = outputs.Cols - 1
	}
	for i := range logits.Data {
		if logits.Data[i] = outputs.Row(i)[entails]; !k.softmax {
			logits.Data[i] -= outputs.Row(i)[contradicts]
		}
	}
	return finish(p, k.classes(p, logits))
}

func hypothesesOf(labels []string, template string) ([]string, error) {
	if template = cmp.Or(template, "This example is {}."); !strings.Contains(template, "{}") {
		return nil, errors.New("the template needs {} where a label goes")
	}
	if len(labels) == 0 {
		return nil, errors.New("there are no labels")
	}
	hypotheses, seen := make([]string, len(labels)), map[string]bool{}
	for i, label := range labels {
		if strings.TrimSpace(label) == "" || seen[label] {
			return nil, fmt.Errorf("label %d, %.40q, is blank or given twice", i+1, label)
		}
		hypotheses[i], seen[label] = strings.ReplaceAll(template, "{}", label), true
	}
	return hypotheses, nil
}

// entailments returns the head's outputs for each text with each hypothesis. Reports and errors count texts.
func (m *Model) entailments(p *nn.Pass, texts, hypotheses []string, opts Options) nn.Matrix {
	limits := m.limits(m.net.MaxTokens, opts)
	var batch []nn.Sequence
	for i := 0; i < len(texts) && p.OK(); i++ {
		var longest tokenizer.Encoding
		for _, hypothesis := range hypotheses {
			t, err := m.tokenize(Pair(texts[i], hypothesis), limits)
			s, unfit := m.sequence(t)
			if batch = append(batch, s); cmp.Or(err, unfit) != nil {
				p.Check(&InputError{i, cmp.Or(err, unfit)})
			}
			if t.Truncated || len(t.IDs) > len(longest.IDs) {
				longest = t
			}
		}
		opts.report(i, longest)
	}
	return m.classLogits(p, batch, opts.packer)
}
