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
	tagHeads   = []string{"classifier.weight", "classifier.bias", "head."}
	orderHeads = []string{"cls.seq_relationship.", "pooler."}
	// A task's head is of no use once the layers under it have been trained without it.
	taskHeads = []string{"classifier.", "pre_classifier.", "qa_outputs.", "score.", "classification_head."}
	allHeads  = slices.Concat(wordHeads, classHeads, orderHeads, taskHeads)
)

// How transformers' classes with labels end, and the name of a decoder's head.
const forTexts, forTags, outputLayer = "ForSequenceClassification", "ForTokenClassification", "lm_head.weight"

// wholeFraction matches a setting such as logit_scale=1, which transformers reads only as 1.0.
var wholeFraction = regexp.MustCompile(`(dropout|_prob|drop|_scale|_eps|_epsilon|_theta|initializer_range|init_std)=\d+$`)

func beginsWith(name string, prefixes []string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}

// storedName returns a tensor's name in a file, where all but the heads have the model's prefix.
func (m *Model) storedName(name string) string {
	switch {
	case m.lora.Rank == 0:
		return m.prefixed(name)
	case m.output == Vectors: // PEFT then wraps the model without its heads
		return files.AdapterPrefix + name
	}
	return files.AdapterPrefix + m.prefixed(name)
}

func (m *Model) prefixed(name string) string {
	if m.net.Kind == family.SegmentDecoder || beginsWith(name, allHeads) && !strings.HasPrefix(name, "pooler.") || name == "final_logits_bias" {
		return name
	}
	return m.source.Prefix + name
}

// trainable rewrites the configuration for the objective, and says which heads that needs.
func (m *Model) trainable(labels []string, newHead bool) (*files.Trainable, error) {
	class, wanted, unfit := m.family.Class, wordHeads, "this objective does not train it"
	switch {
	case m.output == Vectors && m.family.Encodes:
		class, wanted = class+"Model", nil
	case m.output == Vectors:
		wanted = nil
	case m.output != Words:
		if err := m.checkLabels(labels); err != nil {
			return nil, err
		}
		if class, wanted, unfit = class+forTexts, classHeads, m.chooseLabels(labels, newHead); m.output == Tags {
			class, wanted = m.family.Class+forTags, tagHeads
		}
	case m.ordersSentences():
		class, wanted = class+"ForPreTraining", slices.Concat(wordHeads, orderHeads)
	case m.family.Encodes:
		class += "ForMaskedLM"
	}
	if m.output != Vectors || m.isFor("Classification") || m.isFor("ForQuestionAnswering") { // an embedder keeps the heads that still work
		m.set("architectures", []string{class})
	}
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
			isWords := tied && (strings.HasSuffix(name, "decoder.weight") || name == "vocab_projector.weight" || name == outputLayer)
			return beginsWith(name, allHeads) && !beginsWith(name, wanted) && !isWords || unfit != "" && strings.HasPrefix(name, "classifier.")
		},
	}
	d.Leftovers = func(tensors []*files.Tensor) error {
		for _, t := range tensors {
			name := strings.TrimPrefix(t.Name, d.Prefix)
			switch ofTask := beginsWith(name, taskHeads); {
			case ofTask && !newHead:
				return fmt.Errorf("it has a trained head, but %s; to drop it, ask for a new head (-new-head)", cmp.Or(unfit, "that is for another task"))
			case !ofTask && m.lora.Rank == 0:
				if err := m.keep(t, d.Prefix); err != nil {
					return err
				}
			}
		}
		return nil
	}
	if m.lora.Rank > 0 {
		return d, m.adapt(d)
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
		return files.Unsupportedf("only an encoder can classify, tag or rerank, and %s is none", m.modelType)
	}
	if m.output == Scores {
		return nil
	}
	if distinct := len(slices.Compact(slices.Sorted(slices.Values(labels)))); distinct < 2 || distinct < len(labels) || distinct > family.MaxSize {
		return fmt.Errorf("a classifier needs two or more labels, each once, but they are %.200s", fmt.Sprintf("%q", labels))
	}
	return nil
}

func unnamed(label int) string { return fmt.Sprint("LABEL_", label) }

// ownLabels returns those of the configuration, of which there is at least one.
func (o origin) ownLabels() (labels []string) {
	names := setting[map[string]string](o, "id2label", nil)
	for id := range len(names) {
		labels = append(labels, names[strconv.Itoa(id)])
	}
	for id := 0; len(names) == 0 && id < min(max(setting(o, "num_labels", 2), 1), family.MaxSize); id++ {
		labels = append(labels, unnamed(id))
	}
	return labels
}

// chooseLabels keeps those of the configuration if its head can learn the given ones, and else says why not.
func (m *Model) chooseLabels(labels []string, newHead bool) (unfit string) {
	if m.labels = m.ownLabels(); m.output == Scores {
		labels = []string{unnamed(0)}
	}
	known := map[string]bool{}
	for _, label := range m.labels {
		known[label] = true
	}
	switch unknown := slices.IndexFunc(labels, func(label string) bool { return !known[label] }); {
	case newHead:
		unfit = "a new one is wanted"
	case m.output == Tags && !m.isFor(forTags):
		unfit = "that is no tagger"
	case m.output != Tags && (m.isFor(forTags) || m.isFor("ForMultipleChoice")):
		unfit = "that is no classifier of texts"
	case m.output == Scores && len(m.labels) > 1:
		unfit = fmt.Sprintf("that has %d outputs, and a reranker's has one", len(m.labels))
	case m.output == Scores:
	case len(m.labels) == 1 || setting(m.origin, "problem_type", oneLabel) != oneLabel:
		unfit = "that gives scores, as a reranker's does, and no classes"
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
	if m.output == Classes {
		m.set("problem_type", oneLabel)
	} else if unfit != "" {
		delete(m.config, "problem_type")
	}
	delete(m.config, "num_labels")
	return unfit
}

const oneLabel = "single_label_classification"
