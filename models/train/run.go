package train

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/hub"
	"github.com/heed/heed/models/internal/files"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/tensor"
)

// RunOptions adjusts [Run], and changes no bit of its result. The zero value is the usual case.
type RunOptions struct {
	// SaveEvery is the steps from one save to the next. Left at zero, there is one every minute.
	SaveEvery int
	// Overwrite lets the run replace a model in the output folder, even its input, or another run there.
	// It then starts afresh. Only a run whose output is its input, which has lost its first weights, still resumes.
	Overwrite bool
	// Recompute is that of [PassOptions].
	Recompute bool
	// Begin, if not nil, is called before the first step that this call takes.
	Begin func(Start)
	// Report, if not nil, is called after each step.
	Report func(Step)
	// Warn, if not nil, is told before the first step what its caller may not expect, such as that texts are cut.
	Warn func(message string)
	// Progress, if not nil, is told how downloads advance.
	Progress func(hub.Progress)
	// Context, if not nil, can stop the run after its present step. It then saves, and returns an error
	// that wraps the context's.
	Context context.Context
	// Threads is the most goroutines to use: 0 means GOMAXPROCS, and 1 only the caller's.
	Threads int
}

func (o RunOptions) warnf(format string, args ...any) {
	if o.Warn != nil {
		o.Warn(fmt.Sprintf(format, args...))
	}
}

// A Start says what a run is about to do.
type Start struct {
	Objective            string // its name
	Examples, Parameters int    // to train on, and to train
	Memory               uint64 // an estimate, in bytes
	Recomputes           bool
}

// A Step is one that has been taken.
type Step struct {
	Number     int // from 1
	Loss, Rate float64
	Tokens     int // that the model read
}

// A Result is what a finished run found.
type Result struct {
	// Resumed is how many steps had been taken before this call.
	Resumed int
	// HeldOut is the number of examples that were not trained on, and Score is the model's on them.
	HeldOut int
	Score
	// Before is that of the first weights. It is zero for texts, translations and classifiers, and if a run in place was resumed.
	Before Score
	// Objective is the name of the one that was trained by.
	Objective string
}

// Run trains a model, as [Load] reads it, on lines of text. It leaves a Hugging Face folder or a PEFT adapter in out, with
// the table losses.tsv and the state training.safetensors. No file there changes before the first good save.
//
// If out has the state of the same run, Run resumes from it, and ends with the same bits as a run that
// never stopped. If the loss stops being finite, the error matches [ErrDiverged], and the last save stays.
func Run(model string, data io.Reader, out string, plan Plan, opts RunOptions) (Result, error) {
	if opts.SaveEvery < 0 || opts.Threads < 0 {
		return Result{}, fmt.Errorf("option SaveEvery is %d and Threads %d, but each must be 0 or more", opts.SaveEvery, opts.Threads)
	}
	if err := plan.check(); err != nil {
		return Result{}, err
	}
	opts.Context = cmp.Or(opts.Context, context.Background())
	release, err := files.Claim(out) // first, since it completes a save that the model may be part of
	if err != nil {
		return Result{}, err
	}
	defer release()
	o, err := find(opts.Context, model, opts.Progress)
	if err != nil {
		return Result{}, err
	}
	if sameFile(model, out) && !opts.Overwrite && plan.LoRA.Rank == 0 {
		return Result{}, fmt.Errorf("%s is the model's own folder; name another, or ask to overwrite it", out)
	}
	j, err := newJob(o, data, plan, opts)
	if err != nil {
		return Result{}, err
	}
	if err := j.model.checkBeside(out); err != nil {
		return Result{}, err
	}
	r := &run{job: j, out: out, opts: opts, identity: j.identify(), usualRate: plan.Rate == 0, inPlace: sameFile(model, out)}
	if err := r.resume(); err != nil {
		return Result{}, err
	}
	if err := r.checkOut(data); err != nil {
		return Result{}, err
	}
	result := Result{Resumed: len(r.history), HeldOut: len(j.heldOut.Examples), Objective: j.model.objective.Spec().Name}
	if opts.Begin != nil && result.Resumed < plan.Steps {
		opts.Begin(Start{result.Objective, len(j.train.Examples), j.model.countParameters(), uint64(j.need.bytes), j.need.recomputes})
	}
	if result.Resumed == 0 {
		if err := r.scoreFirstWeights(); err != nil {
			return result, err
		}
	}
	if err := r.takeSteps(); err != nil {
		return result, err
	}
	result.Before = r.before
	result.Score, err = r.score()
	return result, err
}

// score returns that of the held-out examples, if there are any.
func (r *run) score() (Score, error) {
	examples, err := r.heldOutExamples()
	if err != nil || len(examples) == 0 {
		return Score{}, err
	}
	return r.model.Evaluate(examples, PassOptions{AtOnce: r.plan.Batch, Context: r.opts.Context, Threads: r.opts.Threads})
}

