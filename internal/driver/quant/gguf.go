package quant

import (
	"encoding/binary"
	"unsafe"

	"github.com/heed/heed/internal/micro"
)

// A source is a format as GGUF stores it.
type source struct {
	bytes int // of one row's group
	// repack moves one such group to a row of a panel's group.
	repack func(to unsafe.Pointer, row int, from []byte)
}

var sources = [micro.Formats]source{
	micro.Q8_0:   {34, repackQ80},
	micro.Q4_0:   {18, repackQ40},
	micro.Q4_1:   {20, repackQ41},
	micro.Q5_0:   {22, repackQ50},
	micro.Q5_1:   {24, repackQ51},
	micro.Q4_K:   {144, func(to unsafe.Pointer, row int, from []byte) { repackK(to, row, from, nil, from[16:]) }},
	micro.Q5_K:   {176, func(to unsafe.Pointer, row int, from []byte) { repackK(to, row, from, from[16:48], from[48:]) }},
	micro.Q6_K:   {210, repackQ6K},
	micro.Q2_K:   {84, repackQ2K},
	micro.Q3_K:   {110, repackQ3K},
	micro.IQ4_NL: {18, repackQ40},
	micro.IQ4_XS: {136, repackIQ4XS},
	micro.MXFP4:  {17, repackMXFP4},
}

// SourceBytes returns the bytes in which GGUF stores one row's group.
func SourceBytes(format micro.Format) int { return sources[format].bytes }

// SetBlocks copies whole rows of GGUF's blocks to p's rows from first on.
func (p *Packed) SetBlocks(first, rows int, blocks []byte) {
	s, groups, groupBytes := sources[p.Format], p.groups(), p.layout().GroupBytes()
	rowBytes := groups * s.bytes
	eachPanel(first, rows, func(done, rows int) {
		panel := p.at(first+done, 0)
		for g := range groups {
			to, from := unsafe.Add(panel, g*groupBytes), blocks[done*rowBytes+g*s.bytes:]
			for r := range rows {
				s.repack(to, first+done+r, from[r*rowBytes:])
			}
		}
	})
}

// The sizes of a panel's items.
const (
	halfItem   = 2 * panelWidth
	factorItem = 2 * panelWidth // both factors
	wordItem   = 4 * panelWidth
)

const sign = 1 << 15 // of a float16

// eachByte times a byte has that byte in all of a word's.
const eachByte = 0x01010101

func half16(from []byte, i int) uint16 { return binary.LittleEndian.Uint16(from[2*i:]) }
func word32(from []byte, i int) uint32 { return binary.LittleEndian.Uint32(from[4*i:]) }

func setWords(to unsafe.Pointer, row int, a, b, c, d uint32) {
	words := (*[3*panelWidth + 1]uint32)(unsafe.Pointer(lane[uint32](to, 0, row)))
	words[0], words[panelWidth], words[2*panelWidth], words[3*panelWidth] = a, b, c, d
}

// copyWords copies four words, with the bits of flip inverted.
func copyWords(to unsafe.Pointer, row int, from []byte, flip uint32) {
	from = from[:16]
	setWords(to, row, word32(from, 0)^flip, word32(from, 1)^flip, word32(from, 2)^flip, word32(from, 3)^flip)
}

// Q8_0 is a scale and 32 signed bytes.
func repackQ80(to unsafe.Pointer, row int, from []byte) {
	*lane[uint16](to, 0, row) = half16(from, 0)
	copyWords(unsafe.Add(to, halfItem), row, from[2:], 0x80*eachByte)
	copyWords(unsafe.Add(to, halfItem+4*wordItem), row, from[18:], 0x80*eachByte)
}

// Q4_0 is a scale and 16 bytes, of which byte i holds codes i and i + 16.
func repackQ40(to unsafe.Pointer, row int, from []byte) {
	*lane[uint16](to, 0, row) = half16(from, 0)
	copyWords(unsafe.Add(to, halfItem), row, from[2:], 0)
}

// Q4_1 has an offset after the scale.
func repackQ41(to unsafe.Pointer, row int, from []byte) {
	*lane[uint16](to, 0, row), *lane[uint16](to, 1, row) = half16(from, 0), half16(from, 1)
	copyWords(unsafe.Add(to, 2*halfItem), row, from[4:], 0)
}

