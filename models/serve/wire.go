package serve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/heed/heed/models"
	"github.com/heed/heed/models/internal/nn"
)

type object = map[string]any

// A refusal is an error in OpenAI's form.
type refusal struct {
	status               int
	code, param, message string
}

func (r *refusal) Error() string { return r.message }

func invalid(param, format string, args ...any) error {
	return &refusal{http.StatusBadRequest, "invalid_value", param, param + " " + fmt.Sprintf(format, args...)}
}

const statusClientGone = 499 // as nginx has it

func refusalOf(err error) *refusal {
	if known, ok := errors.AsType[*refusal](err); ok {
		return known
	}
	r := &refusal{status: http.StatusBadRequest, message: err.Error()}
	if large, ok := errors.AsType[*http.MaxBytesError](err); ok {
		r.status, r.message = http.StatusRequestEntityTooLarge, fmt.Sprintf("the body is over the limit of %d MiB", large.Limit>>20)
	}
	switch {
	case errors.Is(err, models.ErrTooLong):
		r.code = "context_length_exceeded"
	case errors.Is(err, os.ErrDeadlineExceeded):
		r.status = http.StatusRequestTimeout
	case errors.Is(err, context.Canceled):
		r.status = statusClientGone
	case errors.Is(err, nn.ErrNotFinite):
		r.status = http.StatusInternalServerError
	}
	return r
}

func orNull(text string) any {
	if text == "" {
		return nil
	}
	return text
}

func (r *refusal) body() object {
	kind := "invalid_request_error"
	if r.status >= http.StatusInternalServerError {
		kind = "server_error"
	}
	return object{"error": object{"message": r.message, "type": kind, "param": orNull(r.param), "code": orNull(r.code)}}
}

// send gives up on a client that does not read.
func send(w http.ResponseWriter, status int, contentType string, data []byte) error {
	control := http.NewResponseController(w)
	_ = control.SetWriteDeadline(time.Now().Add(writeTimeout)) // not every writer has deadlines
	defer control.SetWriteDeadline(time.Time{})                //nolint:errcheck // nor here
	if w.Header().Get("Content-Type") == "" {
		w.Header().Set("Content-Type", contentType)
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Accel-Buffering", "no")
		w.WriteHeader(status)
	}
	_, err := w.Write(data)
	if err == nil && contentType == eventStream {
		_ = control.Flush() // the next write reports a client that has gone
	}
	return err
}

const eventStream = "text/event-stream"

func sendJSON(w http.ResponseWriter, status int, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return send(w, status, "application/json", append(data, '\n'))
}

func sendEvent(w http.ResponseWriter, value any) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	return send(w, http.StatusOK, eventStream, fmt.Appendf(nil, "data: %s\n\n", data))
}

func readBody(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	if r.ContentLength > limit {
		return nil, &http.MaxBytesError{Limit: limit}
	}
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(bodyTimeout)) // not every writer has deadlines
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	if err == nil {
		_ = control.SetReadDeadline(time.Time{})
	}
	return body, err
}

// neutral has the only value that is taken for each of some settings, which is what happens anyway.
var neutral = map[string]string{"store": "false", "echo": "false", "best_of": "1", "suffix": `""`, "modalities": `["text"]`, "service_tier": `"auto"`}

// labels say who is asking, and ask for nothing.
var labels = []string{"user", "metadata", "safety_identifier", "prompt_cache_key"}

// decode reads each setting of a request into its target. One without a target is refused, and null is the same as absent.
func decode(w http.ResponseWriter, r *http.Request, targets object) error {
	body, err := readBody(w, r, maxBody)
	if err != nil {
		return err
	}
	var settings map[string]json.RawMessage
	if err := json.Unmarshal(body, &settings); err != nil || !utf8.Valid(body) {
		return errors.Join(errors.New("the body must be a JSON object in UTF-8"), err)
	}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		raw := settings[key]
		if string(raw) == "null" || slices.Contains(labels, key) {
			continue
		}
		if targets[key] != nil {
			err = decodeSetting(key, raw, targets[key])
		} else if neutral[key] != gjson.GetBytes(raw, "@ugly").Raw {
			err = &refusal{http.StatusBadRequest, "unsupported_parameter", fmt.Sprintf("%.80s", key), fmt.Sprintf("the setting %.80q is not supported", key)}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func decodeSetting(key string, raw []byte, target any) error {
	decoder := json.NewDecoder(strings.NewReader(string(raw)))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(target)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return invalid(strings.TrimSuffix(key+"."+wrong.Field, "."), "cannot be this %.80s", wrong.Value)
	} else if err != nil {
		return invalid(key, "is not valid: %.200v", err)
	}
	return nil
}

// readInputs takes a text, token ids, or a list of up to so many of either.
func readInputs(key string, raw json.RawMessage, limit int) (inputs []models.Input, err error) {
	list := []gjson.Result{gjson.ParseBytes(raw)}
	if list[0].IsArray() && list[0].Get("0").Type != gjson.Number {
		list = list[0].Array()
	}
	if len(raw) == 0 || len(list) == 0 || len(list) > limit {
		return nil, invalid(key, "must be a text, token ids, or a list of 1 to %d of either", limit)
	}
	for _, item := range list {
		var ids []int
		switch {
		case item.Type == gjson.String:
			inputs = append(inputs, models.Text(item.Str))
		case strings.Contains(item.Raw, "null") || json.Unmarshal([]byte(item.Raw), &ids) != nil:
			return nil, invalid(key, "must hold texts or token ids")
		default:
			inputs = append(inputs, models.IDs(ids))
		}
	}
	return inputs, nil
}
