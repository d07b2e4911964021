package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/heed/heed/internal/micro"
)

// A tier is a table of integer products, and the processors that it is modelled on.
type tier struct {
	suffix     string
	machine    machine
	lanes      int
	processors []string
}

var tiers = []tier{
	{"AVX512VNNI", amd64, micro.AVX512VNNI.Lanes, []string{"znver4", "cascadelake", "sapphirerapids"}},
	{"AVX512", amd64, micro.AVX512.Lanes, []string{"znver4", "skylake-avx512"}},
	{"AVXVNNI", amd64, micro.AVXVNNI.Lanes, []string{"alderlake"}},
	{"AVX2", amd64, micro.AVX2.Lanes, []string{"znver3", "haswell", "alderlake"}},
	{"NEONI8MM", arm64, micro.NEONI8MM.Lanes, []string{"neoverse-v2"}},
	{"NEONDot", arm64, micro.NEONDot.Lanes, []string{"neoverse-n1", "neoverse-v2"}},
	{"NEON", arm64, micro.NEON.Lanes, []string{"cortex-a72", "neoverse-n1"}},
}

// conversion matches the instruction that ends each integer sum.
var conversion = regexp.MustCompile(`^(scvtf|vcvtdq2ps)`)

// modelled are the formats whose innermost loop takes a whole span.
var modelled = micro.Layouts[:micro.INT8]

// reportQuantized prints a row for each tier and processor, and a column for each format.
func reportQuantized(heed programs, root string) error {
	fmt.Printf("\nWeights that each cycle multiplies by one row, in the quantised kernels' loop for many rows.\n\n%-28s", "")
	for _, l := range modelled {
		fmt.Printf(" %6s", l.Name)
	}
	fmt.Println()
	for _, t := range tiers {
		functions, err := t.functions(root)
		if err != nil {
			return err
		}
		for _, processor := range t.processors {
			fmt.Printf("%-12s %-15s", t.suffix, processor)
			rates := map[string]float64{} // many formats share a function
			for _, l := range modelled {
				name := functions[l.Name]
				if rates[name] == 0 {
					if rates[name], err = t.rate(heed, name, processor); err != nil {
						return err
					}
				}
				fmt.Printf(" %6.1f", rates[name]*micro.BlockSize/float64(l.Parts()))
			}
			fmt.Println()
		}
	}
	return nil
}

var filledSlot = regexp.MustCompile(`MultiplyUnpacked\[micro\.(\w+)\] = (\w+)`)

// functions returns the name of the tier's kernel for each format.
func (t tier) functions(root string) (map[string]string, error) {
	text, err := os.ReadFile(filepath.Join(root, "asm", "blocks_"+strings.ToLower(t.suffix)+"_"+t.machine.arch+".go"))
	functions := map[string]string{}
	for _, slot := range filledSlot.FindAllStringSubmatch(string(text), -1) {
		functions[slot[1]] = slot[2]
	}
	return functions, err
}

// rate returns the integer sums that a kernel ends in each cycle.
func (t tier) rate(heed programs, function, processor string) (float64, error) {
	body, err := heed.fullestLoop(t.machine, function, conversion)
	if err != nil {
		return 0, err
	}
	cycles, err := body.cycles(t.machine.triple, processor)
	return float64(body.count(conversion)*t.lanes) / cycles, err
}
