package reference

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/heed/heed/tensor"
)

// A BlockFormat is one of GGUF's block formats.
type BlockFormat struct {
	Weights, Bytes int   // in a block
	halves         []int // where its float16 numbers start
	spread         float64
	weight         func(b block, i int) float64
}

// A block is bytes, with the ways in which GGUF cuts them.
type block []byte

func (b block) half(at int) float64 {
	return float64(tensor.Float16(binary.LittleEndian.Uint16(b[at:])).Float32())
}

// field returns number i of a series with the given bits each, whose first run fills the low bits
// of as many bytes, the second run the next bits, and so on until those bytes are full.
func (b block) field(bits, run, i int) float64 {
	full := run * 8 / bits
	return float64(b[i/full*run+i%run] >> (i % full / run * bits) & (1<<bits - 1))
}

// weightK scales a code of Q4_K or Q5_K.
func (b block) weightK(i int, code float64) float64 {
	factor := func(which int) float64 {
		j, own := i/32, b[4+4*which:]
		if j < 4 {
			return float64(own[j] % 64)
		}
		return float64(own[j-4]/64*16) + b[12:].field(4, 4, 4*which+j-4)
	}
	return b.half(0)*factor(0)*code - b.half(2)*factor(1)
}

// BlockFormats holds the formats by name.
var BlockFormats = map[string]BlockFormat{
	"Q8_0": {32, 34, []int{0}, 76, func(b block, i int) float64 { return b.half(0) * float64(int8(b[2+i])) }},
	"Q4_0": {32, 18, []int{0}, 4.8, func(b block, i int) float64 { return b.half(0) * (b[2:].field(4, 16, i) - 8) }},
	"Q4_1": {32, 20, []int{0, 2}, 4.8, func(b block, i int) float64 { return b.half(0)*b[4:].field(4, 16, i) + b.half(2) }},
	"Q5_0": {32, 22, []int{0}, 9.6, func(b block, i int) float64 {
		return b.half(0) * (b[6:].field(4, 16, i) + 16*b[2:].field(1, 1, i) - 16)
	}},
	"Q5_1": {32, 24, []int{0, 2}, 9.6, func(b block, i int) float64 {
		return b.half(0)*(b[8:].field(4, 16, i)+16*b[4:].field(1, 1, i)) + b.half(2)
	}},
	"Q4_K": {256, 144, []int{0, 2}, 270, func(b block, i int) float64 { return b.weightK(i, b[16:].field(4, 32, i)) }},
	"Q5_K": {256, 176, []int{0, 2}, 540, func(b block, i int) float64 {
		return b.weightK(i, b[48:].field(4, 32, i)+16*b[16:].field(1, 32, i))
	}},
	"Q6_K": {256, 210, []int{208}, 1400, func(b block, i int) float64 {
		return b.half(208) * float64(int8(b[192+i/16])) * (b.field(4, 64, i) + 16*b[128:].field(2, 32, i) - 32)
	}},
	"Q2_K": {256, 84, []int{80, 82}, 60, func(b block, i int) float64 {
		return b.half(80)*float64(b[i/16]%16)*b[16:].field(2, 32, i) - b.half(82)*float64(b[i/16]/16)
	}},
	"Q3_K": {256, 110, []int{108}, 44, func(b block, i int) float64 {
		factor := b[96:].field(4, 8, i/16) + 16*b[104:].field(2, 4, i/16) - 32
		return b.half(108) * factor * (b[32:].field(2, 32, i) + 4*b.field(1, 32, i) - 4)
	}},
	"IQ4_NL": {32, 18, []int{0}, 68, func(b block, i int) float64 { return b.half(0) * nonLinear[int(b[2:].field(4, 16, i))] }},
	"IQ4_XS": {256, 136, []int{0}, 1260, func(b block, i int) float64 {
		factor := b[4:].field(4, 1, i/32) + 16*b[2:].field(2, 1, i/32) - 32
		return b.half(0) * factor * nonLinear[int(b[8:].field(4, 16, i))]
	}},
	"MXFP4": {32, 17, nil, 0, func(b block, i int) float64 {
		code := int(b[1:].field(4, 16, i))
		return math.Ldexp([]float64{0, 0.5, 1, 1.5, 2, 3, 4, 6}[code%8]*float64(1-code/8*2), int(b[0])-127)
	}},
}

