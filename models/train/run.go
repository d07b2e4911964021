package train

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/layer"
	"github.com/heed/heed/tensor"
)

// RunOptions adjusts [Run], and changes no bit of its result. The zero value is the usual case.
type RunOptions struct {
	// SaveEvery is the steps from one save to the next. Left at zero, there is one every minute.
	SaveEvery int
	// Overwrite lets the run replace a model in the output folder, even its input, or another run there.
	// The old model's tokenizer goes with it.
	Overwrite bool
	// Report, if not nil, is called after each step.
	Report func(Step)
	// Progress, if not nil, is shown a bar for each download.
	Progress io.Writer
	// Context, if not nil, can stop the run after its present step. It then saves, and returns an error
	// that wraps the context's.
	Context context.Context
	// Threads is the most goroutines to use: 0 means GOMAXPROCS, and 1 only the caller's.
	Threads int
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
// the table losses.tsv and the state training.safetensors. All of the data is checked before anything is written.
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
	o, err := find(opts.Context, model, opts.Progress)
	if err != nil {
		return Result{}, err
	}
	j, err := newJob(o, data, plan)
	if err != nil {
		return Result{}, err
	}
	r := &run{job: j, out: out, opts: opts, identity: j.identify(), usualRate: plan.Rate == 0}
	unlock, err := r.claim()
	if err != nil {
		return Result{}, err
	}
	defer unlock()
	if err := r.resume(); err != nil {
		return Result{}, err
	}
	result := Result{Resumed: len(r.history), HeldOut: len(j.heldOut.examples)}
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
}

// claim makes the folder, and keeps other runs out of it.
func (r *run) claim() (unlock func(), err error) {
	if r.inPlace() && !r.opts.Overwrite {
		return nil, fmt.Errorf("%s is the model's own folder; name another, or ask to overwrite it", r.out)
	}
	if err := os.MkdirAll(r.out, 0o777); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(r.out, "training.lock"))
	if locked, err := lock.TryLock(); !locked {
		return nil, cmp.Or(err, fmt.Errorf("another run is writing to %s", r.out))
	}
	return func() {
		_ = os.Remove(lock.Path()) // a lock that is left over does no harm
		lock.Close()
	}, nil
}

func (r *run) inPlace() bool {
	in, _ := os.Stat(r.model.name)
	out, _ := os.Stat(r.out)
	return os.SameFile(in, out)
}

func (r *run) resume() error {
	state := filepath.Join(r.out, stateName)
	switch err := r.loadState(state, r.inPlace()); {
	case err == nil && len(r.history) > r.plan.Steps:
		return fmt.Errorf("%s has had %d steps, which is more than the plan's %d", state, len(r.history), r.plan.Steps)
	case err == nil:
		r.saved = len(r.history)
	case errors.Is(err, errOtherRun) && !r.opts.Overwrite:
		return fmt.Errorf("%s: %w; name another folder, or ask to overwrite it", state, err)
	case errors.Is(err, fs.ErrNotExist) && !r.opts.Overwrite:
		for _, name := range append([]string{"config.json", "model.safetensors", "model.safetensors.index.json"}, companions...) {
			if _, err := os.Lstat(filepath.Join(r.out, name)); err == nil {
				return fmt.Errorf("%s has a %s, and no run to resume; name another folder, or ask to overwrite it", r.out, name)
			}
		}
	case !errors.Is(err, errOtherRun) && !errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%s: %w", state, err)
	}
	return nil
}

func (r *run) takeSteps() error {
	table, err := os.Create(filepath.Join(r.out, "losses.tsv"))
	if err != nil {
		return err
	}
	defer table.Close()
	_, err = fmt.Fprintln(table, "step\tloss\trate\tgradient_norm")
	for listed, lastSave := 0, time.Now(); err == nil; {
		for ; listed < len(r.history) && err == nil; listed++ {
			step := r.history[listed]
			_, err = fmt.Fprintf(table, "%d\t%v\t%v\t%v\n", listed+1, step.Loss, step.Rate, step.Norm)
		}
		done, every := len(r.history), r.opts.SaveEvery
		switch stopped := r.opts.Context.Err(); {
		case err != nil:
		case done == r.plan.Steps:
			return r.save()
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
	step.Rate = r.plan.rate(step.Number, r.model.translates())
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

// save writes the state first, since the folder can be made again from that.
func (r *run) save() error {
	done := len(r.history)
	if done == 0 {
		return nil
	}
	if done > r.saved {
		if err := r.probe(); err != nil {
			return r.failed(done, err)
		}
		if err := r.clearOut(); err != nil {
			return err
		}
		if err := r.saveState(filepath.Join(r.out, stateName)); err != nil {
			return err
		}
	}
	r.saved = done
	return r.model.save(r.out)
}

// clearOut keeps the tokenizer of a model that is overwritten from being taken for the new one's.
func (r *run) clearOut() error {
	if r.saved > 0 || !r.opts.Overwrite {
		return nil
	}
	for _, name := range companions {
		if _, err := fs.Stat(r.model.folder, name); errors.Is(err, fs.ErrNotExist) {
			if err := os.Remove(filepath.Join(r.out, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}

// probe keeps weights that no longer work from replacing those that did.
func (r *run) probe() error {
	for _, p := range r.model.parameters {
		if !layer.Finite(tensor.RowMajor(p.Values, 1, len(p.Values))) {
			return ErrDiverged
		}
	}
	examples := make([]Example, min(len(r.train.examples), r.plan.Batch))
	for i := range examples {
		var err error
		if examples[i], err = r.train.example(i, stream(0, forEvaluation, uint64(i))); err != nil {
			return err
		}
	}
	_, err := r.model.Evaluate(examples, PassOptions{Threads: r.opts.Threads})
	return err
}
