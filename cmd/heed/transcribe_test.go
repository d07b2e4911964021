package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testing/modelkit"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models"
)

func TestTranscribeSaysWhatIsWrong(t *testing.T) {
	const model, wav = families + "whisper", families + "../speech/en.wav"
	fails(t, 2, "name a WAV file", "transcribe", "-model", model)
	fails(t, 1, "absent.wav", "transcribe", "-model", model, wav, "absent.wav")
	fails(t, 1, "heed generate", "transcribe", "-model", families+"t5", wav)
	fails(t, 1, "heed transcribe", "generate", "-model", model, "-ids", "1")
}

func TestClassifyByOwnLabels(t *testing.T) {
	const model = families + "bart-classify"
	status, got, report := heed("The cat sat.\n", "classify", "-model", model, "-labels", "cat, on the quay", "-multi-label")
	if cells := strings.Split(got, "\t"); status != 0 || len(cells) != 4 || cells[0] != "cat" || cells[2] != "on the quay" {
		t.Errorf("status %d, with %q and %q", status, got, report)
	}
	fails(t, 2, "need -labels", "classify", "-model", model, "-multi-label", "cat")
	fails(t, 1, "blank", "classify", "-model", model, "-labels", "a,,b", "cat")
}

func TestTranscribePrintsEachSegment(t *testing.T) {
	const name = families + "../speech/en.wav"
	dir := modelkit.WithWords(t, families+"whisper", "w%d", 40)
	model, err := models.Load(dir, models.LoadOptions{})
	testkit.Must(t, err)
	wav, err := os.ReadFile(name)
	testkit.Must(t, err)
	lines := func(prefix string, opts models.TranscribeOptions) (all string) {
		for s, err := range model.Transcribe(bytes.NewReader(wav), opts) {
			if testkit.Must(t, err); s.Text != "" {
				all += fmt.Sprintf("%s%.2f\t%.2f\t%s\t%s\n", prefix, s.Start.Seconds(), s.End.Seconds(), s.Language, s.Text)
			}
		}
		if all == "" {
			t.Fatal("the model hears nothing")
		}
		return all
	}
	prints(t, lines("", models.TranscribeOptions{}), "", "transcribe", "-model", dir, name)
	french := models.TranscribeOptions{Language: "fr", Translate: true}
	prints(t, lines(name+"\t", french)+lines(`"-"`+"\t", french), string(wav), "transcribe", "-model", dir, "-language", "fr", "-translate", name, "-")
	fails(t, 1, "config.json: ", "transcribe", "-model", dir, filepath.Join(dir, "config.json"))
}
