package files

import (
	"fmt"
	"io"

	"github.com/heed/heed/kernels"
)

// The types of floats, as safetensors and GGUF both name them.
const (
	F32  = "F32"
	F16  = "F16"
	BF16 = "BF16"
)

// A Tensor lies in a file. Its data has the length that its type and shape imply.
type Tensor struct {
	Name, File string
	Type       string
	Shape      []uint64          // with the rows first
	Data       *io.SectionReader // nil if a [Trainable] adds the tensor
	Asked      string            // the name by which a model has read it

	// A GGUF file may store a tensor otherwise than a folder does.
	Transposed bool    // Data has a row for each column of Shape
	Excess     float32 // has been added to each element
}

// Format returns the block format that a type is, or 0 for any other.
func Format(typeName string) kernels.Format {
	for format := kernels.Q8_0; format < kernels.INT8; format++ {
		if format.String() == typeName {
			return format
		}
	}
	return 0
}

// RowBytes returns the size of a row, or an error if heed does not read the type.
func RowBytes(typeName string, cols int) (int, error) {
	switch format := Format(typeName); {
	case typeName == F32:
		return 4 * cols, nil
	case typeName == F16, typeName == BF16:
		return 2 * cols, nil
	case format != 0:
		return format.RowBytes(cols)
	}
	return 0, Unsupportedf("its type is %s, but only F32, F16, BF16, Q8_0, Q4_0, Q4_1, Q5_0, Q5_1, Q2_K to Q6_K, IQ4_NL, IQ4_XS and MXFP4 are supported", typeName)
}

// Tensors are those of all a model's files, by name.
type Tensors map[string]*Tensor

// Add adds the tensors of a file.
func (all Tensors) Add(file string, tensors []*Tensor) error {
	for _, t := range tensors {
		if other := all[t.Name]; other != nil {
			return fmt.Errorf("tensor %q is in both %s and %s", t.Name, other.File, file)
		}
		t.File, all[t.Name] = file, t
	}
	return nil
}
