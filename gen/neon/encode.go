package neon

import "fmt"

// A word is an instruction that Go's assembler does not know, with what it is meant to be in GNU
// syntax. The two are written apart, so that a test can decode the one and compare it with the other.
type word struct {
	bits    uint32
	meaning string
}

// A threeSame works on three vectors of four 32-bit lanes.
type threeSame struct {
	name string
	bits uint32
}

var (
	fadd  = threeSame{"fadd", 0x4E20D400}
	fsub  = threeSame{"fsub", 0x4EA0D400}
	fmul  = threeSame{"fmul", 0x6E20DC00}
	fdiv  = threeSame{"fdiv", 0x6E20FC00}
	fmax  = threeSame{"fmax", 0x4E20F400}
	fmin  = threeSame{"fmin", 0x4EA0F400}
	fmla  = threeSame{"fmla", 0x4E20CC00}
	fmls  = threeSame{"fmls", 0x4EA0CC00}
	fcmeq = threeSame{"fcmeq", 0x4E20E400}
	fcmgt = threeSame{"fcmgt", 0x6EA0E400}
	smax  = threeSame{"smax", 0x4EA06400}
	mul   = threeSame{"mul", 0x4EA09C00}
)

func (op threeSame) of(d, n, m vector) word {
	return word{op.bits | uint32(m<<16|n<<5|d), fmt.Sprintf("%s v%d.4s, v%d.4s, v%d.4s", op.name, d, n, m)}
}

// ofDoubles is a floating-point operation on two 64-bit lanes.
func (op threeSame) ofDoubles(d, n, m vector) word {
	return word{op.bits | 1<<22 | uint32(m<<16|n<<5|d), fmt.Sprintf("%s v%d.2d, v%d.2d, v%d.2d", op.name, d, n, m)}
}

// fmlaByDouble is fmlaByLane on two 64-bit lanes.
func fmlaByDouble(d, n, m vector, lane int) word {
	return word{0x4FC01000 | uint32(lane)<<11 | uint32(m<<16|n<<5|d), fmt.Sprintf("fmla v%d.2d, v%d.2d, v%d.d[%d]", d, n, m, lane)}
}

func byLane(bits uint32, syntax string, d, n, m vector, lane int) word {
	high, low := uint32(lane>>1), uint32(lane&1)
	return word{bits | low<<21 | high<<11 | uint32(m<<16|n<<5|d), fmt.Sprintf(syntax, d, n, m, lane)}
}

// fmlaByLane adds n times one lane of m to d.
func fmlaByLane(d, n, m vector, lane int) word {
	return byLane(0x4F801000, "fmla v%d.4s, v%d.4s, v%d.s[%d]", d, n, m, lane)
}

// sdotByLane adds to each lane of d the products of n's four signed bytes there and those in one lane of m.
func sdotByLane(d, n, m vector, lane int) word {
	return byLane(0x4F80E000, "sdot v%d.4s, v%d.16b, v%d.4b[%d]", d, n, m, lane)
}

// smmla adds to d the product of the two rows of eight signed bytes in n and the two such columns in m.
func smmla(d, n, m vector) word {
	return word{0x4E80A400 | uint32(m<<16|n<<5|d), fmt.Sprintf("smmla v%d.4s, v%d.16b, v%d.16b", d, n, m)}
}

// A widening multiplies half the signed bytes of two vectors into 16 bits each.
type widening struct {
	syntax string
	bits   uint32
}

// For the lower and the upper half.
var (
	smull = [2]widening{{"smull v%d.8h, v%d.8b, v%d.8b", 0x0E20C000}, {"smull2 v%d.8h, v%d.16b, v%d.16b", 0x4E20C000}}
	smlal = [2]widening{{"smlal v%d.8h, v%d.8b, v%d.8b", 0x0E208000}, {"smlal2 v%d.8h, v%d.16b, v%d.16b", 0x4E208000}}
)

func (op widening) of(d, n, m vector) word {
	return word{op.bits | uint32(m<<16|n<<5|d), fmt.Sprintf(op.syntax, d, n, m)}
}

// A twoRegister works on one vector. Its syntax has the destination and the source left open.
type twoRegister struct {
	syntax string
	bits   uint32
}

var (
	fsqrt  = twoRegister{"fsqrt v%d.4s, v%d.4s", 0x6EA1F800}
	scvtf  = twoRegister{"scvtf v%d.4s, v%d.4s", 0x4E21D800}
	fcvtl  = twoRegister{"fcvtl v%d.4s, v%d.4h", 0x0E217800}
	fcvtn  = twoRegister{"fcvtn v%d.4h, v%d.4s", 0x0E216800}
	shll16 = twoRegister{"shll v%d.4s, v%d.4h, #16", 0x2E613800}
	shrn16 = twoRegister{"shrn v%d.4h, v%d.4s, #16", 0x0F108400}
	fcvtzs = twoRegister{"fcvtzs v%d.4s, v%d.4s", 0x4EA1B800}
	sxtl8  = twoRegister{"sxtl v%d.8h, v%d.8b", 0x0F08A400}
	sxtl16 = twoRegister{"sxtl v%d.4s, v%d.4h", 0x0F10A400}
	xtn8   = twoRegister{"xtn v%d.8b, v%d.8h", 0x0E212800}
	xtn16  = twoRegister{"xtn v%d.4h, v%d.4s", 0x0E612800}
	saddlp = twoRegister{"saddlp v%d.4s, v%d.8h", 0x4E602800}
	sadalp = twoRegister{"sadalp v%d.4s, v%d.8h", 0x4E606800}
)

func (op twoRegister) of(d, n vector) word {
	return word{op.bits | uint32(n<<5|d), fmt.Sprintf(op.syntax, d, n)}
}
