package main

import (
	"fmt"
	"regexp"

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
	{"NEONDot", arm64, micro.NEONDot.Lanes, []string{"neoverse-n1", "neoverse-v2"}},
	{"NEON", arm64, micro.NEON.Lanes, []string{"cortex-a72", "neoverse-n1"}},
}

// conversion matches the instruction that ends each integer sum.
var conversion = regexp.MustCompile(`^(scvtf|vcvtdq2ps)`)

// reportQuantized prints a row for each tier and processor, and a column for each format.
func reportQuantized(heed programs) error {
	fmt.Printf("\nWeights that each cycle multiplies by one row, in the quantised kernels' loop over rows.\n\n%-28s", "")
	for _, l := range micro.Layouts {
		fmt.Printf(" %5s", l.Name)
	}
	fmt.Println()
	for _, t := range tiers {
		var loops [micro.Formats]loop
		for f, l := range micro.Layouts {
			var err error
			if loops[f], err = heed.fullestLoop(t.machine, "multiplyBlocks"+l.Name+t.suffix, conversion); err != nil {
				return err
			}
		}
		for _, processor := range t.processors {
			fmt.Printf("%-12s %-15s", t.suffix, processor)
			for f, body := range loops {
				cycles, err := body.cycles(t.machine.triple, processor)
				if err != nil {
					return err
				}
				weights := body.count(conversion) * t.lanes * micro.BlockSize
				if micro.Layouts[f].Halves {
					weights /= 2
				}
				fmt.Printf(" %5.1f", float64(weights)/cycles)
			}
			fmt.Println()
		}
	}
	return nil
}
