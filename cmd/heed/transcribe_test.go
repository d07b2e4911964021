package main

import (
	"strings"
	"testing"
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
