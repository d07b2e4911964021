package micro

// Softmax holds the passes of a softmax over rows.
type Softmax struct {
	// RowMax raises Max[r] to the largest X[r][c]·Factor. A NaN in the row leaves it arbitrary.
	RowMax func(SoftmaxArgs)
	// RowExp sets Out[r][c] = 2^((X[r][c]·Factor − Max[r])·Scale), and Sum[r] to the row's sum.
	// Out may be X.
	RowExp func(SoftmaxArgs)
	// RowExpSum is RowExp without Out.
	RowExpSum func(SoftmaxArgs)
	// ExpSumFrom is RowExpSum for one row, in which the values below Floor get no weight.
	ExpSumFrom func(SoftmaxArgs)
	// RowDivide divides Out[r][c] by Sum[r], unless that is zero.
	RowDivide func(SoftmaxArgs)
	// RowShift sets Out[r][c] = (X[r][c]·Factor − Max[r])·Scale − ln Sum[r]. Out may be X.
	RowShift func(SoftmaxArgs)
	// LogTotal sets Out[r] = Max[r]·Scale + ln Sum[r]. Sum[r] is zero only if Max[r] is −∞.
	LogTotal func(SoftmaxArgs)
}

// SoftmaxArgs names the rows of a softmax and their statistics. Each pass reads what it needs.
type SoftmaxArgs struct {
	Out, X             *float32
	OutStride, XStride int
	Rows, Cols         int
	Max, Sum           *float32 // one for each row
	Factor             float32  // a power of two of either sign, so its products are exact
	Scale              float32  // positive
	Floor              float32
}
