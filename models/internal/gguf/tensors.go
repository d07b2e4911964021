package gguf

import (
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/heed/heed/models/internal/files"
)

const divisorsName = "rope_freqs.weight"

var (
	llamaNames = map[string]string{
		"token_embd": "embed_tokens", "output_norm": "norm", "output": "lm_head", "blk": "layers",
		".attn_norm": "input_layernorm", ".ffn_norm": "post_attention_layernorm",
		".attn_q": "self_attn.q_proj", ".attn_k": "self_attn.k_proj", ".attn_v": "self_attn.v_proj", ".attn_output": "self_attn.o_proj",
		".attn_q_norm": "self_attn.q_norm", ".attn_k_norm": "self_attn.k_norm",
		".ffn_gate": "mlp.gate_proj", ".ffn_up": "mlp.up_proj", ".ffn_down": "mlp.down_proj",
	}
	gemmaNames = with(llamaNames, map[string]string{
		".post_attention_norm": "post_attention_layernorm", ".ffn_norm": "pre_feedforward_layernorm", ".post_ffw_norm": "post_feedforward_layernorm",
	})
	gpt2Names = map[string]string{
		"token_embd": "wte", "position_embd": "wpe", "output_norm": "ln_f", "output": "lm_head", "blk": "h",
		".attn_norm": "ln_1", ".attn_qkv": "attn.c_attn", ".attn_output": "attn.c_proj", ".ffn_norm": "ln_2", ".ffn_up": "mlp.c_fc", ".ffn_down": "mlp.c_proj",
	}
)

func with(names, changes map[string]string) map[string]string {
	names = maps.Clone(names)
	maps.Copy(names, changes)
	return names
}

// rename returns the tensors under the names, and with the rows in the order, that a folder has.
func (t *translation) rename() files.Tensors {
	tensors := files.Tensors{}
	for _, stored := range slices.Sorted(maps.Keys(t.stored)) {
		tensor, part := t.stored[stored], strings.Split(stored, ".")
		switch {
		case stored == divisorsName:
		case len(part) == 2 && part[0] != "blk" && t.names[part[0]] != "":
			tensors[t.names[part[0]]+"."+part[1]] = tensor
		case len(part) == 4 && part[0] == "blk" && t.names["."+part[2]] != "":
			tensors[strings.Join([]string{t.names["blk"], part[1], t.names["."+part[2]], part[3]}, ".")] = tensor
			if t.permuted && (part[2] == "attn_q" || part[2] == "attn_k") {
				unpermute(tensor, t.config["head_dim"].(int64))
			}
		default:
			t.fail(files.Unsupportedf("tensor %.80q is not one that heed knows in this architecture", stored))
		}
	}
	return tensors
}

// unpermute puts the even rows of each head before its odd ones. A head size that does not fit is left
// for the check of the tensor's shape to name.
func unpermute(t *files.Tensor, headSize int64) {
	if rows := int64(t.Shape[0]); headSize > 0 && headSize%2 == 0 && rows%headSize == 0 {
		t.Data = io.NewSectionReader(halves{t.Data, t.Data.Size() / rows, headSize}, 0, t.Data.Size())
	}
}

type halves struct {
	interleaved       io.ReaderAt
	rowSize, headSize int64
}

func (h halves) ReadAt(out []byte, offset int64) (done int, err error) {
	for done < len(out) && err == nil {
		row, within := (offset+int64(done))/h.rowSize, (offset+int64(done))%h.rowSize
		head, pair, half := row/h.headSize, row%(h.headSize/2), row%h.headSize/(h.headSize/2)
		n := int(min(h.rowSize-within, int64(len(out)-done)))
		n, err = h.interleaved.ReadAt(out[done:done+n], (head*h.headSize+2*pair+half)*h.rowSize+within)
		done += n
	}
	return done, err
}
