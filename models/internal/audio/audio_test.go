package audio

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math"
	"os"
	"testing"

	"github.com/tphakala/go-wav/pcm"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models/internal/nn"
)

// A tone that the model can hear keeps its level and its phase, and one above that leaves no alias.
func TestEveryLayoutGivesTheSameSound(t *testing.T) {
	tone := func(hertz float64, i, rate int) float64 {
		return 0.4 * math.Sin(2*math.Pi*hertz*float64(i)/float64(rate))
	}
	for _, c := range []pcm.Config{
		{SampleRate: 8000, BitDepth: 16, Channels: 1}, {SampleRate: 11025, BitDepth: 24, Channels: 1}, {SampleRate: 16000, BitDepth: 32, Channels: 2},
		{SampleRate: 44100, BitDepth: 16, Channels: 2}, {SampleRate: 44101, BitDepth: 16, Channels: 1}, {SampleRate: 96000, BitDepth: 24, Channels: 6},
	} {
		var data []byte
		for i := range c.SampleRate * c.Channels {
			x := tone(1000, i/c.Channels, c.SampleRate)
			if c.SampleRate > Rate {
				x += tone(9000, i/c.Channels, c.SampleRate)
			}
			data = append(data, binary.LittleEndian.AppendUint32(nil, uint32(int32(x*(1<<31))))[4-c.BitDepth/8:]...)
		}
		var wav bytes.Buffer
		testkit.Must(t, pcm.EncodeInterleaved(&wav, c, data))
		r, err := NewReader(&wav, Rate)
		testkit.Must(t, err)
		got, err := r.Fill(nil, 2*Rate)
		if err != nil || len(got) != Rate {
			t.Fatalf("%d Hz gives %d samples and %v", c.SampleRate, len(got), err)
		}
		want := make([]float64, Rate)
		for i := range want {
			want[i] = tone(1000, i, Rate)
		}
		testkit.Close(t, "samples", got[100:Rate-100], want[100:Rate-100], 3e-4, 0)
	}
}

func TestSpectrumIsThatOfTransformers(t *testing.T) {
	const folder, frames = "../../testdata/speech/", 3000
	var want map[int][]float32
	stored, err := os.ReadFile(folder + "spectrum.json")
	testkit.Must(t, err)
	testkit.Must(t, json.Unmarshal(stored, &want))
	wav, err := os.ReadFile(folder + "en.wav")
	testkit.Must(t, err)
	r, err := NewReader(bytes.NewReader(wav), Rate)
	testkit.Must(t, err)
	samples, err := r.Fill(nil, frames*Hop)
	testkit.Must(t, err)
	front, err := NewLogMel(len(want[0]))
	testkit.Must(t, err)
	testkit.EachISA(t, func(t *testing.T) {
		p := nn.Begin(nn.ForwardOptions{})
		got := front.Spectrum(p, samples, frames)
		for frame, bands := range want {
			testkit.Close(t, "bands", got.Row(frame), bands, 1e-4, 0)
		}
		testkit.Must(t, p.End())
	})
}
