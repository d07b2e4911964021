// Llama is a model written on heed's public kernels, as you would write your own: one forward pass of
// SmolLM2, which prints the likeliest next token. It has no cache, and reads only the settings that SmolLM2 needs.
//
//	go run ./examples/llama "The capital of France is"
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/hub"
	"github.com/heed/heed/models/tokenizer"
	"github.com/heed/heed/rope"
	"github.com/heed/heed/tensor"
)

type layer struct {
	attentionNorm, mlpNorm     []float32
	q, k, v, o, gate, up, down *kernels.Weights
}

type llama struct {
	width, inner, heads, kvHeads, dim int
	epsilon, theta                    float64
	embeddings                        *kernels.Weights // also the output layer
	layers                            []layer
	norm                              []float32
}

// read needs no error checks: checkpoint.Load returns the first fault.
func read(c *checkpoint.Checkpoint) (m llama) {
	m.width, m.inner = c.Size("hidden_size", 0), c.Size("intermediate_size", 0)
	m.heads, m.kvHeads = c.Size("num_attention_heads", 0), c.Size("num_key_value_heads", 0)
	m.dim, m.epsilon, m.theta = m.width/m.heads, c.Positive("rms_norm_eps", 1e-6), c.Positive("rope_theta", 10_000)
	root := c.Root("model")
	m.embeddings = root.Weights("embed_tokens.weight", c.Size("vocab_size", 0), m.width)
	m.norm = root.Floats("norm.weight", m.width)
	for i := range c.Size("num_hidden_layers", 0) {
		s := root.In("layers.%d", i)
		m.layers = append(m.layers, layer{
			attentionNorm: s.Floats("input_layernorm.weight", m.width),
			q:             s.Weights("self_attn.q_proj.weight", m.width, m.width),
			k:             s.Weights("self_attn.k_proj.weight", m.kvHeads*m.dim, m.width),
			v:             s.Weights("self_attn.v_proj.weight", m.kvHeads*m.dim, m.width),
			o:             s.Weights("self_attn.o_proj.weight", m.width, m.width),
			mlpNorm:       s.Floats("post_attention_layernorm.weight", m.width),
			gate:          s.Weights("mlp.gate_proj.weight", m.inner, m.width),
			up:            s.Weights("mlp.up_proj.weight", m.inner, m.width),
			down:          s.Weights("mlp.down_proj.weight", m.width, m.inner),
		})
	}
	return m
}

// logits returns those of the token after ids.
func (m llama) logits(ids []int) []float32 {
	n, epsilon := len(ids), float32(m.epsilon)
	x, normed, attended := matrix(n, m.width), matrix(n, m.width), matrix(n, m.width)
	q, k, v := matrix(n, m.width), matrix(n, m.kvHeads*m.dim), matrix(n, m.kvHeads*m.dim)
	queries, keys, values := q.SplitHeads(m.heads), k.SplitHeads(m.kvHeads), v.SplitHeads(m.kvHeads)
	gate, up := matrix(n, m.inner), matrix(n, m.inner)
	positions := must(rope.New(rope.Config{Dim: m.dim, Theta: m.theta}))

	check(kernels.Embed(x, m.embeddings, ids, kernels.Options{}))
	for _, l := range m.layers {
		check(kernels.RMSNorm(normed, x, l.attentionNorm, epsilon, kernels.NormOptions{}))
		check(kernels.Linear(q, normed, l.q, kernels.LinearOptions{}))
		check(kernels.Linear(k, normed, l.k, kernels.LinearOptions{}))
		check(kernels.Linear(v, normed, l.v, kernels.LinearOptions{}))
		check(positions.Apply(queries, queries, rope.Options{}))
		check(positions.Apply(keys, keys, rope.Options{}))
		check(kernels.Attention(attended.SplitHeads(m.heads), queries, keys, values, kernels.AttentionOptions{Causal: true}))
		check(kernels.Linear(x, attended, l.o, kernels.LinearOptions{Residual: x}))

		check(kernels.RMSNorm(normed, x, l.mlpNorm, epsilon, kernels.NormOptions{}))
		check(kernels.Linear(gate, normed, l.gate, kernels.LinearOptions{}))
		check(kernels.Linear(up, normed, l.up, kernels.LinearOptions{}))
		check(kernels.Gated(up, gate, up, kernels.SiLU, kernels.Options{}))
		check(kernels.Linear(x, up, l.down, kernels.LinearOptions{Residual: x}))
	}
	last, logits := x.SliceRows(n-1, n), matrix(1, m.embeddings.Rows())
	check(kernels.RMSNorm(last, last, m.norm, epsilon, kernels.NormOptions{}))
	check(kernels.Linear(logits, last, m.embeddings, kernels.LinearOptions{}))
	return logits.Data
}

func main() {
	if len(os.Args) != 2 || os.Args[1] == "" {
		log.Fatal("usage: llama TEXT")
	}
	files := must(hub.Open(context.Background(), "HuggingFaceTB/SmolLM2-135M-Instruct", hub.Options{}))
	tok, model := must(tokenizer.LoadFS(files)), must(checkpoint.Load(files, checkpoint.Options{}, read))
	hub.Keep(files)
	next := must(kernels.Argmax(model.logits(must(tok.Encode(os.Args[1]))), kernels.Options{}))
	fmt.Printf("%q\n", must(tok.Decode([]int{next}, tokenizer.DecodeOptions{})))
}

func matrix(rows, cols int) tensor.Matrix[float32] {
	return tensor.RowMajor(make([]float32, rows*cols), rows, cols)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
