// Command pipes asks llvm-mca how busy the kernels' inner loops keep the multiply-add pipes,
// and how fast the quantised ones run on each tier.
//
//	go run ./cmd/pipes ROOT
//
// ROOT is heed's folder. This is a model, not a measurement: every load hits the first-level cache,
// every branch is predicted, and what surrounds the loop costs nothing. It fails if a NEON loop of
// attention is modelled below 90%. It needs llvm-objdump-19 and llvm-mca-19, from Debian's llvm-19.
package main

import (
	"fmt"
	"log"
	"os"
	"strings"
)

// A target is an instruction set, and the processors that it is modelled on.
type target struct {
	suffix     string // of its kernels' names
	machine    machine
	processors []processor
	least      float64 // that a required kernel must reach
}

type processor struct {
	name     string
	perCycle float64 // multiply-adds of whole vectors
}

var targets = []target{
	{"NEON", arm64, []processor{{"neoverse-n1", 2}, {"neoverse-v2", 4}}, 0.9},
	// LLVM gives Ice Lake one 512-bit pipe, so Skylake stands for the servers with two.
	// On Zen 4 it charges each broadcast from memory to a multiply-add pipe.
	{"AVX512", amd64, []processor{{"znver4", 1}, {"icelake-server", 1}, {"skylake-avx512", 2}}, 0},
}

// The 16-bit kernels are not required, since widening takes turns on the same pipes.
var kernels = []struct {
	name     string
	required bool
}{
	{"scores", true}, {"values", true}, {"dotsFloat32", true}, {"mixFloat32", true},
	{"pageScores", true}, {"pageDotsFloat32", true}, {"pageDotsFloat16", false}, {"pageDotsInt8", false}, {"mixInt8", false},
	{"dotsFloat16", false}, {"mixFloat16", false}, {"multiplyPanelsFloat32", false},
}

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: pipes ROOT")
	}
	if err := run(os.Args[1]); err != nil {
		log.Fatal(err)
	}
}

func run(root string) error {
	dir, err := os.MkdirTemp("", "pipes")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	heed := programs(dir)
	if err := heed.build(root); err != nil {
		return err
	}
	fmt.Println("Share of cycles in which the multiply-add pipes are busy, as llvm-mca models each kernel's fullest inner loop.")
	var short []string
	for _, t := range targets {
		below, err := t.report(heed)
		if err != nil {
			return err
		}
		short = append(short, below...)
	}
	if short != nil {
		return fmt.Errorf("below the required share: %s", strings.Join(short, ", "))
	}
	return reportQuantized(heed, root)
}

// report prints the target's table, and returns the loops that fall short.
func (t target) report(heed programs) (short []string, err error) {
	fmt.Printf("\n%-22s %13s %12s", t.suffix, "multiply-adds", "instructions")
	for _, p := range t.processors {
		fmt.Printf(" %14s", p.name)
	}
	fmt.Println()
	for _, k := range kernels {
		body, err := heed.fullestLoop(t.machine, k.name+t.suffix, mulAdd)
		if err != nil {
			return nil, err
		}
		fmt.Printf("%-22s %13d %12d", k.name, body.count(mulAdd), len(body))
		for _, p := range t.processors {
			cycles, err := body.cycles(t.machine.triple, p.name)
			if err != nil {
				return nil, err
			}
			busy := float64(body.count(mulAdd)) / p.perCycle / cycles
			fmt.Printf(" %13.1f%%", 100*busy)
			if k.required && !(busy >= t.least) {
				short = append(short, k.name+" on "+p.name)
			}
		}
		fmt.Println()
	}
	return short, nil
}