// scoreFirstWeights is for the objectives that a trained model is tuned by.
func (r *run) scoreFirstWeights() (err error) {
	if spec := r.model.objective.Spec(); spec.UsualHeldOut > 0 && !spec.classifies() {
		r.before, err = r.score()
	}
	return err
}

// A run is a job with a folder to write to.
type run struct {
	*job
	out       string
	opts      RunOptions
	identity  identity
	before    Score
	history   []record
	saved     int  // steps
	usualRate bool // the plan left it to the model
	inPlace   bool // out is the model's folder
}

func (r *run) takeSteps() (err error) {
	for lastSave := time.Now(); err == nil; {
		done, every := len(r.history), r.opts.SaveEvery
		switch stopped := r.opts.Context.Err(); {
		case done == r.plan.Steps:
			return r.save()
		case stopped != nil && done == 0:
			return fmt.Errorf("stopped before the first step: %w", stopped)
		case stopped != nil && r.opts.Overwrite && !r.inPlace:
			return cmp.Or(r.save(), fmt.Errorf("stopped after step %d, from which the run can be resumed without -overwrite: %w", done, stopped))
		case stopped != nil:
			return cmp.Or(r.save(), fmt.Errorf("stopped after step %d, from which the run can be resumed: %w", done, stopped))
		case done > r.saved && (every > 0 && done%every == 0 || every == 0 && time.Since(lastSave) >= time.Minute):
			err, lastSave = r.save(), time.Now()
		default:
			err = r.step()
		}
	}
	return err
}

func (r *run) step() error {
	step := Step{Number: len(r.history) + 1}
	examples, err := r.batch(step.Number - 1)
	if err != nil {
		return err
	}
	step.Loss, err = r.model.Backward(examples, PassOptions{
		AtOnce: r.plan.Batch, Seed: stream(r.plan.Seed, forDropout, uint64(step.Number)).Uint64(), NoDropout: r.plan.NoDropout,
		Smoothing: float32(r.plan.Smoothing), Recompute: r.opts.Recompute, Threads: r.opts.Threads,
	})
	if err != nil {
		return r.failed(step.Number, err)
	}
	step.Rate = r.plan.rate(step.Number, r.model.objective.Spec().InverseSqrtDecay)
	norm, err := r.model.Update(step.Rate, cmp.Or(r.plan.Clip, math.Inf(1)), kernels.AdamWOptions{WeightDecay: r.plan.WeightDecay, Threads: r.opts.Threads})
	if err != nil {
		return r.failed(step.Number, err)
	}
	r.history = append(r.history, record{float32(step.Rate), float32(step.Loss), float32(norm)})
	for _, e := range examples {
		step.Tokens += e.tokens()
	}
	if r.opts.Report != nil {
		r.opts.Report(step)
	}
	return nil
}

func (r *run) failed(step int, err error) error {
	if r.saved == 0 {
		return fmt.Errorf("step %d: %w; nothing has been saved", step, err)
	}
	return fmt.Errorf("step %d: %w; the save of step %d stays", step, err, r.saved)
}

func (r *run) save() error {
	done := len(r.history)
	if done > r.saved {
		if err := r.probe(); err != nil {
			return r.failed(done, err)
		}
	}
	if err := r.change().Commit(r.out); err != nil {
		return fmt.Errorf("saving step %d: %w", done, err)
	}
	r.saved = done
	return nil
}

// change returns what the next save does.
func (r *run) change() files.Change {
	c := r.model.changeTo(r.out, r.saved == 0 && r.opts.Overwrite)
	c.Writes[stateName], c.Writes[lossesName] = r.writeState, r.writeLosses
	c.Aside = []string{stateName, lossesName}
	return c
}

const lossesName, lossesHeader = "losses.tsv", "step\tloss\trate\tgradient_norm\n"

func (r *run) writeLosses(w io.Writer) error {
	_, err := io.WriteString(w, lossesHeader)
	for i := 0; i < len(r.history) && err == nil; i++ {
		_, err = fmt.Fprintf(w, "%d\t%v\t%v\t%v\n", i+1, r.history[i].Loss, r.history[i].Rate, r.history[i].Norm)
	}
	return err
}

// probe keeps weights that no longer work from replacing those that did.
func (r *run) probe() error {
	for _, p := range r.model.parameters {
		if !nn.Finite(tensor.RowMajor(p.Values, 1, len(p.Values)), 1) {
			return ErrDiverged
		}
	}
	examples := make([]Example, min(len(r.train.Examples), r.plan.Batch, 16))
	for i := range examples {
		var err error
		if examples[i], err = r.train.example(i, stream(0, forEvaluation, uint64(i))); err != nil {
			return err
		}
	}
	_, err := r.model.Evaluate(examples, PassOptions{AtOnce: 1, Threads: r.opts.Threads})
	return err
}
