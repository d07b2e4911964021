// Package llvmtest checks the encodings that Go's own disassemblers do not know.
package llvmtest

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
)

// An Instruction is machine code, and what it is meant to be in LLVM's syntax.
type Instruction struct {
	Code    []byte
	Meaning string
}

// Decodes checks that LLVM reads each instruction as it is meant, given llvm-mc's flags for the machine.
// It skips the test if llvm-mc-19, from Debian's llvm-19, is not installed.
func Decodes(t *testing.T, instructions []Instruction, machine ...string) {
	t.Helper()
	path, err := exec.LookPath("llvm-mc-19")
	if err != nil {
		t.Skip(err)
	}
	var input strings.Builder
	for _, in := range instructions {
		fmt.Fprintf(&input, "% #x\n", in.Code)
	}
	mc := exec.Command(path, append(machine, "--disassemble")...)
	mc.Stdin = strings.NewReader(input.String())
	listing, err := mc.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, listing)
	}
	lines := strings.Split(strings.TrimSpace(strings.TrimPrefix(string(listing), "\t.text\n")), "\n")
	if len(lines) != len(instructions) {
		t.Fatalf("%d instructions gave %d lines, the first of them %q", len(instructions), len(lines), lines[0])
	}
	for i, in := range instructions {
		if got := strings.Join(strings.Fields(lines[i]), " "); got != in.Meaning {
			t.Fatalf("% x is %q, but was meant as %q", in.Code, got, in.Meaning)
		}
	}
}
