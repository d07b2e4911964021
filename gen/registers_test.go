package main

import (
	"reflect"
	"strings"
	"testing"

	"github.com/heed/heed/gen/vec"
	"github.com/heed/heed/internal/micro"
)

// holding returns a kernel that keeps n vectors alive at once.
func holding(n int) []vec.Function {
	return []vec.Function{{Name: "greedy", Args: reflect.TypeFor[micro.PeakArgs](), Body: func(e vec.Emitter) {
		x, out := e.Ptr("X"), e.Ptr("Out")
		for i, v := range vec.Make(n, func(i int) vec.Vec { return e.Load(x.At(i)) }) {
			e.Store(out.At(i), v)
		}
	}}}
}

func TestOneVectorTooManyFailsToGenerate(t *testing.T) {
	for _, target := range targets {
		if target.assemble == nil {
			continue
		}
		n := target.table.Registers
		if _, err := target.assemble(target.table, holding(n)); err != nil {
			t.Errorf("%s cannot hold %d vectors: %v", target.table.Name, n, err)
		}
		if _, err := target.assemble(target.table, holding(n+1)); err == nil || !strings.Contains(err.Error(), "greedy: out of registers") {
			t.Errorf("%s with %d vectors gives the error %v", target.table.Name, n+1, err)
		}
	}
}
