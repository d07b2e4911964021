package micro

// Recurrence holds the kernels that carry a state from token to token.
type Recurrence struct {
	// DeltaRule takes Tokens past a state S of Dim rows. For each, with products summed in the order of the rows:
	//
	//	δ = Beta·(V − Decay·(Kᵀ·S))    S = Decay·S + K·δᵀ    Out = Scale·(Qᵀ·S)
	DeltaRule func(DeltaArgs)
	// ConvolveRows sets Out[r][c] = Bias[c] + Σ Weights[j][c]·X[r+j][c], in the order of j.
	ConvolveRows func(ConvolveArgs)
}

// DeltaArgs names some columns of one head. The strides lead from one token to the next, but for the state's.
type DeltaArgs struct {
	Out, Q, K, V, Decay, Beta, State                              *float32
	OutStride, QStride, KStride, VStride, BetaStride, StateStride int
	Tokens, Dim, Cols                                             int
	Scale                                                         float32
}

// ConvolveArgs names Rows of Out, and Taps − 1 more of X.
type ConvolveArgs struct {
	Out, X, Weights, Bias             *float32
	OutStride, XStride, WeightsStride int
	Rows, Cols, Taps                  int
}
