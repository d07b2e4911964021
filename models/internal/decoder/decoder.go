// Package decoder runs a stack of layers on texts that grow, whose tokens see only those before them.
package decoder

import (
	"errors"
	"fmt"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/internal/nn"
)

// A Decoder predicts the next token of a text.
type Decoder struct {
	nn.Stack
	Head  nn.Head // absent from a checkpoint of the layers alone
	Rules Rules
}

var errNoHead = errors.New("the checkpoint has no output layer (lm_head), so it gives hidden states but no logits")

// Logits writes, for each row of last hidden states, those of the next token.
func (d *Decoder) Logits(p *nn.Pass, logits, x nn.Matrix) {
	if d.requireHead(p) {
		d.Head.Logits(p, logits, x)
	}
}

// Score writes the log-probability that each row of x gives to its id.
func (d *Decoder) Score(p *nn.Pass, scores []float32, x nn.Matrix, ids []int) {
	if d.requireHead(p) {
		d.Head.Score(p, scores, x, ids)
	}
}

func (d *Decoder) requireHead(p *nn.Pass) bool {
	if !d.Head.Present() {
		p.Check(errNoHead)
	}
	return p.OK()
}

// A Source is what a translation attends to: for each block, the keys and values of an encoder's
// output, side by side.
type Source []nn.Matrix

// NewSource projects an encoder's output.
func (d *Decoder) NewSource(p *nn.Pass, encoded nn.Matrix) Source {
	source := make(Source, len(d.Blocks))
	for i, b := range d.Blocks {
		source[i] = p.Result(encoded.Rows, b.Cross.KeyValue.Outputs())
		p.Linear(source[i], encoded, b.Cross.KeyValue)
	}
	return source
}

func (s Source) attend(p *nn.Pass, block, heads int, out, q nn.Matrix) {
	p.Attention(out, q, nn.Columns(s[block], 0, q.Cols), nn.Columns(s[block], 1, q.Cols), heads, heads, kernels.AttentionOptions{})
}

// checkFloat16 fails the pass if a block's keys or values are finite, but too large for a float16 cache.
func checkFloat16(p *nn.Pass, block int, k, v nn.Matrix) {
	const leastInfinite = 65520 // the least float32 that rounds to float16's infinity
	for _, x := range [...]nn.Matrix{k, v} {
		for r := 0; r < x.Rows && p.OK(); r++ {
			row := x.Row(r)
			if squares, _ := kernels.Dot(row, row, kernels.Options{Threads: 1}); squares < leastInfinite*leastInfinite/2 {
				continue
			}
			for _, value := range row {
				if max(value, -value) >= leastInfinite && nn.Finite(x) {
					p.Check(fmt.Errorf("layer %d has a key or value of %g, which overflows a float16 cache; use bfloat16 or float32", block, value))
					return
				}
			}
		}
	}
}
