package serve

import (
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/heed/heed/models"
)

type metrics struct {
	page                 http.Handler
	requests             *prometheus.CounterVec
	duration, firstToken *prometheus.HistogramVec
}

var schedulerMetrics = []struct {
	name, help string
	counter    bool
	of         func(models.Stats) int
}{
	{"heed_replies_running", "Replies that are being written.", false, func(s models.Stats) int { return s.Running }},
	{"heed_replies_waiting", "Replies that wait for their turn or for memory.", false, func(s models.Stats) int { return s.Waiting }},
	{"heed_cache_bytes", "Memory of the cached texts.", false, func(s models.Stats) int { return s.Bytes }},
	{"heed_read_tokens_total", "Tokens of prompts, and of dropped replies, that were read.", true, func(s models.Stats) int { return s.ReadTokens }},
	{"heed_cached_tokens_total", "Tokens of prompts that were reused.", true, func(s models.Stats) int { return s.CachedTokens }},
	{"heed_new_tokens_total", "Tokens that were written.", true, func(s models.Stats) int { return s.NewTokens }},
	{"heed_guessed_tokens_total", "Tokens that were guessed.", true, func(s models.Stats) int { return s.Guessed }},
	{"heed_accepted_tokens_total", "Guesses that were right.", true, func(s models.Stats) int { return s.Accepted }},
	{"heed_dropped_replies_total", "Times that a reply gave up its memory.", true, func(s models.Stats) int { return s.Dropped }},
}

func newMetrics(h *Handler) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	with, seconds := promauto.With(registry), prometheus.ExponentialBuckets(0.005, 2, 16)
	for _, m := range h.models {
		for _, metric := range schedulerMetrics {
			opts := prometheus.Opts{Name: metric.name, Help: metric.help, ConstLabels: prometheus.Labels{"model": m.name}}
			value := func() float64 { return float64(metric.of(m.scheduler.Stats())) }
			if metric.counter {
				with.NewCounterFunc(prometheus.CounterOpts(opts), value)
			} else {
				with.NewGaugeFunc(prometheus.GaugeOpts(opts), value)
			}
		}
	}
	return &metrics{
		page:       promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		requests:   with.NewCounterVec(prometheus.CounterOpts{Name: "heed_requests_total", Help: "Requests that have ended."}, []string{"path", "status"}),
		duration:   with.NewHistogramVec(prometheus.HistogramOpts{Name: "heed_request_seconds", Help: "Time to a request's end.", Buckets: seconds}, []string{"path"}),
		firstToken: with.NewHistogramVec(prometheus.HistogramOpts{Name: "heed_first_token_seconds", Help: "Time to the first token.", Buckets: seconds}, []string{"model"}),
	}
}

func (m *metrics) record(path string, status int, took time.Duration) {
	m.requests.WithLabelValues(path, strconv.Itoa(status)).Inc()
	m.duration.WithLabelValues(path).Observe(took.Seconds())
}

func (m *metrics) show(w http.ResponseWriter, r *http.Request) error {
	m.page.ServeHTTP(w, r)
	return nil
}
