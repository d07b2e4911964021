package train

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/heed/heed/internal/safetensors"
	"github.com/heed/heed/models/internal/family"
	"github.com/heed/heed/models/internal/files"
)

// What the names of the heads' tensors begin with, in all families.
var (
	wordHeads  = []string{"lm_head.", "cls.predictions.", "vocab_", "head.", "decoder.weight", "decoder.bias"}
	classHeads = []string{"classifier.", "pre_classifier.", "head.", "pooler."}
	orderHeads = []string{"cls.seq_relationship.", "pooler."}
	// A task's head is of no use once the layers under it have been trained without it.
	taskHeads = []string{"classifier.", "pre_classifier.", "qa_outputs.", "score.", "classification_head."}
	allHeads  = slices.Concat(wordHeads, classHeads, orderHeads, taskHeads)
)

// wholeFraction matches a setting such as logit_scale=1, which transformers reads only as 1.0.
var wholeFraction = regexp.MustCompile(`(dropout|_prob|drop|_scale|_eps|_epsilon|_theta|initializer_range|init_std)=\d+$`)

func beginsWith(name string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// storedName returns a tensor's name in a file, where all but the heads have the model's prefix.
func (m *Model) storedName(prefix, name string) string {
	if m.net.Kind == family.SegmentDecoder || beginsWith(name, allHeads) && !strings.HasPrefix(name, "pooler.") || name == "final_logits_bias" {
		return name
	}
	return prefix + name
}

// trainable rewrites the configuration for the objective, and says which heads that needs.
func (m *Model) trainable(labels []string, newHead bool) (*files.Trainable, error) {
	class, wanted, unfit := m.family.Class, wordHeads, "this objective does not train it"
	switch {
	case labels != nil:
		if err := m.checkLabels(labels); err != nil {
			return nil, err
		}
		class, wanted, unfit = class+"ForSequenceClassification", classHeads, m.chooseLabels(labels, newHead)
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
	tied := setting(m.origin, "tie_word_embeddings", true) || !m.family.Encodes
	d := &files.Trainable{
		FS: m.folder, Config: m.config, Limit: int(min(files.MaxParameters, m.memory/bytesPerParameter)),
		Adds: func(name string) bool { return beginsWith(name, wanted) },
		Hides: func(name string) bool {
			isWords := tied && (strings.HasSuffix(name, "decoder.weight") || name == "vocab_projector.weight")
			return beginsWith(name, allHeads) && !beginsWith(name, wanted) && !isWords || unfit != "" && strings.HasPrefix(name, "classifier.")
		},
	}
	d.Leftovers = func(tensors []*files.Tensor) error {
		for _, t := range tensors {
			name := strings.TrimPrefix(t.Name, d.Prefix)
			switch ofTask := beginsWith(name, taskHeads); {
			case ofTask && !newHead:
				return fmt.Errorf("it has a trained head, but %s; to drop it, ask for a new head (-new-head)", cmp.Or(unfit, "that is for another task"))
			case !ofTask:
				if err := m.keep(t, d.Prefix); err != nil {
					return err
				}
			}
		}
		return nil
	}
	return d, nil
}

// keep copies a tensor that is not trained, for the saves.
func (m *Model) keep(t *files.Tensor, prefix string) error {
	name, data := t.Name, make([]byte, t.Data.Size())
	if strings.HasPrefix(name, "pooler.") {
		name = prefix + name
	}
	m.kept[name] = safetensors.Tensor{Type: t.Type, Shape: t.Shape, Data: func() []byte { return data }}
	_, err := io.ReadFull(t.Data, data)
	return err
}

func (m *Model) set(key string, value any) { m.config[key], _ = json.Marshal(value) } // each has a plain type

func (m *Model) checkLabels(labels []string) error {
	if !m.family.Encodes {
		return files.Unsupportedf("only an encoder can classify, and %s is none", m.modelType)
	}
	if distinct := len(slices.Compact(slices.Sorted(slices.Values(labels)))); distinct < 2 || distinct < len(labels) || distinct > family.MaxSize {
		return fmt.Errorf("a classifier needs two or more labels, each once, but they are %.200s", fmt.Sprintf("%q", labels))
	}
	return nil
}

// chooseLabels keeps those of the configuration if its head can learn the given ones, and else says why not.
func (m *Model) chooseLabels(labels []string, newHead bool) (unfit string) {
	names := setting[map[string]string](m.origin, "id2label", nil)
	for id := range len(names) {
		m.labels = append(m.labels, names[strconv.Itoa(id)])
	}
	for id := 0; len(names) == 0 && id < min(setting(m.origin, "num_labels", 2), family.MaxSize); id++ {
		m.labels = append(m.labels, fmt.Sprint("LABEL_", id))
	}
	known := map[string]bool{}
	for _, label := range m.labels {
		known[label] = true
	}
	otherTask := func(class string) bool {
		return strings.HasSuffix(class, "ForTokenClassification") || strings.HasSuffix(class, "ForMultipleChoice")
	}
	switch unknown := slices.IndexFunc(labels, func(label string) bool { return !known[label] }); {
	case newHead:
		unfit = "a new one is wanted"
	case slices.ContainsFunc(setting[[]string](m.origin, "architectures", nil), otherTask):
		unfit = "that is no classifier of texts, and cannot be trained yet"
	case len(m.labels) == 1 || setting(m.origin, "problem_type", oneLabel) != oneLabel:
		unfit = "that gives scores, as a reranker's does, and cannot be trained yet"
	case unknown >= 0:
		unfit = fmt.Sprintf("that has the labels %.200s, and not %.40q", fmt.Sprintf("%q", m.labels), labels[unknown])
	}
	if unfit != "" {
		m.labels = slices.Clone(labels)
	}
	names, ids := map[string]string{}, map[string]int{}
	for id, label := range m.labels {
		names[strconv.Itoa(id)], ids[label] = label, id
	}
	m.set("id2label", names)
	m.set("label2id", ids)
	m.set("problem_type", oneLabel)
	delete(m.config, "num_labels")
	return unfit
}

const oneLabel = "single_label_classification"
