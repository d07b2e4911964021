package gomlx

import (
	"slices"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/dtypes"
	"github.com/gomlx/compute/shapes"
)

// fromKernel returns random numbers that heed has computed, so that it takes the glue that follows.
func (g *graph) fromKernel(dims ...int) compute.Value {
	return must(g.FusedActivation(g.input(dims...), compute.ActivationConfig{}))
}

func randomBinary(op func(compute.Function, compute.Value, compute.Value) (compute.Value, error)) func(*graph) values {
	return func(g *graph) values {
		dims := append(g.dims(g.IntN(4), 5), g.size(40))
		x, y := g.fromKernel(g.orOnes(dims...)...), g.operand([][]int{nil, g.orOnes(dims...)}[min(g.IntN(5), 1)]...)
		for _, v := range []*compute.Value{&x, &y} {
			if g.IntN(3) == 0 {
				*v = must(g.BroadcastInDim(*v, shapes.Make(dtypes.Float32, dims...), otherAxes(nil, g.shape(*v).Rank())))
			}
		}
		if g.coin() {
			x, y = y, x
		}
		return values{must(op(g.Function, x, y))}
	}
}

func randomUnary(op func(compute.Function, compute.Value) (compute.Value, error)) func(*graph) values {
	return func(g *graph) values { return values{must(op(g.Function, g.fromKernel(g.dims(g.IntN(3), 20)...)))} }
}

func randomReduction(op func(compute.Function, compute.Value, ...int) (compute.Value, error)) func(*graph) values {
	return func(g *graph) values {
		rank := g.size(5)
		return values{must(op(g.Function, g.fromKernel(g.dims(rank, 6)...), g.Perm(rank)[:g.IntN(rank+1)]...))}
	}
}

func randomTranspose(g *graph) values {
	rank := 1 + g.size(4)
	order := g.Perm(rank)
	if slices.IsSorted(order) {
		slices.Reverse(order)
	}
	return values{must(g.Transpose(g.fromKernel(g.dims(rank, 40/rank)...), order...))}
}

func randomBroadcast(g *graph) values {
	dims := g.dims(g.size(4), 6)
	if g.IntN(20) == 0 {
		dims[len(dims)-1] = 5000
	}
	axes := g.Perm(len(dims))[:g.IntN(len(dims))]
	slices.Sort(axes)
	return values{must(g.BroadcastInDim(g.fromKernel(g.orOnes(pick(dims, axes)...)...), shapes.Make(dtypes.Float32, dims...), axes))}
}

func randomSlice(g *graph) values {
	var dims, starts, limits, steps []int
	for range g.IntN(3) {
		size := g.size(9)
		start := g.IntN(size)
		dims, starts, limits, steps = append(dims, size), append(starts, start), append(limits, start+g.size(size-start)), append(steps, g.size(3))
	}
	x := g.fromKernel(append(dims, 30)...)
	return values{must(g.Slice(x, append(starts, g.size(9)), append(limits, 10+g.size(20)), append(steps, 1)))}
}

func randomConcatenation(g *graph) values {
	dims := g.dims(g.size(3), 9)
	axis, parts := g.IntN(len(dims)), values{g.fromKernel(dims...)}
	for range g.size(3) {
		dims[axis] = g.size(9)
		parts = append(parts, g.operand(dims...))
	}
	return values{must(g.Concatenate(axis, parts...))}
}

func TestOnlyASquareIsTakenOfPowers(t *testing.T) {
	for exponent, step := range map[float32]string{2: "Mul", 3: pieceLabel} {
		wantSteps(t, compare(t, 0, func(g *graph) values {
			x := g.fromKernel(3, 5)
			return values{must(g.Pow(must(g.Identity(x)), g.like(x, g.number(exponent))))}
		}), "FusedActivation", step)
	}
}

func TestASliceWithGapsStaysWithTheStockBackend(t *testing.T) {
	wantSteps(t, compare(t, 0, func(g *graph) values {
		x := g.fromKernel(4, 6)
		return values{must(g.Slice(x, []int{0, 1}, []int{4, 2}, []int{1, 1})), must(g.Slice(x, []int{0, 0}, []int{4, 6}, []int{1, 2}))}
	}), "FusedActivation", pieceLabel)
}
