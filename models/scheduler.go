package models

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"sync"

	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/tensor"
)

// SchedulerOptions adjusts a [Scheduler]. The zero value is the usual case. Only Cache.Storage can change a reply.
type SchedulerOptions struct {
	// Cache.MaxBytes is the memory budget. When it is short, old prefixes go first, and then the newest replies wait and are read
	// again. Only a text that does not fit alone fails. Left at zero, replies have no limit, and prefixes are kept up to 1 GiB.
	Cache CacheOptions
	// MaxReplies is how many replies advance at once, while the others wait. Left at zero, it is 64.
	MaxReplies int
	// NoRepeats turns off guessing tokens from repeats in a text.
	NoRepeats bool
	// Draft, if not nil, is a smaller model with the same vocabulary that guesses tokens. It has a budget of the same size.
	Draft *Model
	// Threads is the most goroutines that a step uses: 0 means GOMAXPROCS.
	Threads int
}

// A Scheduler runs the requests of any number of goroutines together, and gives each the result that it would get alone.
// Its own goroutines run only while there is work, so it needs no closing.
type Scheduler struct {
	model  *Model
	engine *engine // nil unless the model generates
	packer *packer

	mutex   sync.Mutex
	arrived []*Job
	busy    bool // a goroutine is running the engine
	stats   Stats
}

// Stats are a scheduler's load, and its counts since it was made.
type Stats struct {
	Running, Waiting int // replies
	Bytes            int // of all that is cached

	ReadTokens, CachedTokens, NewTokens int // read before a text's last token; reused instead; written
	Guessed, Accepted                   int // tokens of speculation
	Dropped                             int // times that a reply gave up its memory
}

// NewScheduler returns a scheduler for the tasks that the model can do.
func (m *Model) NewScheduler(opts SchedulerOptions) (*Scheduler, error) {
	p := nn.Begin(nn.ForwardOptions{Threads: opts.Threads})
	s := &Scheduler{model: m, packer: &packer{model: m, threads: opts.Threads}}
	switch {
	case m == nil || m.net.Type == "":
		p.Check(errNoModel)
	case opts.MaxReplies < 0:
		p.Check(fmt.Errorf("option MaxReplies is %d, but must be 0 (for 64) or more", opts.MaxReplies))
	case m.Can(Generation) == nil:
		s.engine = newEngine(p, m, opts)
	case opts.Draft != nil:
		p.Check(m.Can(Generation))
	}
	return finish(p, s)
}

// Stats returns the figures as of the last step.
func (s *Scheduler) Stats() Stats {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return s.stats
}

// Embed is [Model.Embed], packed together with the calls of other goroutines.
func (s *Scheduler) Embed(inputs []Input, opts EmbedOptions) (tensor.Matrix[float32], error) {
	opts.packer = s.packer
	return s.model.Embed(inputs, opts)
}

// Rerank is [Model.Rerank], packed together with the calls of other goroutines.
func (s *Scheduler) Rerank(query string, documents []string, opts Options) ([]Rank, error) {
	opts.packer = s.packer
	return s.model.Rerank(query, documents, opts)
}

// Start checks a request, and queues it. Options.Context cancels the job.
func (s *Scheduler) Start(prompt Input, w Writing, opts Options) (*Job, error) {
	m, job := s.model, &Job{prompt: prompt, writing: w, news: make(chan struct{}, 1)}
	p := m.begin(Generation, opts)
	if p.OK() {
		p.Check(m.checkWriting(w.withRules(m)))
	}
	if p.OK() && m.net.Encoder == nil {
		ids, err := m.promptIDs(prompt, opts)
		if p.Check(err); len(ids) >= m.MaxTokens() {
			p.Check(fmt.Errorf("the text fills the model's %d positions: %w", len(ids), ErrTooLong))
		}
		job.prompt, opts.OnRead = IDs(ids), nil
	}
	if err := p.End(); err != nil {
		return nil, nn.Named("models", err)
	}
	opts.Context, job.cancel = context.WithCancel(cmp.Or(opts.Context, context.Background()))
	job.options = opts

	s.mutex.Lock()
	defer s.mutex.Unlock()
	s.arrived = append(s.arrived, job)
	if !s.busy {
		s.busy = true
		go s.run()
	}
	return job, nil
}

func (s *Scheduler) run() {
	for s.exchange() {
		s.engine.turn()
	}
}

// exchange hands the engine its new jobs, takes its figures, and reports whether it has work.
func (s *Scheduler) exchange() bool {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	e := s.engine
	for _, job := range s.arrived {
		e.waiting = append(e.waiting, &writer{Job: job})
	}
	s.arrived, s.stats = nil, e.stats
	s.stats.Running, s.stats.Waiting, s.stats.Bytes = len(e.running), len(e.waiting), e.bytes()
	s.busy = len(e.running)+len(e.waiting) > 0
	return s.busy
}

// Generate starts a job, and yields its tokens.
func (s *Scheduler) Generate(prompt Input, w Writing, opts Options) iter.Seq2[Token, error] {
	return func(yield func(Token, error) bool) {
		job, err := s.Start(prompt, w, opts)
		if err != nil {
			yield(Token{}, err)
			return
		}
		job.Tokens()(yield)
	}
}
