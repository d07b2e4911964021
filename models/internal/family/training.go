package family

import (
	"slices"

	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/nn"
)

// Training is what only a trainer needs to know of a family.
type Training struct {
	Class         string // what its classes in transformers begin with, or the whole name if heed trains only one
	Encodes       bool   // it is an encoder alone
	Translates    bool   // it is an encoder and a decoder
	PadID         int    // the default of pad_token_id, or NoPad
	learnsPadding bool   // its embedding is trained like any other
	dropouts      [nn.Sites]rate
}

// NoPad stands for no id.
const NoPad = -1

// A rate is that of the first of some settings that is set, or else a default.
type rate struct {
	fallback float64
	keys     []string
}

func key(fallback float64, keys ...string) rate { return rate{fallback, keys} }

// Trained lists the families that can be trained.
var Trained = map[string]Training{}

// Dropouts reads the rate at each site.
func (t Training) Dropouts(c *checkpoint.Checkpoint) (rates [nn.Sites]float32) {
	c.Require("encoder_layerdrop", 0.0)
	c.Require("decoder_layerdrop", 0.0)
	for site, r := range t.dropouts {
		value := r.fallback
		for _, key := range slices.Backward(r.keys) {
			if value = checkpoint.Setting(c.Config, key, value); !(0 <= value && float32(value) < 1) {
				c.Refuse(key, "must be at least 0 and below 1")
			}
		}
		rates[site] = float32(value)
	}
	return rates
}

// Padding reads the id whose embedding learns nothing from being looked up, or NoPad.
func (t Training) Padding(c *checkpoint.Checkpoint) int {
	if c.IsNull("pad_token_id") || t.learnsPadding {
		return NoPad
	}
	return checkpoint.Setting(c.Config, "pad_token_id", t.PadID)
}
