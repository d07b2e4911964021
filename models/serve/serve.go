// Package serve offers models over HTTP, in OpenAI's protocol. It logs nothing.
package serve

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"path"
	"slices"
	"sync/atomic"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/net/netutil"

	"github.com/heed/heed/models"
	"github.com/heed/heed/models/chat"
	"github.com/heed/heed/models/grammar"
)

// The limits, which docs/serving.md lists.
const (
	usualRequests  = 256
	maxBody        = 4 << 20
	maxHeader      = 64 << 10
	maxConnections = 4096
	headerTimeout  = 10 * time.Second
	bodyTimeout    = 30 * time.Second
	writeTimeout   = 30 * time.Second
	idleTimeout    = 60 * time.Second
	keptGrammars   = 32
)

// A Model is one that requests can name.
type Model struct {
	Name  string
	Model *models.Model
	models.SchedulerOptions
}

// Options adjusts a [Handler]. The zero value is for the loopback address.
type Options struct {
	// APIKey, if not empty, must be the bearer token of every request but the health check.
	APIKey string
	// Hosts are the names, besides localhost, that a request without the key may have as its Host.
	Hosts []string
	// MaxRequests is how many requests may be running or waiting. More get status 429. Left at zero, it is 256.
	MaxRequests int
}

// A Handler is made by [New].
type Handler struct {
	options  Options
	models   []*served
	routes   map[string]route
	requests atomic.Int64
	grammars *lru.Cache[string, *grammar.Grammar]
	metrics  *metrics
	started  int64
}

type served struct {
	name string
	*models.Model
	scheduler   *models.Scheduler
	template    *chat.Template
	templateErr error
	threads     int
	listening   chan struct{} // held by the one recording that is being transcribed
}

type route struct {
	method string
	handle func(w http.ResponseWriter, r *http.Request) error
}

// New returns a handler for one or more models.
func New(list []Model, opts Options) (*Handler, error) {
	if len(list) == 0 || opts.MaxRequests < 0 {
		return nil, errors.New("serve: there must be a model, and MaxRequests must be 0 (for 256) or more")
	}
	h := &Handler{options: opts, started: time.Now().Unix()}
	for _, m := range list {
		if m.Name == "" || slices.ContainsFunc(h.models, func(other *served) bool { return other.name == m.Name }) {
			return nil, fmt.Errorf("serve: a model is named %q, but each needs a name of its own", m.Name)
		}
		scheduler, err := m.Model.NewScheduler(m.SchedulerOptions)
		if err != nil {
			return nil, fmt.Errorf("serve: %s: %w", m.Name, err)
		}
		s := &served{name: m.Name, Model: m.Model, scheduler: scheduler, threads: m.Threads, listening: make(chan struct{}, 1)}
		t, err := m.Model.Tokenizer()
		if s.templateErr = err; err == nil {
			s.template, s.templateErr = chat.New(t)
		}
		h.models = append(h.models, s)
	}
	h.grammars, _ = lru.New[string, *grammar.Grammar](keptGrammars) // the size is positive
	h.metrics = newMetrics(h)
	h.routes = map[string]route{
		"/v1/chat/completions":     {http.MethodPost, h.chat},
		"/v1/completions":          {http.MethodPost, h.complete},
		"/v1/embeddings":           {http.MethodPost, h.embed},
		"/v1/audio/transcriptions": {http.MethodPost, h.transcribe},
		"/v1/rerank":               {http.MethodPost, h.rerank},
		"/v1/models":               {http.MethodGet, h.listModels},
		modelPath:                  {http.MethodGet, h.showModel},
		"/metrics":                 {http.MethodGet, h.metrics.show},
		healthPath: {http.MethodGet, func(w http.ResponseWriter, _ *http.Request) error {
			return sendJSON(w, http.StatusOK, object{"status": "ok"})
		}},
	}
	return h, nil
}

// Serve answers on a listener, with limits on its connections, until ctx is done. It then takes no more requests, and
// returns when the replies in progress have finished.
func (h *Handler) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{Handler: h, ReadHeaderTimeout: headerTimeout, ReadTimeout: bodyTimeout, IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeader}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(netutil.LimitListener(listener, maxConnections)) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
		return server.Shutdown(context.WithoutCancel(ctx))
	}
}

// find returns the model of a name, or of the last part of one. No name stands for the only model that can do the task.
func (h *Handler) find(name string, task models.Task) (*served, error) {
	for _, fits := range []func(m *served) bool{
		func(m *served) bool { return m.name == name },
		func(m *served) bool {
			chats := task == models.Embedding && !m.HasRecipe() && m.Can(models.Generation) == nil // any decoder embeds, but few well
			return path.Base(m.name) == name || name == "" && (len(h.models) == 1 || m.Can(task) == nil && !chats)
		},
	} {
		if found := slices.DeleteFunc(slices.Clone(h.models), func(m *served) bool { return !fits(m) }); len(found) == 1 {
			return found[0], found[0].Can(task)
		} else if len(found) > 1 {
			return nil, invalid("model", "must be named in full, since both %q and %q fit", found[0].name, found[1].name)
		}
	}
	if name == "" {
		return nil, invalid("model", "must be named, since none of those at /v1/models is meant for this")
	}
	return nil, noModel(name)
}

func noModel(name string) error {
	return &refusal{http.StatusNotFound, "model_not_found", "model", fmt.Sprintf("there is no model %.200q; /v1/models lists them", name)}
}

func (h *Handler) describe(m *served) object {
	return object{"id": m.name, "object": "model", "created": h.started, "owned_by": "heed", "max_model_len": m.MaxTokens()}
}

func (h *Handler) listModels(w http.ResponseWriter, _ *http.Request) error {
	var data []object
	for _, m := range h.models {
		data = append(data, h.describe(m))
	}
	return sendJSON(w, http.StatusOK, object{"object": "list", "data": data})
}

func (h *Handler) showModel(w http.ResponseWriter, r *http.Request) error {
	name := r.URL.Path[len(modelPath):]
	if m, _ := h.find(name, models.Generation); m != nil {
		return sendJSON(w, http.StatusOK, h.describe(m))
	}
	return noModel(name)
}
