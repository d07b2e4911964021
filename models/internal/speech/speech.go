// Package speech is Whisper's way of decoding: the prompt, the rules of timestamps, and the test for silence.
package speech

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"maps"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/heed/heed/models/internal/audio"
	"github.com/heed/heed/models/internal/decoder"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/softmax"
	"github.com/heed/heed/tensor"
)

// Tick is the samples from one timestamp to the next.
const Tick = 2 * audio.Hop

// A Model is what Whisper has besides its decoder.
type Model struct {
	LogMel  *audio.LogMel
	Sound   nn.Sound
	Encoder nn.Stack

	Languages                 map[string]int // the token of each code, or nil if the model knows only English
	TranscribeID, TranslateID int
	NoTimestamps              int // the token for no speech comes before it, and the timestamps after it
	LatestStart               int // of a window's first segment, in ticks
}

// Window returns how many samples the model hears at once.
func (m *Model) Window() int { return m.Sound.Positions.Rows * Tick }

// A Listener decodes the windows of one recording.
type Listener struct {
	*Model
	Decoder   *nn.Model
	Rules     *decoder.Rules
	Cache     *decoder.Cache
	Text      func(ids []int) string
	Language  string // if empty, the first window with speech sets it
	Translate bool
}

// Hear returns the segments of a window, and how many of its samples they account for.
func (l *Listener) Hear(p *nn.Pass, samples []float32) (segments []Segment, used int) {
	const (
		inaudible     = 1e-8 // 80 dB below full scale
		steadyRange   = 4    // speech varies by more than these 6 dB, and a hum or a hiss does not
		likelySilence = 0.6  // OpenAI's limit for the probability of no speech
		unsure        = -1   // and for the mean log-probability
		retries       = 5
	)
	quietest, loudest := audio.Levels(samples)
	if loudest < inaudible {
		return nil, len(samples)
	}
	defer p.Release(p.Mark())
	prompt := l.Cache.NewStream()
	defer prompt.Free()
	l.encode(p, prompt, samples)
	language, noSpeech := l.begin(p, prompt)
	if !p.OK() || noSpeech > likelySilence && loudest < steadyRange*quietest {
		return nil, len(samples)
	}
	ids, confidence := l.write(p, prompt, 0)
	if noSpeech > likelySilence && confidence < unsure {
		return nil, len(samples)
	}
	for retry := 1; retry <= retries && p.OK() && l.looped(ids, len(prompt.IDs)); retry++ {
		ids, _ = l.write(p, prompt, float32(retry)/retries)
	}
	l.Language = language
	return l.split(ids, len(samples))
}

func (l *Listener) encode(p *nn.Pass, text *decoder.Stream, samples []float32) {
	defer p.Release(p.Mark())
	sound, steps := l.Sound, l.Sound.Positions.Rows
	sound.Spectrum = l.LogMel.Spectrum(p, samples, l.Window()/audio.Hop)
	encoded := l.Encoder.Forward(p, &nn.Batch{Bounds: []int{0, steps}, Lengths: []int{steps}}, sound)
	l.Decoder.SetSource(p, text.States, encoded)
}

// begin writes the prompt. The token that the model expects after the first tells the language, or that nobody speaks.
func (l *Listener) begin(p *nn.Pass, text *decoder.Stream) (language string, noSpeech float32) {
	defer p.Release(p.Mark())
	text.IDs = []int{l.Rules.Start}
	next := p.Scratch(1, l.Decoder.VocabSize())
	l.Cache.Next(p, next, []*decoder.Stream{text})
	if p.LogSoftmax(next); !p.OK() {
		return "", 0
	}
	noSpeech = float32(math.Exp(float64(next.Data[l.NoTimestamps-1])))
	if l.Languages == nil {
		return "en", noSpeech
	}
	if language = l.Language; language == "" {
		language = slices.MaxFunc(slices.Sorted(maps.Keys(l.Languages)), func(a, b string) int {
			return cmp.Compare(next.Data[l.Languages[a]], next.Data[l.Languages[b]])
		})
	}
	task := l.TranscribeID
	if l.Translate {
		task = l.TranslateID
	}
	text.IDs = append(text.IDs, l.Languages[language], task)
	return language, noSpeech
}

// write returns the tokens that follow the prompt, without the end, and their mean log-probability.
func (l *Listener) write(p *nn.Pass, prompt *decoder.Stream, temperature float32) (ids []int, confidence float32) {
	defer p.Release(p.Mark())
	text, first, scores := prompt.Fork(), len(prompt.IDs), p.Scratch(1, l.Decoder.VocabSize())
	defer text.Free()
	limit, random := l.Rules.Limit(0, first, l.Decoder.MaxTokens), rand.NewPCG(uint64(math.Float32bits(temperature)), 0)
	sampling := softmax.Sampling{Temperature: temperature, RepetitionPenalty: l.Rules.RepetitionPenalty, Threads: p.Threads}
	for written := 0; written < limit; written++ {
		if l.Cache.Next(p, scores, []*decoder.Stream{text}); !p.OK() {
			break
		}
		l.Rules.Apply(scores.Data, text.IDs, written, limit)
		l.pairTimestamps(p, scores.Data, text.IDs[first:])
		id, err := softmax.Sample(scores.Data, text.IDs, random, sampling)
		if p.Check(err); err != nil {
			break
		}
		if confidence += scores.Data[id] - logSumExp(p, scores.Data); slices.Contains(l.Rules.End, id) {
			break
		}
		text.IDs = append(text.IDs, id)
	}
	return text.IDs[first:], confidence / float32(len(text.IDs)-first+1)
}

func logSumExp(p *nn.Pass, scores []float32) float32 {
	var sum [1]float32
	p.Check(softmax.LogSumExp(sum[:], tensor.RowMajor(scores, 1, len(scores)), softmax.Options{Threads: p.Threads}))
	return sum[0]
}

// looped reports whether the tokens after a prompt repeat within a segment, or until they run out. Segments that
// repeat each other and then end are what a chorus or an announcement gives, and sampling again would lose them.
func (l *Listener) looped(ids []int, prompt int) bool {
	if len(ids) >= l.Rules.Limit(0, prompt, l.Decoder.MaxTokens) {
		return repetitive(l.Text(l.words(ids)))
	}
	segments, _ := l.split(ids, math.MaxInt)
	return slices.ContainsFunc(segments, func(s Segment) bool { return repetitive(l.Text(s.IDs)) })
}

// repetitive reports whether a text compresses much better than speech does.
func repetitive(text string) bool {
	const mostRatio = 2.4
	var packed bytes.Buffer
	w := zlib.NewWriter(&packed)
	_, _ = w.Write([]byte(text)) // a buffer takes everything
	_ = w.Close()
	return float64(len(text)) > mostRatio*float64(packed.Len())
}
