package micro

// PoolGradients holds the kernels of pooling's backward pass. Of several inputs, the winner is the
// first that equals their maximum or is NaN.
type PoolGradients struct {
	// PoolClaim gives the gradient C to the winner among the rows of A, whose maximum is B. It sets
	// Out to C where A wins and to 0 elsewhere, and then clears what was claimed in C. It prefetches Next.
	PoolClaim func(PoolArgs)
	// PoolCompare sets Out[r] to the maximum of X[r + i·Step] for i < Count, and then Winners[r] to
	// the i that wins. Out may be Winners. Meanwhile it prefetches as many rows of Next and of Later.
	PoolCompare func(WindowArgs)
	// PoolCollect sets Out[r] to the sum of X[r + i·Step] for those i < Count, in order, where
	// Winners[r + i·Step] is Count − 1 − i.
	PoolCollect func(WindowArgs)
	// PoolAttend is the backward pass of attention for one query and one key that is its own value.
	PoolAttend func(AttendArgs)
}

// WindowArgs names Rows windows of Count rows each, up to PoolInputs.
type WindowArgs struct {
	Out, X, Winners                   *float32
	OutStride, XStride, WinnersStride int
	Count, Step, Rows, Cols           int
	Next, Later                       *float32 // may lie anywhere
	NextStride, LaterStride           int
}

// AttendArgs names Rows heads of Cols values each, without gaps. In each head, with the weight
// w = e^(Query·Key − LogSumExp) and the slope s = w·(Gradient·Key − Mean), Out becomes
// w·Gradient + s·Query, and Sum grows by s·Key.
type AttendArgs struct {
	Out, Sum, Key, Query, Gradient *float32
	LogSumExp, Mean                *float32 // one for each head
	Weight, Slope                  *float32 // room for as many
	Rows, Cols                     int
}
