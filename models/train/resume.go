package train

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/heed/heed/models/internal/files"
	"github.com/heed/heed/models/internal/nn"
)

const otherFolder = "name another folder, or ask to overwrite it"

var errOtherWeights = errors.New("it was not saved with the weights that are there now; remove it to keep those, or them to resume it")

// resume goes on from the state in the output folder, if there is one and it is this run's.
// A run in place cannot start afresh, since its first weights are gone.
func (r *run) resume() error {
	reader := &files.Reader{FS: os.DirFS(r.out)}
	defer reader.Close()
	if !reader.Has(stateName) {
		return nil
	}
	file, err := reader.Open(stateName)
	if err != nil {
		return fmt.Errorf("in %s: %w", r.out, err)
	}
	s, err := readState(file)
	name := filepath.Join(r.out, stateName)
	if r.opts.Overwrite && !r.inPlace && !errors.Is(err, errNoState) {
		r.opts.warnf("starting afresh: the first save will replace the run in %s, which resumes only without -overwrite", r.out)
		return nil
	}
	if err == nil {
		err = r.recognise(s, reader)
	}
	switch unusable := errors.Is(err, errOtherRun) || errors.Is(err, errDamaged) || errors.Is(err, errors.ErrUnsupported); {
	case err == nil:
		if !r.inPlace { // or the first weights are gone
			err = r.scoreFirstWeights()
		}
		err = cmp.Or(err, r.restore(s))
	case r.inPlace && errors.Is(err, errOtherRun) && s.finished():
		r.opts.warnf("training further the weights that an earlier run left, and not resuming %s: %v", name, err)
		return nil
	case r.inPlace && unusable:
		err = fmt.Errorf("%w; that run has changed the weights beside it, so remove this file only if you mean to train them further", err)
	case unusable:
		err = fmt.Errorf("%w; %s", err, otherFolder)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	return nil
}

// finished reports whether the run took all its steps.
func (s *state) finished() bool { return s.identity["steps"] == strconv.Itoa(len(s.history)) }

// recognise takes over the identity of a state that is this run's. After an error, nothing has changed.
func (r *run) recognise(s *state, out *files.Reader) error {
	own, saved, rate := maps.Clone(r.identity), s.identity, r.plan.Rate
	atStart := own["model"] == saved["model"]
	if r.inPlace { // the saves have replaced the model that the run began with
		own["model"] = saved["model"]
		if r.usualRate && saved["rate"] == fmt.Sprint(freshRate) {
			own["rate"], rate = saved["rate"], freshRate
		}
	}
	if s.version == "1" {
		r.inferFromVersion1(s, rate, out)
	}
	own[headDropout] = saved[headDropout]
	if err := own.match(saved); err != nil {
		return err
	}
	weights, err := r.model.savedIn(out)
	none := errors.Is(err, fs.ErrNotExist)
	if intact := err == nil && s.hasWeightsOf(weights); !intact && (r.inPlace && !atStart || !r.inPlace && !none) {
		return errOtherWeights
	}
	if r.identity, r.plan.Rate = own, rate; r.model.output == Classes {
		r.model.head().(*nn.LinearHead).DropsInput = own[headDropout] == "true"
	}
	return nil
}

// inferFromVersion1 adds what its identity lacks, as far as its history and the config.json beside it tell.
// The rest is taken to be as it is now.
func (r *run) inferFromVersion1(s *state, rate float64, out *files.Reader) {
	var config map[string]json.RawMessage
	if out.ReadJSON(files.ConfigName, &config) != nil {
		config = r.model.config
	}
	saved := s.identity
	saved.addConfig(config)
	saved["masking"], saved[headDropout] = r.masking, "false"
	saved["steps"], saved["warm-up"] = strconv.Itoa(max(len(s.history), r.plan.Steps)), strconv.Itoa(r.plan.Warmup)
	first := rate / float64(max(r.plan.Warmup, 1))
	if r.plan.Warmup != DefaultPlan(r.plan.Steps).Warmup && s.history[0].Rate != float32(first) {
		saved["warm-up"] = fmt.Sprintf("%.0f", rate/float64(s.history[0].Rate))
	}
}

// checkOut refuses, before the first step, a folder in which a save would destroy what it may not.
func (r *run) checkOut(data io.Reader) error {
	c := r.change()
	var dataInfo fs.FileInfo
	if file, ok := data.(fs.File); ok {
		dataInfo, _ = file.Stat()
	}
	for _, name := range c.Names() {
		file := filepath.Join(r.out, name)
		if info, _ := os.Stat(file); os.SameFile(info, dataInfo) {
			return fmt.Errorf("a save would replace the data, %s; move it, or name another folder", file)
		}
	}
	if table, err := os.Open(filepath.Join(r.out, lossesName)); err == nil {
		defer table.Close()
		start, _ := io.ReadAll(io.LimitReader(table, int64(len(lossesHeader)-1)))
		if len(start) > 0 && string(start) != strings.TrimSpace(lossesHeader) {
			return fmt.Errorf("%s is not heed's table of losses; move it away, or name another folder", table.Name())
		}
	}
	if r.saved == 0 && !r.opts.Overwrite {
		for _, name := range slices.Concat(modelIn(r.out), c.Names()) {
			if files.Exists(r.out, name) {
				return fmt.Errorf("%s has a %s, and no run to resume; %s", r.out, name, otherFolder)
			}
		}
	}
	return c.Check(r.out)
}
