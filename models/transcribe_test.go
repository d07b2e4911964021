package models_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/tphakala/go-wav/pcm"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models"
)

// A transcript is that of a recording's first window.
type transcript struct {
	File, Language string
	Translate      bool
	Segments       []struct {
		Start, End float32
		IDs        []int
	}
}

func recording(t *testing.T, name string) []byte {
	data, err := os.ReadFile("testdata/speech/" + name)
	testkit.Must(t, err)
	return data
}

func transcribed(model *models.Model, wav io.Reader, opts models.TranscribeOptions) (segments []models.Segment, err error) {
	for s, err := range model.Transcribe(wav, opts) {
		if err != nil {
			return nil, err
		}
		segments = append(segments, s)
	}
	return segments, nil
}

func (a *answers) checkTranscripts(t *testing.T, model *models.Model) {
	for _, c := range a.Transcripts {
		var length time.Duration
		opts := models.TranscribeOptions{Language: c.Language, Translate: c.Translate, Progress: func(done, _ time.Duration) { length = done }}
		got, err := transcribed(model, bytes.NewReader(recording(t, c.File)), opts)
		testkit.Must(t, err)
		sameLength(t, "segments", got[:min(len(got), len(c.Segments))], c.Segments)
		for i, want := range c.Segments {
			near(t, "start", float32(got[i].Start.Seconds()), want.Start, 1e-4)
			if near(t, "end", float32(got[i].End.Seconds()), min(want.End, float32(length.Seconds())), 1e-4); !slices.Equal(got[i].IDs, want.IDs) {
				t.Errorf("%s: segment %d is %v, want %v", c.File, i, got[i], want)
			}
		}
	}
}

func TestSilenceHasNoText(t *testing.T) {
	var wav bytes.Buffer
	testkit.Must(t, pcm.EncodeInterleaved(&wav, pcm.Config{SampleRate: 8000, BitDepth: 16, Channels: 2}, make([]byte, 4*8000*3)))
	var heard []time.Duration
	got, err := transcribed(load(t, families+"whisper"), &wav, models.TranscribeOptions{Progress: func(done, total time.Duration) { heard = append(heard, total-done) }})
	if err != nil || got != nil || !slices.Equal(heard, []time.Duration{2 * time.Second, time.Second, 0}) {
		t.Errorf("silence gives %v and %v, with %v left after each window", got, err, heard)
	}
}

func TestTranscribeRefusals(t *testing.T) {
	model, wav := load(t, families+"whisper"), recording(t, "en.wav")
	for message, stream := range map[string]io.Reader{
		"ffmpeg": strings.NewReader("ID3" + strings.Repeat("x", 100)), "WAV": bytes.NewReader(wav[:30]),
		"cut off": io.MultiReader(bytes.NewReader(wav[:9000]), iotest.ErrReader(errors.New("cut off"))),
	} {
		_, err := transcribed(model, stream, models.TranscribeOptions{})
		testkit.Refused(t, err, message)
	}
	_, err := transcribed(model, bytes.NewReader(wav), models.TranscribeOptions{Language: "German"})
	testkit.Refused(t, err, "one of de en fr")
	_, err = transcribed(load(t, families+"t5"), bytes.NewReader(wav), models.TranscribeOptions{})
	testkit.Refused(t, err, "does not transcribe")
}

func TestAnEnglishModelTakesNoOtherLanguage(t *testing.T) {
	const config = `{"decoder_start_token_id": 41, "eos_token_id": 40, "no_timestamps_token_id": 48, "is_multilingual": false, "max_length": 24}`
	model, wav := load(t, withFiles(t, "whisper", files{"generation_config.json": config})), recording(t, "en.wav")
	got, err := transcribed(model, bytes.NewReader(wav), models.TranscribeOptions{})
	if err != nil || len(got) == 0 || got[0].Language != "en" {
		t.Errorf("the segments are %v (%v)", got, err)
	}
	for _, opts := range []models.TranscribeOptions{{Language: "de"}, {Translate: true}} {
		_, err := transcribed(model, bytes.NewReader(wav), opts)
		testkit.Refused(t, err, "only English")
	}
}