// Q5_0 and Q5_1 have the codes' fifth bits, in order, before the 16 bytes.
func repackQ50(to unsafe.Pointer, row int, from []byte) {
	*lane[uint16](to, 0, row) = half16(from, 0)
	repackFiveBits(unsafe.Add(to, halfItem), row, from[2:])
}

func repackQ51(to unsafe.Pointer, row int, from []byte) {
	*lane[uint16](to, 0, row), *lane[uint16](to, 1, row) = half16(from, 0), half16(from, 1)
	repackFiveBits(unsafe.Add(to, 2*halfItem), row, from[4:])
}

func repackFiveBits(to unsafe.Pointer, row int, from []byte) {
	copyWords(to, row, from[4:], 0)
	*lane[uint32](to, 4, row) = dealt[from[0]] | dealt[from[1]]<<2 | dealt[from[2]]<<4 | dealt[from[3]]<<6
}

// dealt holds the bits of each byte dealt out in turn to the four bytes of a word.
var dealt = func() (words [256]uint32) {
	for b := range words {
		for bit := range 8 {
			words[b] |= uint32(b>>bit&1) << (bit%4*8 + bit/4)
		}
	}
	return words
}()

// Q4_K and Q5_K start with a scale, a negated offset, and 16 factors of six bits in 12 bytes. Each
// 32 bytes of nibbles hold two blocks. Bit b of fifths[i], which only Q5_K has, belongs to code i of block b.
func repackK(to unsafe.Pointer, row int, from, fifths, nibbles []byte) {
	*lane[uint16](to, 0, row), *lane[uint16](to, 1, row) = half16(from, 0), half16(from, 1)^sign
	// widen returns eight factors, from the word that has the first four and the tops of the others.
	widen := func(first, bottoms uint32) uint64 {
		return uint64(first&(63*eachByte)) | uint64(first>>2&(48*eachByte)|bottoms&(15*eachByte))<<32
	}
	scales, offsets := widen(word32(from, 1), word32(from, 3)), widen(word32(from, 2), word32(from, 3)>>4)
	blockBytes := factorItem + 4*wordItem
	if fifths != nil {
		blockBytes += wordItem
	}
	for b := range 8 {
		block := unsafe.Add(to, 2*halfItem+b*blockBytes)
		*lane[byte](block, 0, row), *lane[byte](block, 1, row) = byte(scales>>(8*b)), byte(offsets>>(8*b))
		words, run := unsafe.Add(block, factorItem), eights(nibbles[b/2*32:], b%2*4, 15)
		low, high := run.a|run.c<<4, run.b|run.d<<4
		setWords(words, row, uint32(low), uint32(low>>32), uint32(high), uint32(high>>32))
		if fifths != nil {
			*lane[uint32](words, 4, row) = singleBits(fifths, b)
		}
	}
}

// A run is 32 bytes.
type run struct{ a, b, c, d uint64 }

// eights returns a field of each of 32 bytes: the bits of mask, from bit shift up.
func eights(from []byte, shift int, mask uint64) run {
	le, bytes := binary.LittleEndian, (*[32]byte)(from)
	shift, mask = shift&7, mask*0x0101010101010101
	return run{le.Uint64(bytes[:]) >> shift & mask, le.Uint64(bytes[8:]) >> shift & mask, le.Uint64(bytes[16:]) >> shift & mask, le.Uint64(bytes[24:]) >> shift & mask}
}

// joined returns two words of a run of two-bit codes.
func (r run) joined() uint64 { return r.a | r.b<<2 | r.c<<4 | r.d<<6 }

// singleBits returns the word that holds one bit of each of 32 bytes.
func singleBits(from []byte, bit int) uint32 {
	bits := eights(from, bit, 1).joined()
	return uint32(bits) | uint32(bits>>32)<<1
}

// setPairs sets the words of block b's two-bit codes, of which four blocks share 32 bytes.
func setPairs(words unsafe.Pointer, row int, from []byte, b int) {
	codes := eights(from[b/4*32:], b%4*2, 3).joined()
	*lane[uint32](words, 0, row), *lane[uint32](words, 1, row) = uint32(codes), uint32(codes>>32)
}

