package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// An instruction is a line of the assembler's listing, with the first byte of its encoding.
type instruction struct {
	text  string
	first string
}

var (
	listedInstruction = regexp.MustCompile(`(?m)^\t0x\w+ (\d+) \(.*\)\t(.*)$`)
	listedBytes       = regexp.MustCompile(`(?m)^\t0x\w+((?: [0-9a-f]{2}){1,16})  `)
	listedFunction    = regexp.MustCompile(`(?m)^\S+ S[A-Z]+ `)
	vectorRegister    = regexp.MustCompile(`\b[XYZK]\d+\b`)
)

// assemble returns what Go's assembler makes of a file, which shows the encodings that it chose.
func assemble(t *testing.T, path string) []instruction {
	t.Helper()
	root, err := exec.Command("go", "env", "GOROOT").Output()
	must(t, err)
	include := filepath.Join(strings.TrimSpace(string(root)), "pkg", "include")
	asm := exec.Command("go", "tool", "asm", "-S", "-p", "asm", "-I", include, "-o", filepath.Join(t.TempDir(), "asm.o"), path)
	asm.Env = append(os.Environ(), "GOARCH=amd64")
	listing, err := asm.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, listing)
	}

	var instructions []instruction
	for _, function := range listedFunction.Split(string(listing), -1) {
		var code []string
		for _, line := range listedBytes.FindAllStringSubmatch(function, -1) {
			code = append(code, strings.Fields(line[1])...)
		}
		for _, line := range listedInstruction.FindAllStringSubmatch(function, -1) {
			if offset, _ := strconv.Atoi(line[1]); offset < len(code) {
				instructions = append(instructions, instruction{line[2], code[offset]})
			}
		}
	}
	if len(instructions) == 0 {
		t.Fatalf("no instruction found in the listing of %s", path)
	}
	return instructions
}

// strangers returns the vector instructions of a file that have none of the prefixes.
func strangers(t *testing.T, path string, prefixes ...string) (texts []string) {
	for _, in := range assemble(t, path) {
		if vectorRegister.MatchString(in.text) && !slices.Contains(prefixes, in.first) {
			texts = append(texts, in.text)
		}
	}
	return texts
}

var (
	vex  = []string{"c4", "c5"}
	evex = "62"
)

// EVEX in AVX2 code would need AVX-512, and legacy SSE among AVX instructions stalls.
func TestX86Encodings(t *testing.T) {
	for pattern, prefixes := range map[string][]string{"*_avx2_*.s": vex, "*_avxvnni_*.s": vex, "*_avx512*.s": append(vex, evex)} {
		for name := range readAll(t, asmDir, pattern) {
			if found := strangers(t, filepath.Join(asmDir, name), prefixes...); found != nil {
				t.Errorf("%s has %q", name, found)
			}
		}
	}
	// Of AVX-512's instructions, only those on opmasks have a VEX prefix.
	for name, text := range readAll(t, asmDir, "*_avx[2v]*.s") {
		if found := regexp.MustCompile(`\bK\d\b`).Find(text); found != nil {
			t.Errorf("%s uses %s", name, found)
		}
	}
}

func TestStrangersAreFound(t *testing.T) {
	want := []string{"VADDPS\tY16, Y1, Y2", "VPTERNLOGD\t$1, Y0, Y1, Y2", "ADDPS\tX1, X2"}
	path := filepath.Join(t.TempDir(), "f.s")
	must(t, os.WriteFile(path, []byte("TEXT ·f(SB), $0\nVADDPS Y15, Y1, Y2\n"+strings.Join(want, "\n")+"\nRET\n"), 0o644))
	if got := strangers(t, path, vex...); !slices.Equal(got, want) {
		t.Errorf("found %q, want %q", got, want)
	}
}

func TestVZEROUPPERBeforeEachReturn(t *testing.T) {
	for name, text := range readAll(t, asmDir, "*_amd64.s") {
		returns, clean := strings.Count(string(text), "\tRET"), strings.Count(string(text), "\tVZEROUPPER\n\tRET")
		if returns == 0 || clean != returns {
			t.Errorf("%s has %d returns, %d of them after VZEROUPPER", name, returns, clean)
		}
	}
}
