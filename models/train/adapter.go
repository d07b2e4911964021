package train

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/family"
	"github.com/heed/heed/models/internal/files"
	"github.com/heed/heed/models/internal/place"
	"github.com/heed/heed/models/internal/recipe"
)

// LoRA trains a low-rank adapter of every linear layer in the blocks, and leaves the model's weights as they are.
// The zero value trains those weights.
type LoRA struct {
	Rank int
	// Alpha over Rank scales the adapter. Left at zero, it is twice the Rank.
	Alpha float64
	// Quantize is that of package models, for the weights under the adapter.
	Quantize kernels.Format
}

func (l LoRA) alpha() float64 { return cmp.Or(l.Alpha, 2*float64(l.Rank)) }

func (l LoRA) check(o origin) error {
	const maxRank, maxAlpha = 1024, 1e6
	switch {
	case l.Rank < 0 || l.Rank > maxRank || !(0 <= l.Alpha && l.Alpha <= maxAlpha):
		return fmt.Errorf("LoRA's rank is %d and its alpha %v, but they must be from 0 to %d and to %v", l.Rank, l.Alpha, maxRank, maxAlpha)
	case l.Rank == 0 && o.file != "":
		return files.Unsupportedf("a GGUF file can only be given an adapter (-lora); to train all weights, name the folder that it was made from")
	case l.Rank == 0 && l != LoRA{}:
		return errors.New("an alpha and quantised weights are only for an adapter (-lora)")
	case l.Rank > 0 && o.modelType == family.TransformerXL:
		return files.Unsupportedf("%s cannot be given an adapter", o.modelType)
	}
	return nil
}

// adapt has d train an adapter and a classifier's head, and nothing else.
func (m *Model) adapt(d *files.Trainable) (err error) {
	m.baseDigest = sha256.New()
	d.Rank, d.Scale, d.Digest = m.lora.Rank, float32(m.lora.alpha()/float64(m.lora.Rank)), m.baseDigest
	d.Adapts = func(layer string) bool {
		return !beginsWith(layer+".", allHeads) && !strings.HasPrefix(layer, "dense_")
	}
	d.Tunes = func(name string) bool { return beginsWith(name, taskHeads) }
	if m.output == Words {
		d.Adds = func(string) bool { return false }
	}
	m.base, err = place.BaseFor(m.name)
	return err
}

// adaptedLayer finds what PEFT needs of its name to tell it from the heads: all after the block's number.
var adaptedLayer = regexp.MustCompile(`^.*\.\d+\.(.+)\.lora_[AB]\.weight$`)

// adapterFiles returns PEFT's settings, and the labels that it has no place for.
func (m *Model) adapterFiles() map[string][]byte {
	targets, heads := map[string]bool{}, map[string]bool{}
	for _, t := range m.tensors {
		if name := t.pieces[0].Name; adaptedLayer.MatchString(name) {
			targets[adaptedLayer.FindStringSubmatch(name)[1]] = true
		} else if head, _, _ := strings.Cut(name, "."); t.dir == "" {
			heads[head] = true
		}
	}
	config := map[string]any{
		"peft_type": "LORA", "base_model_name_or_path": m.base.Name, "r": m.lora.Rank, "lora_alpha": m.lora.alpha(), "lora_dropout": 0, "bias": "none",
		"target_modules": slices.Sorted(maps.Keys(targets)), "modules_to_save": slices.Sorted(maps.Keys(heads)),
		"fan_in_fan_out": m.source.Transposes, "inference_mode": true,
	}
	task := map[Output]string{Classes: "SEQ_CLS", Scores: "SEQ_CLS", Tags: "TOKEN_CLS", Vectors: "FEATURE_EXTRACTION"}[m.output]
	if task == "" {
		task = map[family.Kind]string{family.Decoder: "CAUSAL_LM", family.EncoderDecoder: "SEQ_2_SEQ_LM"}[m.net.Kind]
	}
	for key, value := range map[string]string{"task_type": task, "revision": m.base.Revision} {
		if value != "" {
			config[key] = value
		}
	}
	own := map[string][]byte{files.AdapterConfig: jsonFile(config)}
	if m.labels != nil {
		head := map[string]json.RawMessage{}
		for _, key := range files.HeadSettings {
			head[key] = m.config[key]
		}
		own[files.AdapterHead] = jsonFile(head)
	}
	if m.output == Scores && m.files.model["modules.json"] == nil { // without a recipe, a CrossEncoder looks for config.json
		own["modules.json"] = jsonFile([]any{map[string]any{"idx": 0, "name": "0", "path": "", "type": "sentence_transformers.models.Transformer"}})
		own["sentence_bert_config.json"] = jsonFile(map[string]string{"transformer_task": "sequence-classification"})
		own[recipe.ModelConfig] = jsonFile(map[string]string{"model_type": "CrossEncoder"})
	}
	return own
}
