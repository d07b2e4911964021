package workload

import (
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

// The types of [Problem.Operands]. Their views and matrices have no gaps.
type (
	// Attention is one sequence in head-major layout, whose queries stand at the last positions of its keys.
	Attention struct {
		Q, K, V  tensor.View[float32]
		Visible  func(query int) (start, end int) // the keys that a query sees
		Float16  bool                             // K and V are to be stored so, which is exact
		Relative kernels.Relative
	}
	// Softmax is that of each row.
	Softmax struct{ X tensor.Matrix[float32] }
	// GELU is the exact one.
	GELU struct{ X tensor.Matrix[float32] }
	// LayerNorm is that of each row.
	LayerNorm struct {
		X            tensor.Matrix[float32]
		Weight, Bias []float32
		Epsilon      float32
	}
	// Linear has a row of W for each output.
	Linear struct {
		X, W tensor.Matrix[float32]
		Bias []float32
	}
	// Rotary pairs the halves of a token-major X. Each token's row of SinCos has the sines, then the cosines.
	Rotary struct {
		X      tensor.View[float32]
		SinCos tensor.Matrix[float32]
	}
	// LocalMax gives each row the maximum over a centred window of rows.
	LocalMax struct {
		X      tensor.Matrix[float32]
		Window int
	}
	// SegmentMax gives each row the maximum over its segment of Length rows.
	SegmentMax struct {
		X      tensor.Matrix[float32]
		Length int
	}
)
