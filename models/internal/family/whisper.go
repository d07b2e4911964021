package family

import (
	"strings"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/audio"
	"github.com/heed/heed/models/internal/nn"
	"github.com/heed/heed/models/internal/speech"
	"github.com/heed/heed/tensor"
)

func init() { register("whisper", family{kind: Transcriber, read: whisper}) }

// whisper is the original Transformer with its norms first, whose encoder hears a spectrum.
// transformers ignores its scale_embedding.
func whisper(c *checkpoint.Checkpoint) *Model {
	const output, maxBands, maxSteps = "proj_out.weight", 512, 1 << 14
	c.Require("is_encoder_decoder", true)
	front := c.ReadConfig("preprocessor_config.json")
	front.Require("sampling_rate", float64(audio.Rate))
	front.Require("n_fft", float64(audio.FrameSize))
	front.Require("hop_length", float64(audio.Hop))
	root, defaults := c.Root("model"), sizes{words: 51865, width: 384, inner: 1536, layers: 4, heads: 6, positions: 448}
	encoderKeys, decoderKeys := sideKeys(c)
	decoderKeys.positions = "max_target_positions"

	in, s := root.In("encoder"), defaults.read(c, encoderKeys)
	bands, steps := c.Int("num_mel_bins", 80, 1, maxBands), c.Int("max_source_positions", 1500, 2, maxSteps)
	hearing := &speech.Model{
		Sound: nn.Sound{
			Convolutions: [2]nn.Linear{convolution(c, in, "conv1", s.width, bands), convolution(c, in, "conv2", s.width, s.width)},
			Positions:    tensor.RowMajor(in.Floats("embed_positions.weight", steps, s.width), steps, s.width),
		},
		Encoder: nn.Stack{Blocks: fairseqLayers{normBefore: true, noKeyBias: true}.read(c, in, s, encoderKeys), FinalNorm: fairseqNorm(in, "layer_norm", s.width)},
	}
	var err error
	hearing.LogMel, err = audio.NewLogMel(bands)
	c.Check(err)

	in, s = root.In("decoder"), defaults.read(c, decoderKeys)
	words, tied := "decoder.embed_tokens.weight", flag(c, "tie_word_embeddings", true)
	if tied {
		words = root.Tie(words, output)
	}
	e := &nn.Embeddings{Words: embeddings(root, words, s.words, s.width), Positions: exact(in, "embed_positions.weight", s.positions, s.width)}
	m, head := newModel(e, s.layers, s.positions), &nn.LinearHead{Output: nn.Tied(e.Words)}
	if !tied {
		head.Output = nn.Tied(embeddings(root, output, s.words, s.width))
	}
	m.Blocks = fairseqLayers{decodes: true, normBefore: true, noKeyBias: true}.read(c, in, s, decoderKeys)
	m.FinalNorm, m.Rules, m.Heads[nn.NextToken], m.Speech = fairseqNorm(in, "layer_norm", s.width), readRules(c), head, hearing
	m.Rules.Start = startToken(c, 50257, s.words)
	readSpeechTokens(c, hearing, s.words)
	if len(m.Rules.End) == 0 || nn.CheckIDs("", m.Rules.End, hearing.NoTimestamps) != nil {
		c.Refuse("eos_token_id", "must name a token before no_timestamps_token_id")
	}
	return m
}

// convolution reads one over three frames, and puts each frame's channels side by side.
func convolution(c *checkpoint.Checkpoint, in checkpoint.Scope, name string, outputs, channels int) nn.Linear {
	const frames = 3
	stored, bias := in.Floats(name+".weight", outputs, channels, frames), in.Floats(name+".bias", outputs)
	if c.Failed() {
		return nn.Linear{}
	}
	ordered := tensor.RowMajor(make([]float32, len(stored)), outputs, frames*channels)
	for i, value := range stored {
		ordered.Row(i / ordered.Cols)[i%frames*channels+i%ordered.Cols/frames] = value
	}
	weights, err := kernels.PackWeights(ordered)
	c.Check(err)
	return nn.Linear{Weights: []*kernels.Weights{weights}, Bias: bias, Activation: kernels.GELU}
}

func readSpeechTokens(c *checkpoint.Checkpoint, m *speech.Model, words int) {
	file := c.ReadConfig(generationFile)
	if !file.Has("no_timestamps_token_id") {
		file.Refuse("no_timestamps_token_id", "is needed; take %s from the Whisper that this model was made from", generationFile)
	}
	m.NoTimestamps = file.Int("no_timestamps_token_id", 1, 1, words-2)
	m.LatestStart = file.Int("max_initial_timestamp_index", words, 0, MaxSize)
	if !checkpoint.Setting(file, "is_multilingual", file.Has("lang_to_id")) {
		return
	}
	m.Languages = map[string]int{}
	for token, id := range checkpoint.Setting[map[string]int](file, "lang_to_id", nil) {
		m.Languages[strings.Trim(token, "<|>")] = id
		c.Check(nn.CheckIDs("lang_to_id's id", []int{id}, words))
	}
	if len(m.Languages) == 0 {
		file.Refuse("lang_to_id", "must list the languages of a multilingual model")
	}
	m.TranscribeID, m.TranslateID = file.Int("task_to_id.transcribe", 50359, 0, words-1), file.Int("task_to_id.translate", 50358, 0, words-1)
}
