package serve

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/heed/heed/models"
)

const (
	maxRecording    = 25 << 20
	recordingPlaces = 8 // in the queue, so that waiting recordings hold no more memory than other requests
)

// readForm returns the fields of a form, which never touch the disk.
func readForm(w http.ResponseWriter, r *http.Request) (map[string]string, error) {
	body, err := readBody(w, r, maxRecording)
	if err != nil {
		return nil, err
	}
	r = r.WithContext(r.Context()) // a copy, whose body can be replaced
	r.Body = io.NopCloser(bytes.NewReader(body))
	parts, err := r.MultipartReader()
	fields := map[string]string{}
	for err == nil {
		part, end := parts.NextPart()
		if end == io.EOF { // a wrapped one is a form that was cut short
			return fields, nil
		} else if end != nil {
			return nil, end
		}
		var value strings.Builder
		_, err = io.Copy(&value, part)
		if name := part.FormName(); name != "timestamp_granularities[]" || value.String() != "segment" {
			fields[name] = value.String()
		}
	}
	return nil, err
}

func checkForm(fields map[string]string) error {
	for name, value := range fields {
		number, err := strconv.ParseFloat(value, 64)
		switch {
		case value == "" || slices.Contains([]string{"file", "model", "language"}, name):
		case name == "response_format" && slices.Contains([]string{"json", "text", "verbose_json", "srt", "vtt"}, value):
		case name == "temperature" && err == nil && number == 0, name == "stream" && value == "false":
		default:
			return invalid(fmt.Sprintf("%.80s", name), "%.40q is not supported", value)
		}
	}
	if fields["file"] == "" {
		return invalid("file", "must hold a WAV recording")
	}
	return nil
}

func (h *Handler) transcribe(w http.ResponseWriter, r *http.Request) error {
	fields, err := readForm(w, r)
	if err != nil {
		return err
	}
	m, err := h.find(fields["model"], models.Transcription)
	if err = cmp.Or(checkForm(fields), err); err != nil {
		return err
	}
	select {
	case m.listening <- struct{}{}:
	case <-r.Context().Done():
		return r.Context().Err()
	}
	segments, length, err := m.hear(r, fields)
	if err != nil {
		return err
	}
	var texts []string
	language, described := fields["language"], []object{}
	for i, s := range segments {
		texts, language = append(texts, s.Text), s.Language
		described = append(described, object{"id": i, "start": s.Start.Seconds(), "end": s.End.Seconds(), "text": s.Text, "tokens": s.IDs})
	}
	text := strings.Join(texts, " ")
	switch format := cmp.Or(fields["response_format"], "json"); format {
	case "json":
		return sendJSON(w, http.StatusOK, object{"text": text})
	case "verbose_json":
		return sendJSON(w, http.StatusOK, object{"task": "transcribe", "language": language, "duration": length.Seconds(), "text": text, "segments": described})
	case "srt", "vtt":
		text = subtitles(segments, format == "vtt")
	}
	return send(w, http.StatusOK, "text/plain; charset=utf-8", []byte(text+"\n"))
}

// hear transcribes a recording, and then gives the next one its turn.
func (m *served) hear(r *http.Request, fields map[string]string) (segments []models.Segment, length time.Duration, err error) {
	defer func() { <-m.listening }()
	opts := models.TranscribeOptions{
		Language: fields["language"], Progress: func(done, _ time.Duration) { length = done },
		Options: models.Options{Context: r.Context(), Threads: m.threads},
	}
	for segment, err := range m.Transcribe(strings.NewReader(fields["file"]), opts) {
		if err != nil {
			return nil, 0, err
		}
		segments = append(segments, segment)
	}
	return segments, length, nil
}

func subtitles(segments []models.Segment, vtt bool) string {
	var cues []string
	layout, escape := "15:04:05,000", strings.NewReplacer()
	if vtt {
		cues, layout, escape = []string{"WEBVTT\n"}, "15:04:05.000", strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	}
	for i, s := range segments {
		start, end := time.Time{}.Add(s.Start).Format(layout), time.Time{}.Add(s.End).Format(layout)
		cues = append(cues, fmt.Sprintf("%d\n%s --> %s\n%s\n", i+1, start, end, escape.Replace(strings.Join(strings.Fields(s.Text), " "))))
	}
	return strings.Join(cues, "\n")
}
