package quant

import (
	"math"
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
	if l.Long {
		p.readLongRow(out, row)
		return
	}
	for g := range p.groups() {
		group := unsafe.Add(p.at(row, 0), g*l.GroupBytes())
		scale, offset := half.Widen(*lane[uint16](group, 0, row)), float32(0)
		if l.Offset {
			offset = half.Widen(*lane[uint16](group, 1, row))
		} else if l.BrainScale {
			scale = half.WidenBrain(*lane[uint16](group, 0, row))
		}
		for b := range l.Blocks {
			block := unsafe.Add(group, l.HeaderBytes()+b*l.BlockBytes())
			words, step, start := unsafe.Add(block, l.FactorBytes()), float32(0), float32(0)
			for quad, parts := range &fields[p.Format] {
				if quad == 0 || l.Halves && quad == micro.BlockQuads/2 {
					// Every product here is exact, so it does not matter whether the compiler fuses it.
					ofScale, ofOffset := factors(l, block, row, min(quad, 1))
					step, start = scale*ofScale, offset*ofOffset
				}
				var codes uint32
				for _, f := range parts {
					codes |= bits.RotateLeft32(*lane[uint32](words, f.Word, row), f.To-f.From) & f.Mask()
				}
				if l.Table != nil {
					entry := func(i int) uint32 { return uint32(l.Table[0][codes>>i&15]) << i }
					codes = entry(0) | entry(8) | entry(16) | entry(24)
				}
				for i := range out[:4] {
					out[i] = step*float32(int(byte(codes>>(8*i)))-l.Zero) + start
				}
				out = out[4:]
			}
		}
	}
}

// factors returns what a part of a block multiplies its group's scale and offset by.
func factors(l *micro.Layout, block unsafe.Pointer, row, part int) (ofScale, ofOffset float32) {
	switch {
	case l.Blocks == 1:
		return 1, 1
	case l.Offset && l.Halves:
		both := *lane[byte](block, part, row)
		return float32(both & 15), float32(both >> 4)
	}
	return float32(*lane[int8](block, part, row)), float32(*lane[int8](block, l.Numbers()-1, row))
}

// readLongRow takes each word's weights at once. The last word of a row may have more than are left.
func (p *Packed) readLongRow(out []float32, row int) {
	l, word := p.layout(), unsafe.Pointer(lane[uint32](p.at(row, 0), 0, row))
	wordAt := func(k int) uint32 { return *(*uint32)(unsafe.Add(word, k*wordItem)) }
	if l.Floats() {
		for k := 0; k < len(out); k += 2 {
			pair := wordAt(k / 2)
			if out[k] = math.Float32frombits(pair << 16); k+1 < len(out) {
				out[k+1] = math.Float32frombits(pair &^ 0xFFFF)
			}
		}
		return
	}
	for item := 0; len(out) > 0; {
		scale := math.Float32frombits(wordAt(item))
		item++
		for end := item + l.Span()/4; item < end && len(out) > 0; item++ {
			codes := wordAt(item) ^ (0x80 * eachByte)
			if len(out) >= 4 {
				out[0], out[1], out[2], out[3] = scale*float32(int8(codes)), scale*float32(int8(codes>>8)), scale*float32(int8(codes>>16)), scale*float32(int8(codes>>24))
				out = out[4:]
				continue
			}
			for ; len(out) > 0; out, codes = out[1:], codes>>8 {
				out[0] = scale * float32(int8(codes))
			}
		}
	}
}
