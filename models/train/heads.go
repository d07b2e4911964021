package train

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/heed/heed/models/internal/family"
	"github.com/heed/heed/models/internal/source"
)

// What the names of the heads' tensors begin with, in all families.
var (
	wordHeads  = []string{"lm_head.", "cls.predictions.", "vocab_", "head.", "decoder.weight", "decoder.bias"}
	classHeads = []string{"classifier.", "pre_classifier.", "head.", "pooler."}
	orderHeads = []string{"cls.seq_relationship.", "pooler."}
	allHeads   = slices.Concat(wordHeads, classHeads, orderHeads)
)

// wholeFraction matches a setting such as logit_scale=1, which transformers reads only as 1.0.
var wholeFraction = regexp.MustCompile(`(dropout|_prob|drop|_scale|_eps|_epsilon|_theta|initializer_range|init_std)=\d+$`)

func beginsWith(name string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// storedName returns a tensor's name in a file, where all but the heads have the model's prefix.
func (m *Model) storedName(prefix, name string) string {
	if m.xl != nil || beginsWith(name, allHeads) && !strings.HasPrefix(name, "pooler.") || name == "final_logits_bias" {
		return name
	}
	return prefix + name
}

// draft rewrites the configuration for the objective, and says which heads that needs.
func (m *Model) draft(labels []string) (*source.Draft, error) {
	class, wanted, newClasses := m.family.Class, wordHeads, false
	switch {
	case labels != nil:
		if err := m.checkLabels(labels); err != nil {
			return nil, err
		}
		class, wanted, newClasses = class+"ForSequenceClassification", classHeads, m.chooseLabels(labels)
	case m.ordersSentences():
		class, wanted = class+"ForPreTraining", slices.Concat(wordHeads, orderHeads)
	case m.family.Encodes:
		class += "ForMaskedLM"
	}
	m.set("architectures", []string{class})
	m.set("dtype", "float32")
	delete(m.config, "torch_dtype")
	for key, value := range m.config {
		if wholeFraction.MatchString(key + "=" + string(value)) {
			m.config[key] = json.RawMessage(string(value) + ".0")
		}
	}
	return &source.Draft{
		FS: m.folder, Config: m.config,
		Adds: func(name string) bool { return beginsWith(name, wanted) },
		Hides: func(name string) bool {
			mayBeWords := strings.HasSuffix(name, "decoder.weight") || name == "vocab_projector.weight"
			return beginsWith(name, allHeads) && !beginsWith(name, wanted) && !mayBeWords || newClasses && strings.HasPrefix(name, "classifier.")
		},
	}, nil
}

func (m *Model) set(key string, value any) { m.config[key], _ = json.Marshal(value) } // each has a plain type

func (m *Model) checkLabels(labels []string) error {
	if !m.family.Encodes {
		return source.Unsupportedf("only an encoder can classify, and %s is none", m.modelType)
	}
	if distinct := len(slices.Compact(slices.Sorted(slices.Values(labels)))); distinct < 2 || distinct < len(labels) || distinct > family.MaxSize {
		return fmt.Errorf("a classifier needs two or more labels, each once, but they are %.200s", fmt.Sprintf("%q", labels))
	}
	return nil
}

// chooseLabels keeps those of the configuration if they include the given ones, and reports whether it has not.
func (m *Model) chooseLabels(labels []string) (changed bool) {
	names, known := setting[map[string]string](m.origin, "id2label", nil), map[string]bool{}
	for id := range len(names) {
		name := names[strconv.Itoa(id)]
		m.labels, known[name] = append(m.labels, name), true
	}
	forTokens := slices.ContainsFunc(setting[[]string](m.origin, "architectures", nil), func(class string) bool { return strings.HasSuffix(class, "ForTokenClassification") })
	if changed = forTokens || slices.ContainsFunc(labels, func(label string) bool { return !known[label] }); changed {
		m.labels = slices.Clone(labels)
	}
	names, ids := map[string]string{}, map[string]int{}
	for id, label := range m.labels {
		names[strconv.Itoa(id)], ids[label] = label, id
	}
	m.set("id2label", names)
	m.set("label2id", ids)
	m.set("problem_type", "single_label_classification")
	delete(m.config, "num_labels")
	return changed
}
