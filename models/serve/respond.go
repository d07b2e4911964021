package serve

import (
	"context"
	"crypto/rand"
	"net/http"
	"time"

	"github.com/heed/heed/models"
)

// A choice gathers one reply in an endpoint's form.
type choice interface {
	add(token models.Token)
	// take returns what has been added since it last did, as a chunk or a whole, or nil if that is nothing.
	take(chunk bool) object
}

// A generation is a request that has been checked.
type generation struct {
	*settings
	model     *served
	prompts   []models.Input
	writing   models.Writing
	choices   int // for each prompt
	newChoice func() choice

	idPrefix, wholeName, chunkName string
}

func finishReason(ending models.Ending) any {
	switch ending {
	case models.NotEnded:
		return nil
	case models.EndMaxNew, models.EndPositions:
		return "length"
	}
	return "stop"
}

func (h *Handler) respond(w http.ResponseWriter, r *http.Request, g generation) error {
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	began, id := time.Now(), g.idPrefix+rand.Text()
	jobs, err := g.start(ctx)
	if err != nil {
		return err
	}
	envelope := func(name string, choices ...object) object {
		return object{"id": id, "object": name, "created": began.Unix(), "model": g.model.name, "choices": append([]object{}, choices...)}
	}
	var wholes []object
	for index, job := range jobs {
		c, waiting := g.newChoice(), index == 0
		take := func() object {
			taken := c.take(g.stream)
			if taken != nil {
				taken["index"] = index
			}
			return taken
		}
		for token, err := range job.Tokens() {
			if err != nil {
				if w.Header().Get("Content-Type") == eventStream {
					_ = sendEvent(w, refusalOf(err).body()) // the first error is the one to count
				}
				return err
			}
			if waiting {
				h.metrics.firstToken.WithLabelValues(g.model.name).Observe(time.Since(began).Seconds())
			}
			if c.add(token); g.stream {
				if chunk := take(); chunk != nil {
					err = sendEvent(w, envelope(g.chunkName, chunk))
				}
			}
			if waiting = false; err != nil {
				return context.Canceled
			}
		}
		if !g.stream {
			wholes = append(wholes, take())
		}
	}
	last := envelope(g.wholeName, wholes...)
	if last["usage"] = g.usage(jobs); !g.stream {
		return sendJSON(w, http.StatusOK, last)
	}
	if last["object"] = g.chunkName; g.streamOptions.IncludeUsage {
		err = sendEvent(w, last)
	}
	if err == nil {
		err = send(w, http.StatusOK, eventStream, []byte("data: [DONE]\n\n"))
	}
	return err
}

// start gives each choice of a prompt the next seed.
func (g *generation) start(ctx context.Context) (jobs []*models.Job, err error) {
	for _, prompt := range g.prompts {
		for i := range g.choices {
			writing := g.writing
			writing.Seed += uint64(i)
			job, err := g.model.scheduler.Start(prompt, writing, models.Options{Context: ctx, Literal: true})
			if err != nil {
				return nil, err
			}
			jobs = append(jobs, job)
		}
	}
	return jobs, nil
}

func (g *generation) usage(jobs []*models.Job) object {
	var sum models.Usage
	for i, job := range jobs {
		own := job.Usage()
		if sum.New += own.New; i%g.choices == 0 {
			sum.Prompt, sum.Cached = sum.Prompt+own.Prompt, sum.Cached+own.Cached
		}
	}
	return object{
		"prompt_tokens": sum.Prompt, "completion_tokens": sum.New, "total_tokens": sum.Prompt + sum.New,
		"prompt_tokens_details": object{"cached_tokens": sum.Cached},
	}
}
