package quant

import (
	"math/bits"
	"unsafe"

	"github.com/heed/heed/internal/half"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
	"github.com/heed/heed/tensor"
)

// Gather sets row i of out to the weights of row ids[i]. The option is the caller's Threads.
func (p *Packed) Gather(out tensor.Matrix[float32], ids []int, option int) {
	const nanosPerElement = 1.5
	if p.Cols > 0 {
		gatherLoop.Run(&gatherJob{p, out, ids}, len(ids), parallel.Threads(option, nanosPerElement*float64(len(ids)*p.Cols)))
	}
}

type gatherJob struct {
	packed *Packed
	out    tensor.Matrix[float32]
	ids    []int
}

var gatherLoop = parallel.NewLoop(func(j *gatherJob, i int, _ *parallel.Scratch) { j.packed.readRow(j.out.Row(i), j.ids[i]) })

// fields holds each format's [micro.Layout.Fields].
var fields = func() (all [micro.Formats][micro.BlockQuads][]micro.Field) {
	for format := range all {
		for quad := range all[format] {
			all[format][quad] = micro.Layouts[format].Fields(quad)
		}
	}
	return all
}()

// readRow sets out to the weights that a row stands for.
func (p *Packed) readRow(out []float32, row int) {
	l := p.layout()
	for g := range p.groups() {
		group := p.at(row, g)
		scale, offset := half.Widen(*lane[uint16](group, 0, row)), float32(0)
		if l.Offset {
			offset = half.Widen(*lane[uint16](group, 1, row))
		}
		for b := range l.Blocks {
			block := unsafe.Add(group, l.HeaderBytes()+b*l.BlockBytes())
			first, second := float32(1), float32(1)
			if l.Blocks > 1 {
				first, second = float32(*lane[int8](block, 0, row)), float32(*lane[int8](block, 1, row))
			}
			// Every product here is exact, so it does not matter whether the compiler fuses it.
			words, step, start := unsafe.Add(block, l.FactorBytes()), scale*first, offset*second
			for quad, parts := range &fields[p.Format] {
				if l.Halves && quad == micro.BlockQuads/2 {
					step = scale * second
				}
				var codes uint32
				for _, f := range parts {
					codes |= bits.RotateLeft32(*lane[uint32](words, f.Word, row), f.To-f.From) & f.Mask()
				}
				for i := range out[:4] {
					out[i] = step*float32(int(byte(codes>>(8*i)))-l.Zero) + start
				}
				out = out[4:]
			}
		}
	}
}
