package family

import (
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/checkpoint"
)

// unquantized is for heads and for tables of positions, which are small and lose much by rounding.
func unquantized(s checkpoint.Scope) checkpoint.Scope { return s.AtLeast(16) }

func exact(s checkpoint.Scope, name string, rows, cols int) *kernels.Weights {
	return unquantized(s).As(checkpoint.Embedding).Weights(name, rows, cols)
}

// embeddings reads a table of words or an output layer, which lose too much at 4 bits.
func embeddings(s checkpoint.Scope, name string, rows, cols int) *kernels.Weights {
	return s.AtLeast(8).As(checkpoint.Embedding).Weights(name, rows, cols)
}
