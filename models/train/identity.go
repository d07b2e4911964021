package train

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strconv"
	"strings"
)

// An identity is what two runs must share for one to resume the other: a text for each setting.
type identity map[string]string

// identify must be called before any step.
func (j *job) identify() identity {
	model, data := sha256.New(), sha256.New()
	for _, t := range slices.SortedFunc(slices.Values(j.model.tensors), func(a, b *storedTensor) int { return cmp.Compare(a.name, b.name) }) {
		model.Write(t.view(values).Data())
	}
	if j.model.baseDigest != nil {
		model.Write(j.model.baseDigest.Sum(nil))
	}
	for _, e := range slices.Concat(j.train.Examples, j.heldOut.Examples) {
		var numbers []byte
		for _, list := range [][]int{e.IDs, e.Types, e.Labels, {e.Class}} {
			numbers = appendList(numbers, list)
		}
		for _, text := range e.Texts {
			numbers = appendList(appendList(numbers, text.IDs), []int{len(e.Texts), text.Prompt})
		}
		if e.Score != 0 {
			numbers = binary.LittleEndian.AppendUint32(numbers, math.Float32bits(e.Score))
		}
		data.Write(numbers)
		if j.plan.Objective != nil { // the usual targets follow from the labels
			fmt.Fprint(data, e.Target)
		}
	}
	p, id := j.plan, identity{"model": fmt.Sprintf("%x", model.Sum(nil)), "data": fmt.Sprintf("%x", data.Sum(nil))}
	for key, value := range map[string]any{
		"batch": p.Batch, "accumulate": p.Accumulate, "rate": p.Rate, "weight decay": p.WeightDecay, "clip": p.Clip, "smoothing": p.Smoothing,
		"held-out share": p.HeldOut, "length": p.Length, "fixed masks": p.FixedMasks, "no dropout": p.NoDropout, "seed": p.Seed,
		"steps": p.Steps, "warm-up": p.Warmup, "masking": j.masking, headDropout: j.model.output == Classes && j.model.headDropsInput(),
	} {
		id[key] = fmt.Sprint(value)
	}
	if p.Objective != nil {
		id["objective"] = fmt.Sprintf("%T %s", p.Objective, p.Objective.Spec().Name)
	} else if name := j.model.objective.Spec().Name; name != Text && name != Classify && name != Translate { // config.json tells those
		id["objective"] = name
	}
	if lora := j.model.lora; lora.Rank > 0 {
		adapter := fmt.Sprintf("rank %d, alpha %v", lora.Rank, lora.alpha())
		if lora.Quantize != 0 {
			adapter += fmt.Sprintf(", quantised to %v", lora.Quantize)
		}
		id["adapter"] = adapter
	}
	if j.model.output == Vectors {
		id["recipe"] = j.model.recipeDigest()
	}
	id.addConfig(j.model.config)
	return id
}

func appendList(numbers []byte, list []int) []byte {
	numbers = binary.AppendUvarint(numbers, uint64(len(list)))
	for _, n := range list {
		numbers = binary.AppendVarint(numbers, int64(n))
	}
	return numbers
}

// recipeDigest covers the settings of the modules. Their weights are among the model's.
func (m *Model) recipeDigest() string {
	sum := sha256.New()
	fmt.Fprint(sum, m.recipe.Poolings, m.recipe.Width)
	for _, name := range slices.Sorted(maps.Keys(m.files.model)) {
		if name == "modules.json" || path.Base(name) == "config.json" {
			sum.Write(m.files.model[name])
		}
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// headDropout is a key, since runs that began as version 1 have none.
const headDropout = "dropout before the head"

// ofConfig leads the keys that come from config.json.
const ofConfig = "config.json's "

func (id identity) addConfig(config map[string]json.RawMessage) {
	for key, text := range config {
		var value any
		if json.Unmarshal(text, &value) == nil { // so that spelling does not count
			text, _ = json.Marshal(value)
		}
		if key != "transformers_version" && key != "_name_or_path" {
			id[ofConfig+key] = string(text)
		}
	}
}

// errOtherRun is the cause of the error for a state that is sound, but not this run's.
var errOtherRun = errors.New("it is from another run")

// match allows only more steps than were planned, and with them the usual warm-up for so many.
func (id identity) match(saved identity) error {
	number := func(id identity, key string) int {
		n, _ := strconv.Atoi(id[key]) // zero if it is absent
		return n
	}
	usualWarmup := func(id identity) bool { return number(id, "warm-up") == DefaultPlan(number(id, "steps")).Warmup }
	digests := map[string]string{"model": "weights", "data": "data", "masking": "special tokens or documents"}
	keys := slices.Concat(slices.Collect(maps.Keys(id)), slices.Collect(maps.Keys(saved)))
	slices.Sort(keys)
	for _, key := range keys {
		switch {
		case id[key] == saved[key] || digests[key] != "" || key == "warm-up" && usualWarmup(id) && usualWarmup(saved):
		case key == "steps" && number(id, key) > number(saved, key):
		case key == "steps":
			return fmt.Errorf("%w, of %d steps, which is more than the plan's %s", errOtherRun, number(saved, key), id[key])
		default:
			shown := func(text string) string { return strings.Trim(fmt.Sprintf("%.60q", cmp.Or(text, "not set")), `"`) }
			return fmt.Errorf("%w, whose %s was %s and not %s", errOtherRun, shown(key), shown(saved[key]), shown(id[key]))
		}
	}
	for _, key := range []string{"model", "data", "masking"} {
		if id[key] != saved[key] {
			return fmt.Errorf("%w, which began with other %s", errOtherRun, digests[key])
		}
	}
	return nil
}
