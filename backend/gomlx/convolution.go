package gomlx

import (
	"slices"

	"github.com/gomlx/compute"
	"github.com/gomlx/compute/shapes"

	"github.com/heed/heed/kernels"
)

// ConvGeneral becomes a product of patches and weights. GoMLX builds a convolution's gradients from convolutions too.
func (f *function) ConvGeneral(
	x, weight compute.Value, axes compute.ConvolveAxesConfig, strides []int, paddings [][2]int, xDilations, weightDilations []int, channelGroups, batchGroups int,
) (compute.Value, error) {
	out, err := f.recorder.ConvGeneral(x, weight, axes, strides, paddings, xDilations, weightDilations, channelGroups, batchGroups)
	if !f.takes(out, x, weight) || channelGroups > 1 || batchGroups > 1 || shapeOf(weight).IsDynamic() {
		return out, err
	}
	if slices.Contains(pick(shapeOf(x).Dimensions, axes.InputSpatial), shapes.DynamicDim) { // only the stock backend can size the result
		return out, nil
	}
	if stockHasSIMD && !beatsSIMD(pick(shapeOf(weight).Dimensions, axes.KernelSpatial), strides) {
		return out, nil
	}
	orders := [3][]int{
		slices.Concat([]int{axes.InputBatch}, axes.InputSpatial, []int{axes.InputChannels}),
		slices.Concat([]int{axes.KernelOutputChannels}, axes.KernelSpatial, []int{axes.KernelInputChannels}),
		slices.Concat([]int{axes.OutputBatch}, axes.OutputSpatial, []int{axes.OutputChannels}),
	}
	last := len(orders[0]) - 1
	if spatial := otherAxes([]int{0, last}, last+1); slices.ContainsFunc(orders[:], func(order []int) bool { return !consecutive(order, 0) }) {
		channelsLast := compute.ConvolveAxesConfig{
			InputChannels: last, KernelInputChannels: last, OutputChannels: last, InputSpatial: spatial, KernelSpatial: spatial, OutputSpatial: spatial,
		}
		delete(f.builder.values, twinOf(out))
		g := formula{Function: f}
		x, weight = g.keep(f.Transpose(x, orders[0]...)), g.keep(f.Transpose(weight, orders[1]...))
		out = g.keep(f.ConvGeneral(x, weight, channelsLast, strides, paddings, xDilations, weightDilations, 1, 1))
		return g.keep(f.Transpose(out, inverse(orders[2])...)), g.err
	}

	c := make(convolution, last-1)
	for i := range c {
		setting := func(list []int) int { return max(append(slices.Clone(list), make([]int, len(c))...)[i], 1) }
		if c[i] = (slide{taps: shapeOf(weight).Dim(1 + i), stride: setting(strides), gap: setting(xDilations), step: setting(weightDilations)}); i < len(paddings) {
			c[i].padding = paddings[i][0]
		}
	}
	layout := weightLayout{inputs: shapeOf(weight).Size() / shapeOf(weight).Dim(0), inputsLast: true, widths: [3]int{shapeOf(weight).Dim(0)}}
	offer(out, kernel{inputs: valuesOf(x, weight), weights: &layout, run: c.kernel(layout)})
	return out, nil
}

// beatsSIMD reports whether a convolution runs along a sequence or cuts an image into patches. For other images, the stock
// backend's vector code has a layout that needs no copies.
func beatsSIMD(taps, strides []int) bool {
	return product(taps) > 1 && (len(taps) == 1 || slices.Equal(taps, strides))
}

// A convolution has a slide for each spatial axis.
type convolution []slide

// A slide moves so many taps, a step apart, over an input whose elements are a gap apart.
type slide struct{ taps, step, stride, gap, padding int }

func (c convolution) kernel(layout weightLayout) kernelFunc {
	const patchElements, fewestPatches = 1 << 18, 128 // held at once
	return func(out, in []array, threads int) (err error) {
		y, place := out[0].rows(layout.widths[0]), make([]int, len(c))
		memory := borrow(min(max(patchElements/layout.inputs, fewestPatches), y.Rows), layout.inputs)
		defer memory.release()
		patches, sizes := memory.rows(layout.inputs), in[0].shape.Dimensions[1:]
		for first := 0; first < y.Rows && err == nil; first += patches.Rows {
			end := min(first+patches.Rows, y.Rows)
			for row := first; row < end; row++ {
				sample := row
				for i := len(c) - 1; i >= 0; i-- {
					sample, place[i] = sample/out[0].shape.Dim(1+i), sample%out[0].shape.Dim(1+i)
				}
				c.gather(patches.Row(row-first), in[0].floats()[sample*product(sizes):][:product(sizes)], sizes, place)
			}
			err = linear(y.SliceRows(first, end), patches.SliceRows(0, end-first), in[weightsInput], layout, 0, kernels.LinearOptions{Threads: threads})
		}
		return err
	}
}

// gather copies what the taps see of x from a place in the output, with zeros for padding and gaps.
func (c convolution) gather(patch, x []float32, sizes, place []int) {
	if len(c) == 0 {
		copy(patch, x)
		return
	}
	s, part, element := c[0], len(patch)/c[0].taps, len(x)/sizes[0]
	at := place[0]*s.stride - s.padding
	if len(c) == 1 && s.step == 1 && s.gap == 1 && at >= 0 && at+s.taps <= sizes[0] {
		copy(patch, x[at*element:])
		return
	}
	for ; len(patch) > 0; patch, at = patch[part:], at+s.step {
		if at < 0 || at%s.gap != 0 || at/s.gap >= sizes[0] {
			clear(patch[:part])
		} else {
			c[1:].gather(patch[:part], x[at/s.gap*element:][:element], sizes[1:], place[1:])
		}
	}
}
