package files

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"strings"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

// A Trainable is a folder whose model is to be trained. Loading it lists the parameters, and adds those
// that are missing. Its functions get names without the model's prefix.
type Trainable struct {
	fs.FS
	Config      map[string]json.RawMessage // in place of config.json
	Adds, Hides func(name string) bool     // whether a tensor is made if absent, and taken as absent
	Limit       int                        // of the parameters, which is at most MaxParameters
	// Leftovers is shown the tensors that were hidden or not asked for, while their files are open.
	Leftovers func([]*Tensor) error

	// Rank, if not 0, gives that many to a LoRA of each layer that Adapts names. Of the folder's own tensors only those
	// that Tunes names are then parameters, and all that are read go into the Digest.
	Rank          int
	Scale         float32
	Adapts, Tunes func(name string) bool
	Digest        io.Writer

	Prefix     string
	Blank      bool // the folder has no weights, so all are made
	Parameters []*Parameter
	Hidden     []*Tensor
	Transposes bool  // an adapted layer is stored with a row for each input
	FixedBytes int64 // of the weights that are no parameters
	count      int
}

// A Parameter is numbers that a model uses together, such as a fused layer's weights.
type Parameter struct {
	Values  []float32
	Packed  *kernels.Weights // the copy that the model reads, or nil if it reads the values
	PlusOne []float32        // if not nil, the model reads this copy, in which each value is greater by 1
	Pieces  []Piece
	Role    Role
	Frozen  bool
}

// A Role is what a parameter is to its model.
type Role int

// The roles.
const (
	Matrix Role = iota
	Bias
	Norm
	Embedding
)

// A Piece is the part of a parameter that belongs to one tensor. Pieces of one name follow each other in it.
type Piece struct {
	Name       string
	Shape      []int
	Start, End int  // among the values
	Transposed bool // the file has it so
	Fresh      bool // the folder lacks it, and it is still zero
}

// MaxParameters is the most that can be trained. Each takes 20 bytes.
const MaxParameters = min(1<<30, math.MaxInt/32)

// Tensors returns those that the folder has and are not hidden.
func (d *Trainable) Tensors(folder *Reader, prefix string) (Tensors, error) {
	tensors, err := folder.Safetensors()
	if d.Blank = errors.Is(err, errNoWeights); d.Blank {
		return Tensors{}, requireNoWeights(d.FS)
	}
	var largest, total float64
	for name, t := range tensors {
		if d.Hides(strings.TrimPrefix(name, prefix)) {
			d.Hidden = append(d.Hidden, t)
			delete(tensors, name)
			continue
		}
		size := 1.0
		for _, length := range t.Shape {
			size *= float64(length)
		}
		largest, total = max(largest, size), total+size
	}
	if d.Rank > 0 {
		return tensors, err
	}
	return tensors, cmp.Or(err, d.Fits(total-largest)) // the largest may be a tied copy
}

// Trains reports whether a tensor that a model has asked for becomes a parameter. d may be nil.
func (d *Trainable) Trains(t *Tensor) bool {
	return d != nil && t != nil && (d.Rank == 0 || t.Data == nil || d.Tunes(t.Asked))
}

// requireNoWeights keeps weights that heed cannot read from being taken for none.
func requireNoWeights(folder fs.FS) error {
	for _, pattern := range []string{"*.safetensors", "*.gguf", "*.h5", "*.msgpack", "*.onnx", "*.pt", "*.pth", "*.ckpt"} {
		if names, _ := fs.Glob(folder, pattern); names != nil {
			return fmt.Errorf("the folder has %s but no %s; for fresh weights, give a folder without any", names[0], WeightsName)
		}
	}
	return nil
}

// Fits checks that so many more parameters can be trained.
func (d *Trainable) Fits(more float64) error {
	switch {
	case float64(d.count)+more <= float64(d.Limit):
		return nil
	case d.Limit < MaxParameters:
		return fmt.Errorf("the model has over %d parameters, which is the limit for training in the memory that this process may have", d.Limit)
	}
	return fmt.Errorf("the model has over %d parameters, which is the limit for training", d.Limit)
}

// Add lists a parameter.
func (d *Trainable) Add(p *Parameter) error {
	err := d.Fits(float64(len(p.Values)))
	d.Parameters, d.count = append(d.Parameters, p), d.count+len(p.Values)
	return err
}

// Transpose returns the columns of a matrix as rows. values may be nil.
func Transpose(values []float32, rows, cols int) []float32 {
	if values == nil {
		return nil
	}
	out := make([]float32, len(values))
	_ = kernels.Transpose(tensor.RowMajor(out, cols, rows), tensor.RowMajor(values, rows, cols), kernels.Options{Threads: 1}) // the shapes agree
	return out
}
