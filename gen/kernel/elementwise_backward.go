package kernel

import "github.com/heed/heed/gen/vec"

var (
	activateBackwardFamily = Family{"activatebackward", perActivation("ActivateBackward", activateBackward)}
	gatedBackwardFamily    = Family{"gatedbackward", perActivation("GatedBackward", gatedBackward)}
)

// sweepDerivatives covers each row in steps that leave a derivative its eight registers for each vector.
func sweepDerivatives(e Emitter, body func(Step), cursors ...cursor) {
	eachRow(e, func() { e.Sweep(e.Int("Cols"), e.Registers/8, body) }, cursors...)
}

func activateBackward(e Emitter, f activation) {
	out, x, y := strided(e, "Out", vec.F32), strided(e, "X", vec.F32), strided(e, "Y", vec.F32)
	sweepDerivatives(e, func(s Step) {
		_, derivatives := f.derive(e, s.Load(x.Ptr))
		s.Store(out.Ptr, vec.Zip(e.Mul, derivatives, s.Load(y.Ptr)))
	}, out, x, y)
}

func gatedBackward(e Emitter, f activation) {
	dgate, dx := strided(e, "DGate", vec.F32), strided(e, "DX", vec.F32)
	dout, gate, x := strided(e, "DOut", vec.F32), strided(e, "Gate", vec.F32), strided(e, "X", vec.F32)
	sweepDerivatives(e, func(s Step) {
		values, derivatives := f.derive(e, s.Load(gate.Ptr))
		derivatives = vec.Zip(e.Mul, derivatives, s.Load(x.Ptr))
		incoming := s.Load(dout.Ptr)
		s.Store(dgate.Ptr, vec.Zip(e.Mul, derivatives, incoming))
		s.Store(dx.Ptr, vec.Zip(e.Mul, values, incoming))
	}, dgate, dx, dout, gate, x)
}