// Q2_K is 16 bytes of factors, 64 of codes, the scale and a negated offset.
func repackQ2K(to unsafe.Pointer, row int, from []byte) {
	*lane[uint16](to, 0, row), *lane[uint16](to, 1, row) = half16(from[80:], 0), half16(from[80:], 1)^sign
	for b := range 8 {
		block := unsafe.Add(to, 2*halfItem+b*(factorItem+2*wordItem))
		*lane[byte](block, 0, row), *lane[byte](block, 1, row) = from[2*b], from[2*b+1]
		setPairs(unsafe.Add(block, factorItem), row, from[16:], b)
	}
}

// Q3_K is 32 bytes of third bits, 64 of the others, 16 factors of six bits that are raised by 32, and the scale.
func repackQ3K(to unsafe.Pointer, row int, from []byte) {
	*lane[uint16](to, 0, row) = half16(from[108:], 0)
	factor := func(i int) byte { return (from[96+i%8]>>(i/8*4)&15 | from[104+i%4]>>(i/4*2)&3<<4) - 32 }
	for b := range 8 {
		block := unsafe.Add(to, halfItem+b*(factorItem+3*wordItem))
		*lane[byte](block, 0, row), *lane[byte](block, 1, row) = factor(2*b), factor(2*b+1)
		words := unsafe.Add(block, factorItem)
		setPairs(words, row, from[32:], b)
		*lane[uint32](words, 2, row) = singleBits(from, b)
	}
}

// IQ4_XS is the scale, the high and then the low bits of 8 factors that are raised by 32, and blocks as in Q4_0.
func repackIQ4XS(to unsafe.Pointer, row int, from []byte) {
	*lane[uint16](to, 0, row) = half16(from, 0)
	for b := range 8 {
		block := unsafe.Add(to, halfItem+b*(factorItem/2+4*wordItem))
		*lane[byte](block, 0, row) = (from[4+b/2]>>(b%2*4)&15 | byte(half16(from, 1)>>(2*b)&3<<4)) - 32
		copyWords(unsafe.Add(block, factorItem/2), row, from[8+16*b:], 0)
	}
}

// MXFP4 has a byte e for its scale, which for the doubled codes is 2^(e − 128).
func repackMXFP4(to unsafe.Pointer, row int, from []byte) {
	scale := uint16(from[0]-1) << 7
	if from[0] < 2 { // subnormal
		scale = 0x20 << from[0]
	}
	*lane[uint16](to, 0, row) = scale
	copyWords(unsafe.Add(to, halfItem), row, from[1:], 0)
}

// Q6_K is 128 bytes of nibbles, 64 of pairs of bits, 16 signed factors and the scale. Four blocks
// share 64 bytes of nibbles, the first two in the low ones, and 32 bytes of pairs.
func repackQ6K(to unsafe.Pointer, row int, from []byte) {
	const blockBytes, tops = factorItem + 6*wordItem, 0xC0 * eachByte
	*lane[uint16](to, 0, row) = half16(from[208:], 0)
	for b := range 8 {
		block := unsafe.Add(to, halfItem+b*blockBytes)
		*lane[byte](block, 0, row), *lane[byte](block, 1, row) = from[192+2*b], from[193+2*b]
		low, high := eights(from[b/4*64+b%2*32:], b%4/2*4, 15), eights(from[128+b/4*32:], b%4*2, 3)
		codes := run{low.a | high.a<<4, low.b | high.b<<4, low.c | high.c<<4, low.d | high.d<<4}
		words, seventh, eighth := unsafe.Add(block, factorItem), uint32(codes.d), uint32(codes.d>>32)
		setWords(words, row, uint32(codes.a)|seventh<<6&tops, uint32(codes.a>>32)|seventh<<4&tops,
			uint32(codes.b)|seventh<<2&tops, uint32(codes.b>>32)|eighth<<6&tops)
		*lane[uint32](words, 4, row), *lane[uint32](words, 5, row) = uint32(codes.c)|eighth<<4&tops, uint32(codes.c>>32)|eighth<<2&tops
	}
}
