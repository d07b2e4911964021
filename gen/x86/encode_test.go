package x86

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/heed/heed/gen/internal/llvmtest"
)

func TestEncodingsOverAllRegisters(t *testing.T) {
	var all []llvmtest.Instruction
	for i := range 16 * 16 * 16 {
		code, meaning := encodeVPDPBUSD(i/256, i/16%16, i%16)
		all = append(all, llvmtest.Instruction{Code: code, Meaning: meaning})
	}
	for i := range 32 * 32 * 32 {
		code, meaning := encodeVDPBF16PS(i/1024, i/32%32, i%32)
		all = append(all, llvmtest.Instruction{Code: code, Meaning: meaning})
	}
	llvmtest.Decodes(t, all, "-triple=x86_64")
}

func TestRawBytesAreWhatTheirCommentsSay(t *testing.T) {
	files, err := filepath.Glob("../../asm/*_amd64.s")
	if err != nil {
		t.Fatal(err)
	}
	var text []byte
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		text = append(text, source...)
	}
	var all []llvmtest.Instruction
	for _, parts := range regexp.MustCompile(`// (.+)\n\tLONG +\$0x(\w{8})\n\tBYTE +\$0x(\w{2})\n(?:\tBYTE +\$0x(\w{2})\n)?`).FindAllStringSubmatch(string(text), -1) {
		bits, _ := strconv.ParseUint(parts[4]+parts[3]+parts[2], 16, 64)
		all = append(all, llvmtest.Instruction{Code: binary.LittleEndian.AppendUint64(nil, bits)[:5+len(parts[4])/2], Meaning: parts[1]})
	}
	if raw := strings.Count(string(text), "LONG"); raw == 0 || raw != len(all) {
		t.Fatalf("%d of %d raw instructions say what they mean", len(all), raw)
	}
	llvmtest.Decodes(t, all, "-triple=x86_64")
}
