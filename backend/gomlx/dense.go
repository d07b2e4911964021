package gomlx

import (
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/tensor"
)

func (f *function) FusedDense(x, weight, bias compute.Value, config compute.DenseConfig) (compute.Value, error) {
	out, err := f.recorder.FusedDense(x, weight, bias, config)
	if !f.takes(out, x, weight, bias) {
		return out, err
	}
	activation, ok := activations[config.Activation.Type]
	if !ok {
		if out, err = f.FusedDense(x, weight, bias, compute.DenseConfig{WeightLayout: config.WeightLayout}); err != nil {
			return nil, err
		}
		return f.FusedActivation(out, config.Activation)
	}
	layout := weightLayout{inputs: shapeOf(x).Dim(-1), inputsLast: config.WeightLayout == compute.DenseLayoutOutputsInput}
	layout.widths[0] = shapeOf(weight).Size() / layout.inputs
	offerLinear(out, layout, activation, x, weight, bias)
	return out, nil
}

func (f *function) FusedAttentionQKVProjection(x, weight, biasQ, biasK, biasV compute.Value, queryDim, keyValueDim int) (q, k, v compute.Value, err error) {
	q, k, v, err = f.recorder.FusedAttentionQKVProjection(x, weight, biasQ, biasK, biasV, queryDim, keyValueDim)
	if f.takes(q, x, weight, biasQ, biasK, biasV) {
		layout := weightLayout{inputs: shapeOf(x).Dim(-1), widths: [3]int{queryDim, keyValueDim, keyValueDim}}
		offerLinear(q, layout, kernels.Identity, x, weight, biasQ, biasK, biasV)
	}
	return q, k, v, err
}

// weightsInput is the place of the weights among a linear layer's inputs. The biases follow them.
const weightsInput = 1

// offerLinear takes a layer with an output, and a bias or nil, for each band of the weights.
func offerLinear(result compute.Value, layout weightLayout, activation kernels.Activation, x, weight compute.Value, biases ...compute.Value) {
	for i, bias := range biases {
		if bias != nil && (shapeOf(bias).IsDynamic() || shapeOf(bias).Size() != layout.widths[i]) {
			return
		}
	}
	inputs := append(valuesOf(x, weight), valuesOf(biases...)...)
	offer(result, kernel{inputs: inputs, weights: &layout, run: func(out, in []array, threads int) (err error) {
		for i := 0; i < len(out) && err == nil; i++ {
			opts := kernels.LinearOptions{Bias: in[weightsInput+1+i].floats(), Activation: activation, Threads: threads}
			err = linear(out[i].rows(layout.widths[i]), in[0].rows(layout.inputs), in[weightsInput], layout, i, opts)
		}
		return err
	}})
}

func (f *function) DotGeneral(
	lhs compute.Value, lhsContracting, lhsBatch []int,
	rhs compute.Value, rhsContracting, rhsBatch []int, config compute.DotGeneralConfig,
) (compute.Value, error) {
	out, err := f.recorder.DotGeneral(lhs, lhsContracting, lhsBatch, rhs, rhsContracting, rhsBatch, config)
	if !f.takes(out, lhs, rhs) {
		return out, err
	}
	batch, contracting := len(lhsBatch), len(lhsContracting)
	otherSums := !slices.Contains([]dtypes.DType{dtypes.InvalidDType, dtypes.Float32, shapeOf(lhs).DType}, config.AccumulatorDType)
	if otherSums || contracting == 0 || shapeOf(out).Rank() == batch { // the last two are no matrix products
		return out, nil
	}

	a, b := newFactor(lhs, lhsContracting, lhsBatch), newFactor(rhs, rhsContracting, rhsBatch)
	for _, side := range []*factor{&a, &b} {
		if side.isMatrices() {
			continue
		}
		// The twin transposes too, and so may merge the new product with this one.
		delete(f.builder.values, twinOf(out))
		if err := side.transpose(f); err != nil {
			return nil, err
		}
		return f.DotGeneral(a.value, a.contracting, a.batch, b.value, b.contracting, b.batch, config)
	}

	if weights := shapeOf(rhs); batch == 0 && a.sumsLast() && !weights.IsDynamic() {
		layout := weightLayout{inputsLast: b.sumsLast()}
		layout.inputs = product(weights.Dimensions[b.contracting[0]:][:contracting])
		layout.widths[0] = weights.Size() / layout.inputs
		offerLinear(out, layout, kernels.Identity, lhs, rhs, nil)
	} else {
		offer(out, kernel{inputs: valuesOf(lhs, rhs), run: batchedProduct(batch, contracting, a.sumsLast(), b.sumsLast())})
	}
	return out, nil
}

// A factor is one side of a DotGeneral.
type factor struct {
	value              compute.Value
	contracting, batch []int
}

func newFactor(v compute.Value, contracting, batch []int) factor {
	rank := shapeOf(v).Rank()
	return factor{v, fromStart(contracting, rank), fromStart(batch, rank)}
}

func (x factor) sumsLast() bool {
	return consecutive(x.contracting, shapeOf(x.value).Rank()-len(x.contracting))
}

// isMatrices reports whether x lies in memory as a batch of matrices, transposed or not.
func (x factor) isMatrices() bool {
	return consecutive(x.batch, 0) && (x.sumsLast() || consecutive(x.contracting, len(x.batch)))
}

// transpose makes x a batch of matrices.
func (x *factor) transpose(f *function) (err error) {
	rank := shapeOf(x.value).Rank()
	free, axes := otherAxes(slices.Concat(x.batch, x.contracting), rank), otherAxes(nil, rank)
	x.value, err = f.Transpose(x.value, slices.Concat(x.batch, free, x.contracting)...)
	x.batch, x.contracting = axes[:len(x.batch)], axes[rank-len(x.contracting):]
	return err
}

// batchedProduct multiplies batches of matrices, given how many axes are of each kind.
func batchedProduct(batch, contracting int, aSumsLast, bSumsLast bool) kernelFunc {
	operand := func(x array, index int, sumsLast bool) matrix {
		dims, split := x.shape.Dimensions[batch:], contracting
		if sumsLast {
			split = len(dims) - contracting
		}
		rows, cols := product(dims[:split]), product(dims[split:])
		return tensor.RowMajor(x.floats()[index*rows*cols:][:rows*cols], rows, cols)
	}
	return func(out, in []array, threads int) error {
		dims, free := out[0].shape.Dimensions, in[0].shape.Rank()-batch-contracting
		rows := product(dims[batch:][:free])
		products := out[0].rows(product(dims[batch+free:]))
		opts := kernels.MatMulOptions{TransposeA: !aSumsLast, TransposeB: bSumsLast, Threads: threads}
		for i := range product(dims[:batch]) {
			a, b := operand(in[0], i, aSumsLast), operand(in[1], i, bSumsLast)
			if err := kernels.MatMul(products.SliceRows(i*rows, (i+1)*rows), a, b, opts); err != nil {
				return err
			}
		}
		return nil
	}
}
