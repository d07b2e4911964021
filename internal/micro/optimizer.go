package micro

// Optimizer holds the kernels that update parameters.
type Optimizer struct {
	// AdamW does this for each of N elements, with each moment set to zero if it falls below LeastMoment:
	//
	//	Mean   = Beta1·Mean + Rest1·Gradient
	//	Square = Beta2·Square + Rest2·Gradient²
	//	W      = W − Decay·W − Rate·Mean/(√Square + Epsilon)
	AdamW func(AdamArgs)
}

// LeastMoment keeps a moment that only decays from becoming a subnormal number, which is slow.
const LeastMoment = 0x1p-120

// AdamArgs names a run of parameters, and the numbers of one step.
type AdamArgs struct {
	W, Mean, Square, Gradient  *float32
	N                          int
	Beta1, Rest1, Beta2, Rest2 float32
	Decay, Rate, Epsilon       float32
}
