package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
)

// A machine is an architecture, as Go and LLVM name it.
type machine struct{ arch, triple string }

var (
	amd64 = machine{"amd64", "x86_64"}
	arm64 = machine{"arm64", "aarch64"}
)

// programs is a folder that holds the command heed for each machine.
type programs string

func (p programs) path(m machine) string { return filepath.Join(string(p), m.arch) }

func (p programs) build(root string) error {
	for _, m := range []machine{amd64, arm64} {
		build := exec.Command("go", "-C", root, "build", "-o", p.path(m), "./cmd/heed")
		build.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+m.arch)
		if _, err := output(build); err != nil {
			return err
		}
	}
	return nil
}

// fullestLoop returns the inner loop of a kernel that has the most instructions that match work.
func (p programs) fullestLoop(m machine, kernel string, work *regexp.Regexp) (loop, error) {
	symbol := "github.com/heed/heed/asm." + kernel + ".abi0"
	listing, err := output(exec.Command("llvm-objdump-19", "--no-show-raw-insn", "--disassemble-symbols="+symbol, p.path(m)))
	if err != nil {
		return nil, err
	}
	body := fullestLoop(listing, work)
	if body == nil {
		return nil, fmt.Errorf("%s has no loop with an instruction like %s", symbol, work)
	}
	return body, nil
}

func output(command *exec.Cmd) (string, error) {
	command.Stderr = os.Stderr
	text, err := command.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w", command, err)
	}
	return string(text), nil
}
