package train

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"

	"github.com/nlpodyssey/safetensors"

	"github.com/heed/heed/models/internal/source"
)

// The saved state is one safetensors file, which docs/training.md describes. Users keep it, so a change to
// it, or to what a step draws from the seed, needs a new version and a way to read the old.
const (
	stateName    = "training.safetensors"
	stateVersion = "1"
)

// An identity is what two runs must share for one to resume the other: a text for each setting.
type identity map[string]string

// identify must be called before any step.
func (j *job) identify() identity {
	model, data := sha256.New(), sha256.New()
	for _, t := range slices.SortedFunc(slices.Values(j.model.tensors), func(a, b *storedTensor) int { return cmp.Compare(a.name, b.name) }) {
		model.Write(t.view(values).Data())
	}
	for _, e := range slices.Concat(j.train.examples, j.heldOut.examples) {
		var numbers []byte
		for _, list := range [][]int{e.IDs, e.Types, e.Labels, {e.Class}} {
			numbers = binary.AppendUvarint(numbers, uint64(len(list)))
			for _, n := range list {
				numbers = binary.AppendVarint(numbers, int64(n))
			}
		}
		data.Write(numbers)
	}
	p, id := j.plan, identity{"model": fmt.Sprintf("%x", model.Sum(nil)), "data": fmt.Sprintf("%x", data.Sum(nil))}
	for key, value := range map[string]any{
		"batch": p.Batch, "accumulate": p.Accumulate, "rate": p.Rate, "weight decay": p.WeightDecay, "clip": p.Clip, "smoothing": p.Smoothing,
		"held-out share": p.HeldOut, "length": p.Length, "fixed masks": p.FixedMasks, "no dropout": p.NoDropout, "seed": p.Seed,
	} {
		id[key] = fmt.Sprint(value)
	}
	return id
}

// A record is a step's row in the table of losses.
type record struct{ Rate, Loss, Norm float32 }

var fields = map[string]func(*parameter) []float32{"weights/": values, "mean/": means, "square/": squares}

func (r *run) saveState(file string) error {
	plain := func(values []float32, shape ...int) floats { return floats{shape, func() []float32 { return values }} }
	var history []float32
	for _, step := range r.history {
		history = append(history, step.Rate, step.Loss, step.Norm)
	}
	tensors := map[string]floats{"history": plain(history, len(r.history), 3)}
	for _, t := range r.model.tensors {
		for prefix, field := range fields {
			if t.trained() {
				tensors[prefix+t.name] = t.view(field)
			}
		}
	}
	for lane, memory := range r.memories {
		tensors["memory/"+strconv.Itoa(lane)] = plain(memory.inputs, len(memory.inputs))
	}
	settings, err := json.Marshal(r.identity)
	if err != nil {
		return err
	}
	return writeTensors(file, tensors, map[string]string{"heed_training": stateVersion, "run": string(settings)})
}

// errOtherRun is the cause of the error for a state that is sound, but not this run's.
var errOtherRun = errors.New("it is from another run")

// loadState resumes from a file. After errOtherRun, nothing has changed.
func (r *run) loadState(file string, inPlace bool) error {
	data, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	_, header, err := safetensors.ReadMetadata(data)
	if err != nil {
		return fmt.Errorf("it is damaged: %w", err)
	}
	if version := header.Metadata()["heed_training"]; version != stateVersion {
		return source.Unsupportedf("its version is %.20q, but this heed reads only %s", version, stateVersion)
	}
	var saved identity
	stored, err := safetensors.Deserialize(data)
	if err = cmp.Or(err, json.Unmarshal([]byte(header.Metadata()["run"]), &saved)); err != nil {
		return fmt.Errorf("it is damaged: %w", err)
	}
	own, rate := maps.Clone(r.identity), r.plan.Rate
	if inPlace { // the saves have replaced the model that the run began with
		own["model"] = saved["model"]
		if r.usualRate && saved["rate"] == fmt.Sprint(freshRate) {
			own["rate"], rate = saved["rate"], freshRate
		}
	}
	if err := own.match(saved); err != nil {
		return err
	}
	r.identity, r.plan.Rate = own, rate
	return r.restore(stored)
}

func (id identity) match(saved identity) error {
	for _, key := range slices.Sorted(maps.Keys(id)) {
		if id[key] != saved[key] && key != "model" && key != "data" {
			return fmt.Errorf("%w, whose %s was %.40s and not %s", errOtherRun, key, saved[key], id[key])
		}
	}
	for _, key := range []string{"model", "data"} {
		if id[key] != saved[key] {
			return fmt.Errorf("%w, which began with other %s", errOtherRun, map[string]string{"model": "weights", "data": "data"}[key])
		}
	}
	return nil
}

func (r *run) restore(stored safetensors.SafeTensors) (err error) {
	read := func(name string, shape []uint64) []float32 {
		view, ok := stored.Tensor(name)
		if !ok || view.DType() != safetensors.F32 || shape != nil && !slices.Equal(view.Shape(), shape) {
			err = cmp.Or(err, fmt.Errorf("its tensor %q is missing, or does not fit the model", name))
			return nil
		}
		values := make([]float32, view.DataLen()/4)
		_, _ = binary.Decode(view.Data(), binary.LittleEndian, values) // they have the data's size
		return values
	}
	for _, t := range r.model.tensors {
		for prefix, field := range fields {
			if t.trained() {
				if values := read(prefix+t.name, t.view(field).Shape()); err == nil {
					t.scatter(field, values)
				}
			}
		}
	}
	for lane := range r.memories {
		r.memories[lane].inputs = read("memory/"+strconv.Itoa(lane), nil)
	}
	for history := read("history", nil); len(history) >= 3; history = history[3:] {
		r.history = append(r.history, record{history[0], history[1], history[2]})
	}
	r.model.updates = len(r.history)
	return cmp.Or(err, r.model.pack())
}
