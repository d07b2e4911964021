package neon

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/arch/arm64/arm64asm"

	"github.com/heed/heed/gen/internal/llvmtest"
)

func decodes(t *testing.T, w word) {
	t.Helper()
	in, err := arm64asm.Decode(binary.LittleEndian.AppendUint32(nil, w.bits))
	if err != nil {
		t.Fatalf("%#08x, meant as %q: %v", w.bits, w.meaning, err)
	}
	if got := arm64asm.GNUSyntax(in); got != w.meaning {
		t.Fatalf("%#08x is %q, but was meant as %q", w.bits, got, w.meaning)
	}
}

func TestEncodersOverAllRegisters(t *testing.T) {
	for d := range vector(32) {
		for n := range vector(32) {
			for _, op := range []twoRegister{fsqrt, scvtf, fcvtl, fcvtn, shll16, shrn16, fcvtzs, sxtl8, sxtl16, xtn8, xtn16, saddlp, sadalp} {
				decodes(t, op.of(d, n))
			}
			for m := range vector(32) {
				for _, op := range []threeSame{fadd, fsub, fmul, fdiv, fmax, fmin, fmla, fmls, fcmeq, fcmgt, smax, mul} {
					decodes(t, op.of(d, n, m))
				}
				decodes(t, fmul.ofDoubles(d, n, m))
				decodes(t, fmla.ofDoubles(d, n, m))
				for half := range 2 {
					decodes(t, fmlaByDouble(d, n, m, half))
					decodes(t, smull[half].of(d, n, m))
					decodes(t, smlal[half].of(d, n, m))
				}
				for lane := range lanes {
					decodes(t, fmlaByLane(d, n, m, lane))
				}
			}
		}
	}
}

// llvmDecodes stands in for decodes where arm64asm lacks the instruction.
func llvmDecodes(t *testing.T, words []word) {
	t.Helper()
	instructions := make([]llvmtest.Instruction, len(words))
	for i, w := range words {
		instructions[i] = llvmtest.Instruction{Code: binary.LittleEndian.AppendUint32(nil, w.bits), Meaning: w.meaning}
	}
	llvmtest.Decodes(t, instructions, "-triple=aarch64", "-mattr=+dotprod,+i8mm")
}

func TestByteProductsOverAllRegisters(t *testing.T) {
	var all []word
	for i := range vector(32 * 32 * 32) {
		all = append(all, smmla(i/1024, i/32%32, i%32))
		for lane := range lanes {
			all = append(all, sdotByLane(i/1024, i/32%32, i%32, lane))
		}
	}
	llvmDecodes(t, all)
}

// committed returns the lines of the NEON assembly in package asm.
func committed(t *testing.T) (lines []string) {
	paths, _ := filepath.Glob("../../asm/*_arm64.s")
	if len(paths) == 0 {
		t.Fatal("package asm has no NEON assembly")
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		lines = append(lines, strings.Split(string(text), "\n")...)
	}
	return lines
}

func TestEveryWordIsWhatItsCommentSays(t *testing.T) {
	commented, words := regexp.MustCompile(`^\tWORD \$0x([0-9a-f]{8}) // (.+)$`), 0
	var dotProducts []word
	for _, line := range committed(t) {
		if !strings.Contains(line, "WORD") {
			continue
		}
		parts := commented.FindStringSubmatch(line)
		if parts == nil {
			t.Fatalf("%q does not say what it means", line)
		}
		bits, _ := strconv.ParseUint(parts[1], 16, 32)
		if w := (word{uint32(bits), parts[2]}); strings.HasPrefix(w.meaning, "sdot") || strings.HasPrefix(w.meaning, "smmla") {
			dotProducts = append(dotProducts, w)
		} else {
			decodes(t, w)
		}
		words++
	}
	if words == 0 {
		t.Error("found no WORD")
	}
	t.Run("products of bytes", func(t *testing.T) { llvmDecodes(t, dotProducts) })
}

func TestReservedRegistersAreLeftAlone(t *testing.T) {
	reserved := regexp.MustCompile(`\b([Rxw](18|27|28|29|30)|R18_PLATFORM|g|LR)\b`)
	for _, line := range committed(t) {
		if reserved.MatchString(line) {
			t.Errorf("%q uses a reserved register", line)
		}
	}
}
