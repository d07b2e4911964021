package stress

import (
	"encoding/binary"
	"math"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
)

// A tape turns a fuzzer's bytes into arguments. Each argument takes its usual value, which makes a
// correct call, unless its byte is wild. It can then be any value of its type.
type tape struct {
	bytes []byte
	wild  bool // whether any argument has been, so that the call may be refused
}

const firstWild = 0xF0

// seedTape returns a random tape with no wild bytes, a few, many, or many at the start. The shape is
// drawn there, so that all of a call's views agree on an absurd one.
func seedTape(t testing.TB, seed int) []byte {
	s, bytes := testkit.Seed(t, seed), make([]byte, 400)
	rarity, end := []int{1, 100, 25, 3}[seed%4], []int{0, len(bytes), len(bytes), 16}[seed%4]
	for i := range bytes {
		if bytes[i] = byte(s.IntN(firstWild)); i < end && s.Chance(rarity) {
			bytes[i] = byte(s.Between(firstWild, 0xFF))
		}
	}
	return bytes
}

func (t *tape) next() int {
	if len(t.bytes) == 0 {
		return 0
	}
	b := t.bytes[0]
	t.bytes = t.bytes[1:]
	return int(b)
}

func (t *tape) bits() uint64 {
	var word [8]byte
	t.bytes = t.bytes[copy(word[:], t.bytes):]
	return binary.LittleEndian.Uint64(word[:])
}

// chance is true once in n times, and never on a tape that has run out.
func (t *tape) chance(n int) bool { return t.next()%n == n-1 }

func pick[T any](t *trial, choices ...T) T { return choices[t.next()%len(choices)] }

// int returns usual, or any int.
func (t *tape) int(usual int) int {
	b := t.next()
	if b < firstWild {
		return usual
	}
	t.wild = true
	switch b % 8 {
	case 0, 1:
		return 0
	case 2:
		return usual + t.next()%5 - 2
	case 3:
		return t.next() - 16
	case 4:
		return math.MaxInt - t.next()%4 + t.next()%2 // wraps to the lowest
	case 5, 6:
		return 1<<(t.next()%64) - t.next()%2
	}
	return int(t.bits())
}

// between returns a number from least to most, or any int.
func (t *tape) between(least, most int) int {
	return t.int(least + t.next()%max(most-least+1, 1))
}

// length returns usual, or any length of a modest slice.
func (t *tape) length(usual int) int { return min(max(t.int(usual), 0), 4096) }

func (t *tape) threads() int { return t.between(0, 3) }

// ints returns a list of about n numbers, each of which is usual(i), or any int.
func (t *tape) ints(n int, usual func(i int) int) []int {
	list := make([]int, t.length(n))
	for i := range list {
		list[i] = usual(i)
	}
	if len(list) > 0 {
		i := t.next() % len(list)
		list[i] = t.int(list[i])
	}
	return list
}

var extremes = []float64{
	0, math.Copysign(0, -1), math.NaN(), math.Inf(1), math.Inf(-1), -1,
	math.MaxFloat32, -math.MaxFloat32, math.SmallestNonzeroFloat32, 0x1p-126, math.MaxFloat64, math.SmallestNonzeroFloat64,
}

// float64 returns usual, or any bits.
func (t *tape) float64(usual float64) float64 { return t.float(usual, math.Float64frombits) }

// float32 returns usual, or any bits.
func (t *tape) float32(usual float32) float32 {
	return float32(t.float(float64(usual), func(bits uint64) float64 { return float64(math.Float32frombits(uint32(bits))) }))
}

func (t *tape) float(usual float64, fromBits func(uint64) float64) float64 {
	b := t.next()
	if b < firstWild {
		return usual
	}
	if t.wild = true; b%2 == 0 {
		return extremes[t.next()%len(extremes)]
	}
	return fromBits(t.bits())
}
