package x86

import "fmt"

// encodeVPDPBUSD returns the AVX-VNNI form of that instruction on three YMM registers, and what it
// is meant to be in LLVM's syntax. Go's assembler and Avo know only the form that needs AVX-512.
func encodeVPDPBUSD(sum, unsigned, signed int) (code []byte, meaning string) {
	// VEX.256.66.0F38.W0 50 /r. The prefix holds its bits of register numbers inverted.
	code = []byte{
		0xC4,
		byte(^sum&8<<4 | 1<<6 | ^signed&8<<2 | 0b00010),
		byte(^unsigned&15<<3 | 0b101),
		0x50,
		byte(0b11<<6 | sum&7<<3 | signed&7),
	}
	return code, fmt.Sprintf("{vex} vpdpbusd %%ymm%d, %%ymm%d, %%ymm%d", signed, unsigned, sum)
}

// encodeVDPBF16PS is like encodeVPDPBUSD, on three ZMM registers.
func encodeVDPBF16PS(sum, a, b int) (code []byte, meaning string) {
	// EVEX.512.F3.0F38.W0 52 /r
	code = []byte{
		0x62,
		byte(^sum&8<<4 | ^b&16<<2 | ^b&8<<2 | ^sum&16 | 0b010),
		byte(^a&15<<3 | 0b110),
		byte(0b10<<5 | ^a&16>>1),
		0x52,
		byte(0b11<<6 | sum&7<<3 | b&7),
	}
	return code, fmt.Sprintf("vdpbf16ps %%zmm%d, %%zmm%d, %%zmm%d", b, a, sum)
}
