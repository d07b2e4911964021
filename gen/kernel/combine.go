package kernel

import (
	"slices"

	"github.com/heed/heed/gen/vec"
)

var combineFamily = Family{"combine", slices.Concat(
	perOperator("Combine", everyElement, everyElement),
	perOperator("CombineColumnX", firstElement, everyElement),
	perOperator("CombineColumnY", everyElement, firstElement),
)}

// operators are those that package micro numbers, under their names there.
var operators = []struct {
	name  string
	apply func(e Emitter, a, b Vec) Vec
}{
	{"Plus", Emitter.Add},
	{"Minus", Emitter.Sub},
	{"Times", Emitter.Mul},
	{"Over", Emitter.Div},
	{"Max", Emitter.ExactMax},
	{"Min", exactMin},
}

// A reader gives a step its operands from a row.
type reader func(e Emitter, s Step, row Ptr) []Vec

func everyElement(_ Emitter, s Step, row Ptr) []Vec { return s.Load(row) }

func firstElement(e Emitter, s Step, row Ptr) []Vec {
	return slices.Repeat([]Vec{e.Broadcast(row)}, s.Vectors)
}

// perOperator returns a kernel's version for each operator.
func perOperator(slot string, readX, readY reader) []Kernel {
	return vec.Make(len(operators), func(i int) Kernel {
		return Kernel{Slot: slot, Storage: operators[i].name, Body: func(e Emitter) {
			x, y := strided(e, "X", vec.F32), strided(e, "Y", vec.F32)
			apply := func(a, b Vec) Vec { return operators[i].apply(e, a, b) }
			fillRows(e, func(s Step) []Vec { return vec.Zip(apply, readX(e, s, x.Ptr), readY(e, s, y.Ptr)) }, x, y)
		}}
	})
}
