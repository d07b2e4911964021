package nn

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/heed/heed/kernels"
)

// ErrNotFinite is the cause of the error for a part of a model that made NaN or infinity.
var ErrNotFinite = errors.New("the weights hold NaN or infinity, or values overflow")

// RequireFinite fails the pass unless x, which the named part of the model gave, is finite.
func (p *Pass) RequireFinite(x Matrix, part string) {
	if p.OK() && !Finite(x, p.Threads) {
		p.Check(fmt.Errorf("the numbers from %s are not finite: %w", part, ErrNotFinite))
	}
}

// RequireFiniteLayer is RequireFinite for the output of a layer.
func (p *Pass) RequireFiniteLayer(x Matrix, index int) {
	if p.OK() && !Finite(x, p.Threads) {
		p.RequireFinite(x, fmt.Sprint("layer ", index))
	}
}

// Finite reports whether x holds neither NaN nor infinity.
func Finite(x Matrix, threads int) bool {
	if x.Stride == x.Cols {
		return finite(x.Data[:x.Rows*x.Cols], threads)
	}
	for r := range x.Rows {
		if !finite(x.Row(r), threads) {
			return false
		}
	}
	return true
}

func finite(values []float32, threads int) bool {
	notFinite := func(x float32) bool { return !(math.Abs(float64(x)) <= math.MaxFloat32) }
	squares, _ := kernels.Dot(values, values, kernels.Options{Threads: threads})
	return !notFinite(squares) || !slices.ContainsFunc(values, notFinite) // the squares of finite values may overflow
}
