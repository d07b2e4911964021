package train

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"

	"github.com/heed/heed/models/internal/family"
	"github.com/heed/heed/models/tokenizer"
	"github.com/heed/heed/models/train/data"
)

// A job is a model with its data. What a step gets follows from the plan and the step's number alone.
type job struct {
	model          *Model
	plan           Plan
	train, heldOut Corpus
	masking        string   // the checksum of what masks and pairs are drawn from
	memories       []Memory // Transformer-XL's, one for each example of a step

	epoch int
	order []int // of the examples in it
}

func newJob(o origin, in io.Reader, plan Plan, opts RunOptions) (*job, error) {
	inData := func(err error) error { return fmt.Errorf("the data: %w", err) }
	objective := plan.Objective
	if objective == nil {
		objective = o.usualObjective(plan.Classify)
	}
	spec := objective.Spec()
	lines, err := data.Read(in, data.Options{Format: plan.Format, Columns: plan.Columns, IDs: plan.IDs, Warn: opts.Warn}, spec.Columns...)
	var labels []string
	if err == nil && spec.classifies() {
		labels, err = data.Labels(lines)
	}
	if err != nil {
		return nil, inData(err)
	}
	r := &Reader{Plan: plan, ctx: opts.Context, digest: sha256.New(), parted: slices.ContainsFunc(lines, func(l data.Row) bool { return l.AfterBlank })}
	if r.Tokenizer, err = tokenizer.LoadFS(o.folder); err != nil && !plan.IDs {
		if errors.Is(err, tokenizer.ErrNotFound) || errors.Is(err, tokenizer.ErrUnsupported) {
			err = fmt.Errorf("%w; it can still be trained on token ids", err)
		}
		return nil, o.named(err)
	}
	if r.model, err = o.load(LoadOptions{Labels: labels, NewHead: plan.NewHead}); err != nil {
		return nil, err
	}
	r.model.objective = objective
	if err := r.settle(r.model); err != nil {
		return nil, err
	}
	j := &job{model: r.model, plan: r.Plan}
	r.warnOfSpecialTokens(lines, opts)
	kept, held := data.HoldOut(lines, plan.HeldOut, len(spec.Columns) > 1, stream(plan.Seed, forHoldingOut, 0))
	if j.train, err = objective.Examples(r, kept); err == nil && len(held) > 0 {
		j.heldOut, err = objective.Examples(r, held)
	}
	if err == nil && len(j.train.Examples) == 0 {
		err = errors.New("it gives no examples")
	}
	if err != nil {
		return nil, inData(err)
	}
	if err := r.model.fits(j.train.Examples, plan.Batch); err != nil {
		return nil, err
	}
	if plan.HeldOut > 0 && len(held) == 0 {
		opts.warnf("there will be no score: a share of %v of %d lines holds out none", plan.HeldOut, len(lines))
	}
	if r.cut > 0 {
		opts.warnf("texts that are cut at %d tokens: %d of %d", r.Length, r.cut, len(lines))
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
