package kernels

import (
	"github.com/heed/heed/internal/check"
	"github.com/heed/heed/internal/driver/elementwise"
	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/tensor"
)

// ActivateBackward sets dx to the gradient of [Activate]'s x, given that of its out. dx may be dout
// or x itself. The derivative of [ReLU] at zero is zero.
//
//	dx[r][c] = f′(x[r][c]) · dout[r][c]
func ActivateBackward(dx, dout, x tensor.Matrix[float32], f Activation, opts Options) error {
	err := check.Named("activate backward",
		check.Write(check.Matrix("dx", dx), check.Matrix("dout", dout).InPlace(), check.Matrix("x", x).InPlace()),
		check.SameShape("dx", dx, "x", x), check.SameShape("dout", dout, "x", x),
		f.check(), check.Threads(opts.Threads))
	if err != nil {
		return err
	}
	j := elementwise.Job{Kernel: isa.Active().ActivateBackward[f], Out: dx, X: x, Y: dout}
	j.Run(opts.Threads, f.nanos())
	return nil
}

// GatedBackward sets dgate and dx to the gradients of [Gated]'s inputs, given that of its out.
//
//	dgate[r][c] = f′(gate[r][c]) · x[r][c] · dout[r][c]
//	dx[r][c]    = f(gate[r][c]) · dout[r][c]
//
// They may be column slices of one matrix, and each may be one of the inputs itself.
func GatedBackward(dgate, dx, dout, gate, x tensor.Matrix[float32], f Activation, opts Options) error {
	err := check.Named("gated backward",
		check.Outputs(2, check.Matrix("dgate", dgate), check.Matrix("dx", dx),
			check.Matrix("dout", dout).InPlace(), check.Matrix("gate", gate).InPlace(), check.Matrix("x", x).InPlace()),
		check.SameShape("x", x, "gate", gate), check.SameShape("dout", dout, "gate", gate),
		check.SameShape("dgate", dgate, "gate", gate), check.SameShape("dx", dx, "x", x),
		f.check(), check.Threads(opts.Threads))
	if err != nil {
		return err
	}
	j := elementwise.GateJob{Kernel: isa.Active().GatedBackward[f], DGate: dgate, DX: dx, DOut: dout, Gate: gate, X: x}
	j.Run(opts.Threads, 2*f.nanos())
	return nil
}
