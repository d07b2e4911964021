package models

import (
	"cmp"
	"context"
	"iter"
	"sync"

	"github.com/heed/heed/models/internal/nn"
)

// A Job is a reply that a scheduler is writing. It runs ahead of its reader, until it ends or is cancelled.
type Job struct {
	prompt  Input
	writing Writing
	options Options // with a context of its own
	cancel  context.CancelFunc
	news    chan struct{}

	mutex  sync.Mutex
	tokens []Token // not yet taken
	err    error
	usage  Usage
}

// Usage counts a job's tokens.
type Usage struct {
	Prompt int
	Cached int // those of the prompt that did not have to be read
	New    int
}

// Tokens yields the reply up to its last token or an error. Leaving the loop cancels the job. It can be used once.
func (j *Job) Tokens() iter.Seq2[Token, error] {
	return func(yield func(Token, error) bool) {
		defer j.cancel()
		for {
			var tokens []Token
			var err error
			select {
			case <-j.news:
			case <-j.options.Context.Done():
			}
			j.update(func() { tokens, err, j.tokens = j.tokens, j.err, nil }, false)
			for _, token := range tokens {
				if !yield(token, nil) || token.Ending != NotEnded {
					return
				}
			}
			if err = cmp.Or(err, nn.Named("models", j.options.Context.Err())); err != nil {
				yield(Token{}, err)
				return
			}
		}
	}
}

// Usage returns the counts so far.
func (j *Job) Usage() (usage Usage) {
	j.update(func() { usage = j.usage }, false)
	return usage
}

func (j *Job) update(change func(), wake bool) {
	j.mutex.Lock()
	defer j.mutex.Unlock()
	if change(); wake && len(j.news) == 0 {
		j.news <- struct{}{}
	}
}

func (j *Job) deliver(tokens []Token, err error) {
	j.update(func() { j.tokens, j.err, j.usage.New = append(j.tokens, tokens...), err, j.usage.New+len(tokens) }, true)
}
