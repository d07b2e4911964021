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
}

// Run trains a model, as [Load] reads it, on lines of text. It leaves a Hugging Face folder in out, with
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
	if sameFile(model, out) && !opts.Overwrite {
		return Result{}, fmt.Errorf("%s is the model's own folder; name another, or ask to overwrite it", out)
	}
	j, err := newJob(o, data, plan, opts)
	if err != nil {
		return Result{}, err
	}
	r := &run{job: j, out: out, opts: opts, identity: j.identify(), usualRate: plan.Rate == 0, inPlace: sameFile(model, out)}
	if err := r.resume(); err != nil {
		return Result{}, err
	}
	if err := r.checkOut(data); err != nil {
		return Result{}, err
	}
	result := Result{Resumed: len(r.history), HeldOut: len(j.heldOut.Examples)}
	if err := r.takeSteps(); err != nil || result.HeldOut == 0 {
		return result, err
	}
	examples, err := j.heldOutExamples()
	if err == nil {
		result.Score, err = j.model.Evaluate(examples, PassOptions{AtOnce: plan.Batch, Context: opts.Context, Threads: opts.Threads})
	}
	return result, err
}

// A run is a job with a folder to write to.
type run struct {
	*job
	out       string
	opts      RunOptions
	identity  identity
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
		Smoothing: float32(r.plan.Smoothing), Threads: r.opts.Threads,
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
		step.Tokens += len(e.IDs) + len(e.Target)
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
	examples := make([]Example, min(len(r.train.Examples), r.plan.Batch))
	for i := range examples {
		var err error
		if examples[i], err = r.train.example(i, stream(0, forEvaluation, uint64(i))); err != nil {
			return err
		}
	}
	_, err := r.model.Evaluate(examples, PassOptions{AtOnce: 1, Threads: r.opts.Threads})
	return err
}