var nonLinear = []float64{-127, -104, -83, -65, -49, -35, -22, -10, 1, 13, 25, 38, 53, 69, 89, 113}

// Decode returns the weights that whole blocks stand for.
func (f BlockFormat) Decode(blocks []byte) []float64 {
	weights := make([]float64, len(blocks)/f.Bytes*f.Weights)
	for i := range weights {
		weights[i] = f.weight(blocks[i/f.Weights*f.Bytes:], i%f.Weights)
	}
	return weights
}

// Randomize fills whole blocks with uniform codes, and with scales that give weights of about unit size.
func (f BlockFormat) Randomize(blocks []byte, random rand.Source) {
	var word [8]byte
	for rest := blocks; len(rest) > 0; rest = rest[copy(rest, word[:]):] {
		binary.LittleEndian.PutUint64(word[:], random.Uint64())
	}
	for ; len(blocks) > 0; blocks = blocks[f.Bytes:] {
		if f.halves == nil { // the scale is a power of two
			blocks[0] = 124 + blocks[0]%3
		}
		scale := float64(512+random.Uint64()%1024) / 1024 / f.spread
		for _, at := range f.halves {
			binary.LittleEndian.PutUint16(blocks[at:], uint16(tensor.ToFloat16(float32(scale))))
			scale *= 7.5 // an offset matches the middle code
		}
	}
}

// Span returns how many inputs a format rounds together.
func Span(format string) int {
	if format == "INT8" {
		return 128
	}
	return 32
}

// Quantize returns the weights that a row becomes in "INT8" or "BF16", or that ggml's reference
// quantiser makes of it in "Q8_0" or "Q4_0". That is defined in float32.
func Quantize(format string, weights []float32) []float64 {
	var rounded []float64
	if format == "BF16" {
		return BrainFactors(Widen(weights))
	}
	for span := range slices.Chunk(weights, Span(format)) {
		var extreme float32
		for _, w := range span {
			if math.Abs(float64(w)) > math.Abs(float64(extreme)) {
				extreme = w
			}
		}
		step, code := max(extreme, -extreme)/127, func(y float32) float64 { return math.Round(float64(y)) }
		if format == "Q4_0" {
			step, code = extreme/-8, func(y float32) float64 { return min(math.Trunc(float64(y+8.5)), 15) - 8 }
		}
		scale := tensor.ToFloat16(step).Float32()
		if format == "INT8" && step >= 0x1p-119 {
			scale = step
		}
		for _, w := range span {
			if scale == 0 {
				rounded = append(rounded, 0)
			} else {
				rounded = append(rounded, float64(scale*float32(code(float32(w*(1/step))))))
			}
		}
	}
	return rounded
}

// BrainFactors returns numbers as BF16 multiplies them: to 8 significant bits, and zero below 2⁻⁵⁶.
func BrainFactors(x []float64) []float64 {
	rounded := make([]float64, len(x))
	for i, value := range x {
		if fraction, exponent := math.Frexp(value); !(math.Abs(value) < 0x1p-56) {
			rounded[i] = math.Ldexp(math.RoundToEven(256*fraction), exponent-8)
		}
	}
	return rounded
}

// RoundingSteps returns for each activation the step that it is rounded in: the largest magnitude
// in its span, over 127.
func RoundingSteps(x []float64, span int) (steps []float64) {
	for neighbours := range slices.Chunk(x, span) {
		step := max(slices.Max(neighbours), -slices.Min(neighbours)) / 127
		steps = append(steps, slices.Repeat([]float64{step}, len(neighbours))...)
	}
	return steps
}
