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
	newLayer(layout, activation, x, weight, bias).offer(out)
	return out, nil
}

func (f *function) FusedAttentionQKVProjection(x, weight, biasQ, biasK, biasV compute.Value, queryDim, keyValueDim int) (q, k, v compute.Value, err error) {
	q, k, v, err = f.recorder.FusedAttentionQKVProjection(x, weight, biasQ, biasK, biasV, queryDim, keyValueDim)
	if f.takes(q, x, weight, biasQ, biasK, biasV) {
		layout := weightLayout{inputs: shapeOf(x).Dim(-1), widths: [3]int{queryDim, keyValueDim, keyValueDim}}
		newLayer(layout, kernels.Identity, x, weight, biasQ, biasK, biasV).offer(q)
	}
	return q, k, v, err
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
		newLayer(layout, kernels.Identity, lhs, rhs).offer(out)
	} else {
		p := products{batch, contracting, a.sumsLast(), b.sumsLast()}
		offer(out, kernel{inputs: valuesOf(lhs, rhs), run: p.run, form: p})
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

// products multiplies batches of matrices, given how many axes are of each kind.
type products struct {
	batch, contracting   int
	aSumsLast, bSumsLast bool
}

func (p products) operand(x array, index int, sumsLast bool) matrix {
	dims, split := x.shape.Dimensions[p.batch:], p.contracting
	if sumsLast {
		split = len(dims) - p.contracting
	}
	rows, cols := product(dims[:split]), product(dims[split:])
	return tensor.RowMajor(x.floats()[index*rows*cols:][:rows*cols], rows, cols)
}

func (p products) run(out, in []array, threads int) error {
	dims, free := out[0].shape.Dimensions, in[0].shape.Rank()-p.batch-p.contracting
	rows := product(dims[p.batch:][:free])
	results := out[0].rows(product(dims[p.batch+free:]))
	opts := kernels.MatMulOptions{TransposeA: !p.aSumsLast, TransposeB: p.bSumsLast, Threads: threads}
	for i := range product(dims[:p.batch]) {
		a, b := p.operand(in[0], i, p.aSumsLast), p.operand(in[1], i, p.bSumsLast)
		if err := kernels.MatMul(results.SliceRows(i*rows, (i+1)*rows), a, b, opts); err != nil {
			return err
		}
	}
	return nil
}
