// Package audio turns a WAV stream into what a speech model hears: mono samples at one rate, and their spectrum.
package audio

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"time"

	wav "github.com/tphakala/go-wav"
	"github.com/tphakala/go-wav/pcm"

	"github.com/heed/heed/models/internal/files"
)

// Limits on a recording, which bound the memory of reading it.
const minRate, maxRate, maxChannels = 4000, 768000, 256

// A Reader gives a recording's samples, with its channels averaged.
type Reader struct {
	Duration time.Duration // as the header declares it, or 0

	decoder   *pcm.Decoder
	resampler *resampler
	bytes     []byte
	mono      []float32
	ended     bool
}

// NewReader reads the header of a WAV stream, whose samples it is to give at a rate.
func NewReader(stream io.Reader, rate int) (*Reader, error) {
	const frames = 4096
	decoder, err := pcm.NewDecoder(bufio.NewReader(stream), pcm.WithConvertTo(32))
	if errors.Is(err, wav.ErrNotRIFF) || errors.Is(err, wav.ErrUnsupported) {
		return nil, files.Unsupportedf("only uncompressed WAV can be read (%v); convert the recording with: ffmpeg -i INPUT -ar 16000 -ac 1 OUTPUT.wav", err)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the WAV header: %w", err)
	}
	info := decoder.Info()
	if info.SampleRate < minRate || info.SampleRate > maxRate || info.Channels > maxChannels {
		return nil, fmt.Errorf("the recording has %d channels at %d Hz, but must have at most %d at %d to %d", info.Channels, info.SampleRate, maxChannels, minRate, maxRate)
	}
	return &Reader{
		Duration: info.Duration(), decoder: decoder, resampler: newResampler(info.SampleRate, rate),
		bytes: make([]byte, 4*info.Channels*frames), mono: make([]float32, frames),
	}, nil
}

// Fill appends to samples until there are count or more, or the recording ends.
func (r *Reader) Fill(samples []float32, count int) ([]float32, error) {
	frameSize := len(r.bytes) / len(r.mono)
	for len(samples) < count && !r.ended {
		n, err := r.readBlock()
		if r.ended = errors.Is(err, io.EOF); err != nil && !r.ended {
			return samples, fmt.Errorf("reading the recording: %w", err)
		}
		mono, scale := r.mono[:n/frameSize], 1/float32(frameSize/4)/(1<<31)
		for i := range mono {
			var sum int64
			for at := i * frameSize; at < (i+1)*frameSize; at += 4 {
				sum += int64(int32(binary.LittleEndian.Uint32(r.bytes[at:])))
			}
			mono[i] = float32(sum) * scale
		}
		samples = r.resampler.appendTo(samples, mono, r.ended)
	}
	return samples, nil
}

// readBlock is io.ReadFull, but keeps the end of the stream apart from a connection's unexpected end.
func (r *Reader) readBlock() (filled int, err error) {
	for n := 0; filled < len(r.bytes) && err == nil; filled += n {
		n, err = r.decoder.Read(r.bytes[filled:])
	}
	return filled, err
}
