package train

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"iter"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/internal/files"
	"github.com/heed/heed/tensor"
)

// A parameter has the optimiser's state beside its values. One that is frozen has none.
type parameter struct {
	*files.Parameter
	gradient, mean, square []float32
}

func (p *parameter) decays() bool { return !p.Frozen && p.Role != files.Bias && p.Role != files.Norm }

func values(p *parameter) []float32    { return p.Values }
func gradients(p *parameter) []float32 { return p.gradient }
func means(p *parameter) []float32     { return p.mean }
func squares(p *parameter) []float32   { return p.square }

// A storedTensor is one of a file. It is usually a whole parameter, but may be part of one, or several.
type storedTensor struct {
	dir    string // of its module, or empty for the model's own
	name   string // led by dir
	shape  []int
	owners []*parameter
	pieces []files.Piece
}

// gather returns a copy of the tensor's values, or of what goes with them, as a file has it.
func (t *storedTensor) gather(field func(*parameter) []float32) (all []float32) {
	for i, piece := range t.pieces {
		if own := field(t.owners[i]); own != nil {
			all = append(all, own[piece.Start:piece.End]...)
		}
	}
	if t.pieces[0].Transposed {
		return files.Transpose(all, t.shape[1], t.shape[0])
	}
	return all
}

// scatter is the reverse of gather.
func (t *storedTensor) scatter(field func(*parameter) []float32, all []float32) {
	if t.pieces[0].Transposed {
		all = files.Transpose(all, t.shape[0], t.shape[1])
	}
	for i, piece := range t.pieces {
		all = all[copy(field(t.owners[i])[piece.Start:piece.End], all):]
	}
}

func (t *storedTensor) trained() bool { return !t.owners[0].Frozen }

// start gives the parameters their gradients and moments, and draws those that the folder lacks.
func (m *Model) start(seed uint64) error {
	for _, s := range m.sources {
		m.startEach(s, seed)
	}
	return m.pack()
}

func (m *Model) startEach(s source, seed uint64) {
	byName := map[string]*storedTensor{}
	for _, read := range s.Parameters {
		p := &parameter{Parameter: read}
		p.Frozen = p.Frozen || m.output == Vectors && p.Pieces[0].Name == outputLayer
		if n := len(p.Values); !p.Frozen {
			p.gradient, p.mean, p.square = make([]float32, n), make([]float32, n), make([]float32, n)
			m.tape.Train(p.read(), p.gradient, p.Packed)
		}
		for _, piece := range p.Pieces {
			t := byName[piece.Name]
			if t == nil {
				t = &storedTensor{dir: s.dir, name: path.Join(s.dir, piece.Name), shape: slices.Clone(piece.Shape)}
				if s.dir == "" {
					t.name = m.storedName(piece.Name)
				}
				if byName[piece.Name], m.tensors = t, append(m.tensors, t); piece.Transposed {
					slices.Reverse(t.shape)
				}
			} else {
				t.shape[0] += piece.Shape[0]
			}
			if t.owners, t.pieces = append(t.owners, p), append(t.pieces, piece); piece.Fresh && p.PlusOne == nil && !strings.HasSuffix(piece.Name, ".lora_B.weight") {
				initialise(p.Values[piece.Start:piece.End], p.Role, piece.Name, len(t.pieces), m.stdOf(piece), seed)
			}
		}
		m.parameters = append(m.parameters, p)
	}
}

// stdOf returns the standard deviation of fresh weights. An adapter's is that of PEFT's.
func (m *Model) stdOf(piece files.Piece) float64 {
	if strings.HasSuffix(piece.Name, ".lora_A.weight") {
		return 1 / math.Sqrt(3*float64(piece.Shape[1]))
	}
	return m.initStd
}

// read returns the numbers that the model reads, unless it reads a packed copy.
func (p *parameter) read() []float32 {
	if p.PlusOne != nil {
		return p.PlusOne
	}
	return p.Values
}

// initialise sets norms to one, leaves biases at zero, and draws the rest from a bell curve.
func initialise(values []float32, role files.Role, name string, piece int, std float64, seed uint64) {
	hash := fnv.New64a()
	fmt.Fprint(hash, name, piece)
	random := stream(seed, forWeights, hash.Sum64())
	for i := 0; i < len(values) && role != files.Bias; i++ {
		// A sum of four whole numbers has the same bits everywhere, which a logarithm has not.
		const bits, mask = 16, 1<<16 - 1
		draw := random.Uint64()
		sum := int(draw&mask+draw>>bits&mask+draw>>(2*bits)&mask+draw>>(3*bits)) - 2*mask
		values[i] = float32(float64(sum) * std * (1.7320508075688772 / (mask + 1)))
	}
	for i := 0; i < len(values) && role == files.Norm; i++ {
		values[i] = 1
	}
}

func (m *Model) pack() (err error) {
	for _, p := range m.parameters {
		for i := range p.PlusOne {
			p.PlusOne[i] = p.Values[i] + 1
		}
		if w := p.Packed; w != nil {
			err = cmp.Or(err, kernels.PackRows(w, 0, tensor.RowMajor(p.Values, w.Rows(), w.Cols())))
		}
	}
	return err
}

// A Tensor is a copy of one of a model's, as [Model.Save] writes it.
type Tensor struct {
	Name   string
	Shape  []int
	Role   checkpoint.Role
	Values []float32
	// Gradient is the sum of those since the last update, or nil if the tensor is not trained.
	Gradient []float32
}

// Tensors yields each. Those that are tied come once.
func (m *Model) Tensors() iter.Seq[Tensor] {
	return func(yield func(Tensor) bool) {
		for _, t := range m.tensors {
			if !yield(Tensor{t.name, slices.Clone(t.shape), t.owners[0].Role, t.gather(values), t.gather(gradients)}) {
				return
			}
		}
	}
}
