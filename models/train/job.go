package train

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"

	"github.com/heed/heed/internal/rows"
	"github.com/heed/heed/models/internal/family"
	"github.com/heed/heed/models/tokenizer"
)

// A job is a model with its data. What a step gets follows from the plan and the step's number alone.
type job struct {
	model          *Model
	plan           Plan
	train, heldOut corpus
	masking        string   // the checksum of what masks and pairs are drawn from
	memories       []Memory // Transformer-XL's, one for each example of a step

	epoch int
	order []int // of the examples in it
}

func newJob(o origin, data io.Reader, plan Plan, opts RunOptions) (*job, error) {
	inData := func(err error) error { return fmt.Errorf("the data: %w", err) }
	table := plan.Classify || o.modelType == family.Marian
	fields := []rows.Field{rows.Text}
	if plan.Classify {
		fields = []rows.Field{rows.Label, rows.First, rows.Second}
	} else if table {
		fields = []rows.Field{rows.Source, rows.Target}
	}
	lines, err := readLines(data, plan, opts, fields...)
	var labels []string
	if err == nil && plan.Classify {
		labels, err = labelsOf(lines)
	}
	if err != nil {
		return nil, inData(err)
	}
	r := reader{Plan: plan, ctx: opts.Context, digest: sha256.New(), parted: slices.ContainsFunc(lines, func(l line) bool { return l.afterBlank })}
	if r.tokenizer, err = tokenizer.LoadFS(o.folder); err != nil && !plan.IDs {
		if errors.Is(err, tokenizer.ErrNotFound) || errors.Is(err, tokenizer.ErrUnsupported) {
			err = fmt.Errorf("%w; it can still be trained on token ids", err)
		}
		return nil, o.named(err)
	}
	if r.Model, err = o.load(LoadOptions{Labels: labels, NewHead: plan.NewHead, Seed: plan.Seed}); err != nil {
		return nil, err
	}
	if err := r.settle(r.Model); err != nil {
		return nil, err
	}
	j := &job{model: r.Model, plan: r.Plan}
	r.warnOfSpecialTokens(lines, opts)
	kept, held := holdOut(lines, plan.HeldOut, table, plan.Seed)
	if j.train, err = r.corpus(kept); err == nil && len(held) > 0 {
		j.heldOut, err = r.corpus(held)
	}
	if err != nil {
		return nil, inData(err)
	}
	if err := r.fits(j.train.examples, plan.Batch); err != nil {
		return nil, err
	}
	if plan.HeldOut > 0 && len(held) == 0 {
		opts.warnf("there will be no score: a share of %v of %d lines holds out none", plan.HeldOut, len(lines))
	}
	if r.cut > 0 {
		opts.warnf("texts that are cut at %d tokens: %d of %d", r.Length, r.cut, len(lines))
	}
	j.masking = fmt.Sprintf("%x", r.digest.Sum(nil))
	if r.net.Kind == family.SegmentDecoder {
		j.memories = make([]Memory, min(plan.Batch*plan.Accumulate, len(j.train.examples)))
	}
	return j, nil
}

func (c corpus) example(index int, random *rand.Rand) (Example, error) {
	if c.draw == nil {
		return c.examples[index], nil
	}
	return c.draw(index, random)
}

// batch returns the examples of the step after so many.
func (j *job) batch(done int) ([]Example, error) {
	if j.memories != nil {
		return j.segments(done), nil
	}
	size, count := int64(j.plan.Batch*j.plan.Accumulate), int64(len(j.train.examples))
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
	examples, count := make([]Example, len(j.memories)), int64(len(j.train.examples))
	for lane := range examples {
		index := (int64(lane)*count/int64(len(examples)) + int64(done)) % count
		if index == 0 {
			j.memories[lane] = Memory{}
		}
		examples[lane] = j.train.examples[index]
		examples[lane].Memory = &j.memories[lane]
	}
	return examples
}

// heldOutExamples have the same masks in every run.
func (j *job) heldOutExamples() (examples []Example, err error) {
	examples, memory := make([]Example, len(j.heldOut.examples)), new(Memory)
	for i := 0; i < len(examples) && err == nil; i++ {
		if examples[i], err = j.heldOut.example(i, stream(0, forEvaluation, uint64(i))); j.memories != nil {
			examples[i].Memory = memory
		}
	}
	return examples, err
}
