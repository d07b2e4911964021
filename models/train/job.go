package train

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"

	"github.com/heed/heed/models/internal/family"
	"github.com/heed/heed/models/internal/place"
	"github.com/heed/heed/models/tokenizer"
	"github.com/heed/heed/models/train/data"
)

// A job is a model with its data. What a step gets follows from the plan and the step's number alone.
type job struct {
	model          *Model
	plan           Plan
	train, heldOut Corpus
	need           estimate
	masking        string   // the checksum of what masks and pairs are drawn from
	memories       []Memory // Transformer-XL's, one for each example of a step

	epoch int
	order []int // of the examples in it
}

func inData(err error) error { return fmt.Errorf("the data: %w", err) }

// newReader reads the data, and then the model for the objective that it calls for.
func newReader(o origin, in io.Reader, plan Plan, opts RunOptions) (*Reader, error) {
	table, err := data.Open(in, data.Options{Format: plan.Format, Columns: plan.Columns, IDs: plan.IDs, Warn: opts.Warn})
	if err != nil {
		return nil, inData(err)
	}
	objective, err := o.objectiveFor(plan, table)
	if err != nil {
		return nil, err
	}
	r, spec := &Reader{Plan: plan, ctx: opts.Context, digest: sha256.New()}, objective.Spec()
	if plan.Labels != nil && spec.Output != Tags && spec.Output != Classes {
		return nil, fmt.Errorf("labels are named, but the objective %q takes none", spec.Name)
	}
	r.all, err = table.Select(spec.Columns...)
	if tags, ok := objective.(tagging); ok && err == nil {
		r.Labels, err = tags.labels(r, o)
	} else if spec.classifies() && err == nil {
		r.Labels, err = data.Labels(r.all)
	}
	if err != nil {
		return nil, inData(err)
	}
	r.parted = slices.ContainsFunc(r.all, func(l data.Row) bool { return l.AfterBlank })
	if r.Tokenizer, err = place.Tokenizer(o.folder, o.file); err != nil && !plan.IDs {
		if errors.Is(err, tokenizer.ErrNotFound) || errors.Is(err, tokenizer.ErrUnsupported) {
			err = fmt.Errorf("%w; it can still be trained on token ids", err)
		}
		return nil, o.named(err)
	}
	if r.model, err = o.load(LoadOptions{Labels: r.Labels, Objective: objective, LoRA: plan.LoRA, NewHead: plan.NewHead}); err != nil {
		return nil, err
	}
	r.followRecipe()
	return r, r.settle(r.model)
}

func (r *Reader) holdOut() (kept, held []data.Row) {
	spec, random := r.model.objective.Spec(), stream(r.Seed, forHoldingOut, 0)
	if r.UsualHeldOut {
		r.HeldOut = min(0.1, float64(spec.UsualHeldOut)/float64(len(r.all)))
	}
	if spec.byFirstCell {
		return data.HoldOutGroups(r.all, r.HeldOut, random)
	}
	return data.HoldOut(r.all, r.HeldOut, len(spec.Columns) > 1, random)
}

func newJob(o origin, in io.Reader, plan Plan, opts RunOptions) (*job, error) {
	r, err := newReader(o, in, plan, opts)
	if err != nil {
		return nil, err
	}
	r.warnOfSpecialTokens(r.all, opts)
	kept, held := r.holdOut()
	j, objective := &job{model: r.model, plan: r.Plan}, r.model.objective
	if j.train, err = objective.Examples(r, kept); err == nil && len(held) > 0 {
		j.heldOut, err = objective.Examples(r, held)
	}
	if r.HeldOut > 0 && len(held) == 0 {
		r.note("there will be no score: a share of %v of %d lines holds out none", r.HeldOut, len(r.all))
	}
	if r.cut > 0 && r.model.output == Vectors {
		r.note("texts that are cut at %d tokens: %d in %d rows", r.Length, r.cut, len(r.all))
	} else if r.cut > 0 {
		r.note("texts that are cut at %d tokens: %d of %d", r.Length, r.cut, len(r.all))
	}
	if err != nil {
		return nil, inData(err)
	}
	for _, note := range r.notes {
		opts.warnf("%s", note)
	}
	if len(j.train.Examples) == 0 {
		return nil, inData(errors.New("it gives no examples"))
	}
	if j.need, err = r.model.estimate(j.train.Examples, plan.Batch, opts.Recompute); err != nil {
		return nil, err
	}
	j.masking = fmt.Sprintf("%x", r.digest.Sum(nil))
	if r.model.net.Kind == family.SegmentDecoder {
		j.memories = make([]Memory, min(plan.Batch*plan.Accumulate, len(j.train.Examples)))
	}
	return j, r.model.start(plan.Seed)
}

func (c Corpus) example(index int, random *rand.Rand) (Example, error) {
	if c.Draw == nil {
		return c.Examples[index], nil
	}
	return c.Draw(index, random)
}

// batch returns the examples of the step after so many.
func (j *job) batch(done int) ([]Example, error) {
	if j.memories != nil {
		return j.segments(done), nil
	}
	size, count := int64(j.plan.Batch*j.plan.Accumulate), int64(len(j.train.Examples))
	examples := make([]Example, size)
	for i := range examples {
		use := int64(done)*size + int64(i)
		if epoch := int(use / count); j.order == nil || epoch != j.epoch {
			j.epoch, j.order = epoch, stream(j.plan.Seed, forOrder, uint64(epoch)).Perm(int(count))
		}
		index := j.order[use%count]
		if j.plan.FixedMasks {
			use = int64(index)
		}
		var err error
		if examples[i], err = j.train.example(index, stream(j.plan.Seed, forMasks, uint64(use))); err != nil {
			return nil, err
		}
	}
	return examples, nil
}

// segments has each memory read on through the text, from a place of its own. It forgets at the text's start.
func (j *job) segments(done int) []Example {
	examples, count := make([]Example, len(j.memories)), int64(len(j.train.Examples))
	for lane := range examples {
		index := (int64(lane)*count/int64(len(examples)) + int64(done)) % count
		if index == 0 {
			j.memories[lane] = Memory{}
		}
		examples[lane] = j.train.Examples[index]
		examples[lane].Memory = &j.memories[lane]
	}
	return examples
}

// heldOutExamples have the same masks in every run.
func (j *job) heldOutExamples() (examples []Example, err error) {
	examples, memory := make([]Example, len(j.heldOut.Examples)), new(Memory)
	for i := 0; i < len(examples) && err == nil; i++ {
		if examples[i], err = j.heldOut.example(i, stream(0, forEvaluation, uint64(i))); j.memories != nil {
			examples[i].Memory = memory
		}
	}
	return examples, err
}
