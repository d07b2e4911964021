// Package isa chooses the table of microkernels that this processor runs.
package isa

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"sync/atomic"

	_ "github.com/heed/heed/asm" // fills the tables
	"github.com/heed/heed/internal/micro"
)

// ranking lists the tables from fastest to slowest. HEED_ISA rules out those before the one it names.
var ranking = []*micro.Table{
	&micro.AVX512BF16, &micro.AVX512VNNI, &micro.AVX512, &micro.AVXVNNI, &micro.AVX2, &micro.NEONI8MM, &micro.NEONDot, &micro.NEON, &micro.Portable,
}

var active atomic.Pointer[micro.Table]

func init() {
	for _, table := range ranking {
		table.Inherit()
	}
	active.Store(choose(Available(), setting()))
}

// Active returns the table in use. A driver asks once for each call.
func Active() *micro.Table { return active.Load() }

// Available returns the tables that this build and processor can run, fastest first.
func Available() []*micro.Table {
	return append(assembled(), &micro.Portable)
}

// Requested returns the tables that tests and benchmarks cover: the one that HEED_ISA names,
// or else all that are available. It fails if the named one is unknown or cannot run here.
func Requested() ([]*micro.Table, error) {
	name, available := setting(), Available()
	switch {
	case name == "":
		return available, nil
	case rank(name) < 0:
		return nil, fmt.Errorf("HEED_ISA is %q, but must be one of %s", name, strings.Join(Names(), ", "))
	case !slices.Contains(available, ranking[rank(name)]):
		return nil, fmt.Errorf("HEED_ISA is %s, which this processor or build cannot run", name)
	}
	return []*micro.Table{ranking[rank(name)]}, nil
}

// Names returns what HEED_ISA may be, fastest first.
func Names() []string {
	names := make([]string, len(ranking))
	for i, table := range ranking {
		names[i] = table.Name
	}
	return names
}

// Use makes table the active one until restore is called. It is for tests and benchmarks.
func Use(table *micro.Table) (restore func()) {
	previous := active.Swap(table)
	return func() { active.Store(previous) }
}

func setting() string { return strings.ToLower(strings.TrimSpace(os.Getenv("HEED_ISA"))) }

func rank(name string) int {
	return slices.IndexFunc(ranking, func(t *micro.Table) bool { return t.Name == name })
}

// choose returns the first available table that does not outrank limit. An unknown limit is none.
// It takes a tier that is no gain on this processor only if limit names it.
func choose(available []*micro.Table, limit string) *micro.Table {
	return available[slices.IndexFunc(available, func(t *micro.Table) bool {
		return t.Name == limit || rank(t.Name) > rank(limit) && (!t.PairProducts || fastPairs)
	})]
}
