package models

import (
	"errors"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/heed/heed/models/internal/audio"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/internal/speech"
	"github.com/heed/heed/models/internal/state"
	"github.com/heed/heed/models/tokenizer"
)

// TranscribeOptions adjusts [Model.Transcribe]. The zero value is the usual case.
type TranscribeOptions struct {
	// Language is the code of the one that is spoken, such as "de". Left empty, it is detected in the first speech.
	Language string
	// Translate writes English, whatever is spoken.
	Translate bool
	// Progress, if not nil, is told after each window how much has been heard, and of how much, or 0 if the header does not say.
	Progress func(done, total time.Duration)
	Options
}

// A Segment is a stretch of speech. Without a tokenizer, its text is empty.
type Segment struct {
	Start, End time.Duration
	Text       string
	IDs        []int
	Language   string // the one that is spoken
}

// Transcribe yields the speech of a WAV recording, up to its end or an error. It reads the recording as it
// goes, so memory does not grow with its length. The error for another format matches [errors.ErrUnsupported].
func (m *Model) Transcribe(wav io.Reader, opts TranscribeOptions) iter.Seq2[Segment, error] {
	return func(yield func(Segment, error) bool) {
		p := m.begin(Transcription, opts.Options)
		if listener := m.newListener(p, opts); p.OK() {
			p.Check(transcribe(p, listener, wav, opts.Progress, yield))
		}
		if err := p.End(); err != nil && !errors.Is(err, errStopped) {
			yield(Segment{}, nn.Named("models", err))
		}
	}
}

var errStopped = errors.New("the caller wants no more")

func (m *Model) newListener(p *nn.Pass, opts TranscribeOptions) *speech.Listener {
	if !p.OK() {
		return nil
	}
	l := &speech.Listener{
		Model: m.net.Speech, Decoder: &m.net.Model, Rules: &m.net.Rules, Language: strings.ToLower(opts.Language), Translate: opts.Translate,
		Text: func(ids []int) string { return strings.TrimSpace(m.textOf(nil, ids)) },
	}
	switch _, known := l.Languages[l.Language]; {
	case l.Languages == nil && (opts.Translate || l.Language != "" && l.Language != "en"):
		p.Check(errors.New("the model knows only English, and does not translate"))
	case l.Languages != nil && l.Language != "" && !known:
		p.Check(fmt.Errorf("the language is %.40q, but must be one of %s", opts.Language, strings.Join(slices.Sorted(maps.Keys(l.Languages)), " ")))
	case m.tokenizer.err != nil && !errors.Is(m.tokenizer.err, tokenizer.ErrNotFound):
		p.Check(m.tokenizer.err)
	}
	cache, err := m.net.NewCache(state.Store{})
	l.Cache = cache
	p.Check(errors.Join(err, l.Rules.Unsupported))
	return l
}

func transcribe(p *nn.Pass, l *speech.Listener, wav io.Reader, progress func(done, total time.Duration), yield func(Segment, error) bool) error {
	if wav == nil {
		return errors.New("the recording is nil")
	}
	recording, err := audio.NewReader(wav, audio.Rate)
	if err != nil {
		return err
	}
	const perSample = time.Second / audio.Rate
	var samples []float32
	var done time.Duration
	at := func(sample int) time.Duration { return done + time.Duration(sample)*perSample }
	for p.OK() {
		if samples, err = recording.Fill(samples, l.Window()); err != nil || len(samples) == 0 {
			return err
		}
		segments, used := l.Hear(p, samples[:min(len(samples), l.Window())])
		for _, s := range segments {
			if p.OK() && !yield(Segment{at(s.Start), at(s.End), l.Text(s.IDs), s.IDs, l.Language}, nil) {
				return errStopped
			}
		}
		if samples, done = slices.Delete(samples, 0, used), at(used); progress != nil && p.OK() {
			progress(done, recording.Duration)
		}
	}
	return nil
}
