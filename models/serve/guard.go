package serve

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

const (
	healthPath = "/health"
	modelPath  = "/v1/models/"
)

func (h *Handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	began, path := time.Now(), r.URL.Path
	if strings.HasPrefix(path, modelPath) {
		path = modelPath
	}
	w.Header().Set("X-Content-Type-Options", "nosniff")
	status := http.StatusOK
	if err := h.dispatch(w, r, path); err != nil {
		refused := refusalOf(err)
		if status = refused.status; w.Header().Get("Content-Type") == "" {
			_ = sendJSON(w, status, refused.body()) // there is nobody else to tell
		}
	}
	if _, known := h.routes[path]; !known {
		path = "other"
	}
	h.metrics.record(path, status, time.Since(began))
}

func (h *Handler) dispatch(w http.ResponseWriter, r *http.Request, path string) error {
	route, known := h.routes[path]
	switch keyed := h.hasKey(r); {
	case r.Header.Get("Origin") != "" || !slices.Contains([]string{"", "none"}, r.Header.Get("Sec-Fetch-Site")):
		return &refusal{http.StatusForbidden, "forbidden_origin", "", "requests from web pages are refused"}
	case !keyed && h.options.APIKey != "" && path != healthPath:
		w.Header().Set("WWW-Authenticate", "Bearer")
		return &refusal{http.StatusUnauthorized, "invalid_api_key", "", "the API key is missing or wrong"}
	case !keyed && !h.isOwnHost(r):
		return &refusal{http.StatusForbidden, "forbidden_host", "", fmt.Sprintf("the Host %.80q is not among the server's names", r.Host)}
	case !known:
		return &refusal{http.StatusNotFound, "unknown_url", "", fmt.Sprintf("there is nothing at %.80q", path)}
	case r.Method != route.method && (r.Method != http.MethodHead || route.method != http.MethodGet):
		w.Header().Set("Allow", route.method)
		return &refusal{http.StatusMethodNotAllowed, "method_not_allowed", "", "the method must be " + route.method}
	}
	if route.method == http.MethodPost {
		limit, places := int64(cmp.Or(h.options.MaxRequests, usualRequests)), int64(1)
		if strings.HasPrefix(r.URL.Path, "/v1/audio/") {
			places = min(recordingPlaces, limit)
		}
		defer h.requests.Add(-places)
		if h.requests.Add(places) > limit {
			w.Header().Set("Retry-After", "1")
			return &refusal{http.StatusTooManyRequests, "rate_limit_exceeded", "", fmt.Sprintf("the server has its limit of %d requests; try again", limit)}
		}
	}
	return route.handle(w, r)
}

func (h *Handler) hasKey(r *http.Request) bool {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	given, wanted := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(h.options.APIKey))
	return h.options.APIKey != "" && strings.EqualFold(scheme, "Bearer") && subtle.ConstantTimeCompare(given[:], wanted[:]) == 1
}

// isOwnHost stops a page whose own name has been made to resolve to this server. An address cannot be.
func (h *Handler) isOwnHost(r *http.Request) bool {
	host := (&url.URL{Host: r.Host}).Hostname()
	local, isTCP := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	if ip := net.ParseIP(host); ip != nil && (ip.IsLoopback() || ip.IsUnspecified() || isTCP && !local.IP.IsLoopback()) {
		return true
	}
	is := func(name string) bool { return strings.EqualFold(name, host) }
	return host == "" || is("localhost") || slices.ContainsFunc(h.options.Hosts, is)
}
