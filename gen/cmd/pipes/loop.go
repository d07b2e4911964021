package main

import (
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
)

// A loop is instructions in LLVM's syntax. Its branches all go to the label "again".
type loop []string

var (
	listed      = regexp.MustCompile(`(?m)^ *([0-9a-f]+):\s+(.+)$`)
	branch      = regexp.MustCompile(`^((?:b|b\.\w+|[ct]bn?z|j\w+)\s.*?)0x([0-9a-f]+) <.*>$`)
	mulAdd      = regexp.MustCompile(`^(fmla|vfmadd)`)
	totalCycles = regexp.MustCompile(`Total Cycles:\s+(\d+)`)
)

// fullestLoop returns the first of the innermost loops with the most instructions that match
// work, or nil, given llvm-objdump's listing of a function.
func fullestLoop(listing string, work *regexp.Regexp) (fullest loop) {
	var code loop
	indexAt, lastLoopEnd := map[string]int{}, -1
	for i, line := range listed.FindAllStringSubmatch(listing, -1) {
		indexAt[line[1]] = i
		jump := branch.FindStringSubmatch(line[2])
		if jump == nil {
			code = append(code, line[2])
			continue
		}
		code = append(code, jump[1]+"again")
		if start, backward := indexAt[jump[2]]; backward {
			if start > lastLoopEnd && code[start:].count(work) > fullest.count(work) {
				fullest = code[start:]
			}
			lastLoopEnd = i
		}
	}
	return fullest
}

func (l loop) count(work *regexp.Regexp) (n int) {
	for _, instruction := range l {
		if work.MatchString(instruction) {
			n++
		}
	}
	return n
}

// cycles returns how many one round takes once the loop is under way.
func (l loop) cycles(triple, processor string) (float64, error) {
	const rounds = 200
	mca := exec.Command("llvm-mca-19", "-mtriple="+triple, "-mcpu="+processor, fmt.Sprint("-iterations=", rounds))
	mca.Stdin = strings.NewReader("again:\n" + strings.Join(l, "\n") + "\n")
	report, err := output(mca)
	if err != nil {
		return 0, err
	}
	total := totalCycles.FindStringSubmatch(report)
	if total == nil {
		return 0, fmt.Errorf("llvm-mca gave no total of cycles:\n%s", report)
	}
	cycles, err := strconv.ParseFloat(total[1], 64)
	return cycles / rounds, err
}
