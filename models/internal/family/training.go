package family

import (
	"slices"

	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/nn"
)

// Training is what only a trainer needs to know of a family.
type Training struct {
	Class    string // what its classes in transformers begin with, or the whole name if heed trains only one
	Encodes  bool   // it is an encoder alone
	PadID    int    // the default of pad_token_id, or NoPad
	dropouts [nn.Sites]rate
}

// NoPad stands for no id.
const NoPad = -1

// A rate is that of the first of some settings that is set, or else a default.
type rate struct {
	fallback float64
	keys     []string
}

func key(fallback float64, keys ...string) rate { return rate{fallback, keys} }

var (
	hidden       = key(0.1, "hidden_dropout_prob")
	bertDropouts = [nn.Sites]rate{
		nn.AtEmbeddings: hidden, nn.AtWeights: key(0.1, "attention_probs_dropout_prob"), nn.AtAttention: hidden,
		nn.AtFeedForward: hidden, nn.AtHead: key(0.1, "classifier_dropout", "hidden_dropout_prob"),
	}
	llamaDropouts = [nn.Sites]rate{nn.AtWeights: key(0, "attention_dropout")}
)

// Trained lists the families that can be trained. Gemma's norms and capped logits have no way back.
var Trained = map[string]Training{
	"bert": {"Bert", true, 0, bertDropouts}, "roberta": {"Roberta", true, 1, bertDropouts}, "xlm-roberta": {"XLMRoberta", true, 1, bertDropouts},
	"mpnet": {"MPNet", true, 1, bertDropouts}, "ponet": {"PoNet", true, 0, bertDropouts},
	"distilbert": {"DistilBert", true, 0, [nn.Sites]rate{
		nn.AtEmbeddings: key(0.1, "dropout"), nn.AtWeights: key(0.1, "attention_dropout"), nn.AtFeedForward: key(0.1, "dropout"),
		nn.AtHead: key(0.2, "seq_classif_dropout"),
	}},
	"modernbert": {"ModernBert", true, 50283, [nn.Sites]rate{
		nn.AtEmbeddings: key(0, "embedding_dropout"), nn.AtWeights: key(0, "attention_dropout"), nn.AtAttention: key(0, "attention_dropout"),
		nn.AtInner: key(0, "mlp_dropout"), nn.AtHead: key(0, "classifier_dropout"),
	}},
	"cohere": {"CohereForCausalLM", false, 0, llamaDropouts}, "cohere2": {"Cohere2ForCausalLM", false, 0, llamaDropouts},
	"llama": {"LlamaForCausalLM", false, NoPad, llamaDropouts}, "mistral": {"MistralForCausalLM", false, NoPad, llamaDropouts},
	"qwen2": {"Qwen2ForCausalLM", false, NoPad, llamaDropouts}, "qwen3": {"Qwen3ForCausalLM", false, NoPad, llamaDropouts},
	"smollm3": {"SmolLM3ForCausalLM", false, 128004, llamaDropouts},
	"gpt2": {"GPT2LMHeadModel", false, NoPad, [nn.Sites]rate{
		nn.AtEmbeddings: key(0.1, "embd_pdrop"), nn.AtWeights: key(0.1, "attn_pdrop"), nn.AtAttention: key(0.1, "resid_pdrop"),
		nn.AtFeedForward: key(0.1, "resid_pdrop"),
	}},
	Marian: {"MarianMTModel", false, 58100, [nn.Sites]rate{
		nn.AtEmbeddings: key(0.1, "dropout"), nn.AtWeights: key(0, "attention_dropout"), nn.AtAttention: key(0.1, "dropout"),
		nn.AtInner: key(0, "activation_dropout"), nn.AtFeedForward: key(0.1, "dropout"),
	}},
	TransformerXL: {"MemTransformerLM", false, NoPad, [nn.Sites]rate{
		nn.AtEmbeddings: key(0, "dropout"), nn.AtWeights: key(0, "dropatt"), nn.AtAttention: key(0, "dropout"),
		nn.AtInner: key(0, "dropout"), nn.AtFeedForward: key(0, "dropout"),
	}},
}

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
	if c.IsNull("pad_token_id") || Type(c) == "gpt2" {
		return NoPad
	}
	return checkpoint.Setting(c.Config, "pad_token_id", t.PadID)
}
