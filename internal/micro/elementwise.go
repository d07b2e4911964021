package micro

// Elementwise holds the kernels whose every result depends on the inputs at its own place alone.
// Out may be X or Y.
type Elementwise struct {
	// Activate sets Out = f(X).
	Activate [Activations]func(ElementArgs)
	// Gated sets Out = f(X)·Y.
	Gated [Activations]func(ElementArgs)
	// GatedWithin sets Out = g·σ(1.702·g)·(v + 1), where g is X cut at Alpha, and v is Y cut at ±Alpha.
	GatedWithin func(ElementArgs)
	// ActivateBackward sets Out = f′(X)·Y.
	ActivateBackward [Activations]func(ElementArgs)
	// GatedBackward sets DGate = f′(Gate)·X·DOut and DX = f(Gate)·DOut. Either may be any of the inputs.
	GatedBackward [Activations]func(GateArgs)
	// AddScaled sets Out = Alpha·X + Y.
	AddScaled func(ElementArgs)
	// Scaled sets Out = Alpha·X.
	Scaled func(ElementArgs)
	// Sqrt, Erf and Log set Out to that function of X.
	Sqrt, Erf, Log func(ElementArgs)
	// Clamp sets Out to X, or to Alpha if X is below that, or to Beta if it is above.
	Clamp func(ElementArgs)
	// Combine sets Out = X op Y. The other two read only the first column of X, or of Y, for all columns.
	Combine, CombineColumnX, CombineColumnY [Operators]func(ElementArgs)
}

// ElementArgs names matrices of one shape. Each kernel reads what it needs.
type ElementArgs struct {
	Out, X, Y                   *float32
	OutStride, XStride, YStride int
	Rows, Cols                  int
	Alpha, Beta                 float32
}

// GateArgs names the matrices of a gated unit's backward pass, which have one shape.
type GateArgs struct {
	DGate, DX, DOut, Gate, X                               *float32
	DGateStride, DXStride, DOutStride, GateStride, XStride int
	Rows, Cols                                             int
}

// The functions f, numbered like kernels.Activation.
const (
	Identity = iota
	ReLU
	GELU
	GELUTanh
	SiLU
	Tanh
	Exp
	Sigmoid
	Activations // their number
)

// The operators op, numbered like kernels.Operator.
const (
	Plus = iota
	Minus
	Times
	Over
	Max
	Min
	Operators // their number
)
