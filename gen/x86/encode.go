package x86

import "fmt"

// encodeVPDPBUSD returns the AVX-VNNI form of that instruction on three YMM registers, and what it
// is meant to be in LLVM's syntax. Go's assembler and Avo know only the form that needs AVX-512.
func encodeVPDPBUSD(sum, unsigned, signed int) (code [5]byte, meaning string) {
	// VEX.256.66.0F38.W0 50 /r. The prefix holds its bits of register numbers inverted.
	code = [5]byte{
		0xC4,
		byte(^sum&8<<4 | 1<<6 | ^signed&8<<2 | 0b00010),
		byte(^unsigned&15<<3 | 0b101),
		0x50,
		byte(0b11<<6 | sum&7<<3 | signed&7),
	}
	return code, fmt.Sprintf("{vex} vpdpbusd %%ymm%d, %%ymm%d, %%ymm%d", signed, unsigned, sum)
}
