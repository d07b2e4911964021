package gomlx

import (
	"slices"
	"testing"

	"github.com/gomlx/compute"
)

func TestConvolutions(t *testing.T) {
	for seed := range 150 {
		wanted := true
		taken := compare(t, seed, func(g *graph) values {
			n := g.size(3)
			orders := [3][]int{g.Perm(n + 2), g.Perm(n + 2), g.Perm(n + 2)}
			if g.IntN(4) == 0 {
				orders = [3][]int{otherAxes(nil, n+2), otherAxes(nil, n+2), otherAxes(nil, n+2)}
			}
			axes := compute.ConvolveAxesConfig{
				InputBatch: orders[0][0], InputSpatial: orders[0][1 : n+1], InputChannels: orders[0][n+1],
				KernelOutputChannels: orders[1][0], KernelSpatial: orders[1][1 : n+1], KernelInputChannels: orders[1][n+1],
				OutputBatch: orders[2][0], OutputSpatial: orders[2][1 : n+1], OutputChannels: orders[2][n+1],
			}
			channels, paddings := g.size(5), make([][2]int, n)
			x, w := []int{g.size(3)}, []int{g.size(20)}
			for i := range n {
				x, w, paddings[i] = append(x, 4+g.size(4)), append(w, g.size(3)), [2]int{g.IntN(3), g.IntN(3)}
			}
			maybe := func() []int { return [][]int{nil, g.dims(n, 2)}[g.IntN(2)] }
			input, weight := g.input(pick(append(x, channels), inverse(orders[0]))...), g.operand(pick(append(w, channels), inverse(orders[1]))...)
			strides := maybe()
			wanted = !stockHasSIMD || beatsSIMD(w[1:], strides)
			return values{must(g.ConvGeneral(input, weight, axes, strides, paddings, maybe(), maybe(), 1, 1))}
		})
		if slices.Contains(taken, "ConvGeneral") != wanted {
			t.Fatalf("seed %d runs %v", seed, taken)
		}
	}
}
