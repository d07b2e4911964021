// Package linear drives the layers that are made of products with packed weights of any kind.
package linear

import (
	"github.com/heed/heed/internal/driver/dense"
	"github.com/heed/heed/internal/driver/quant"
	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/tensor"
)

type matrix = tensor.Matrix[float32]

// A Layer is the checked arguments of activate(x·Wᵀ + Bias) + Residual.
type Layer struct {
	Floats           *dense.Packed
	Blocks           *quant.Packed // if not nil, it takes the place of Floats
	Bias             []float32
	Activation       int
	Residual, Before matrix
	Affine           quant.Affine
}

// Apply sets out to the layer's result. The option is the caller's Threads.
func (l *Layer) Apply(out, x matrix, option int) { l.applyFrom(0, out, x, option) }

// applyFrom makes as many of the layer's outputs as out has columns, from one that starts a panel.
func (l *Layer) applyFrom(first int, out, x matrix, option int) {
	if l.Blocks != nil {
		p := quant.Product{
			Table: isa.Active(), Out: out, X: x, W: l.Blocks, First: first,
			Bias: l.Bias, Activation: l.Activation, Residual: l.Residual, Before: l.Before, Affine: l.Affine,
		}
		p.Run(option)
		return
	}
	p := dense.Product{
		Table: isa.Active(), Rows: x.Rows, Cols: out.Cols, Depth: x.Cols, Alpha: 1,
		Out: dense.View(out, false), A: dense.View(x, false), Packed: l.Floats, First: first,
		Bias: l.Bias, Activation: l.Activation, Residual: dense.View(l.Residual, false), Before: dense.View(l.Before, false),
	}
	p.Run(option)
}
