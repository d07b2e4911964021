package micro

// SoftmaxGradients holds the two passes of a softmax's backward pass, and of its logarithm's.
// Y is the forward pass's result, X is the gradient of that, and Out may be either.
type SoftmaxGradients struct {
	// RowDots sets Sum[r] = Σ X[r][c]·Y[r][c].
	RowDots func(SoftmaxGradientArgs)
	// RowSlopes sets Out[r][c] = Scale·Y[r][c]·(X[r][c] − Sum[r]).
	RowSlopes func(SoftmaxGradientArgs)
	// RowSums sets Sum[r] = Σ X[r][c].
	RowSums func(SoftmaxGradientArgs)
	// RowLogSlopes sets Out[r][c] = Scale·(X[r][c] − e^Y[r][c]·Sum[r]), for Y of at most 0.
	RowLogSlopes func(SoftmaxGradientArgs)
}

// SoftmaxGradientArgs names three matrices of one shape.
type SoftmaxGradientArgs struct {
	Out, X, Y                   *float32
	OutStride, XStride, YStride int
	Rows, Cols                  int
	Sum                         *float32 // one for each row
	Scale                       float32
}
