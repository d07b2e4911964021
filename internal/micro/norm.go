package micro

// Norm holds the passes of LayerNorm and RMSNorm. Each works on d = X[r][c]·Factor + Offset, with
// row r's own statistics.
type Norm struct {
	// Moments sets each row's Sum to Σ d and its Squares to Σ d².
	Moments func(NormArgs)
	// Normalize sets Out[r][c] = (d·Scale + Shift)·Weight[r][c]. Out may be X.
	// It prefetches what lies Ahead elements after each of X.
	Normalize func(NormArgs)
	// NormalizeBiased is Normalize, plus Bias[r][c].
	NormalizeBiased func(NormArgs)

	// The backward passes work on z = d·Scale + Shift and g = DOut[r][c]·Weight[r][c].

	// NormTrends sets each row's Level to Σ g and its Slope to Σ g·z. Row by row, it adds DOut·z to
	// DWeight and DOut to DBias.
	NormTrends func(NormBackwardArgs)
	// NormBackward sets DX[r][c] = (g − Level − z·Slope)·Gain. DX may be DOut or X.
	// It prefetches what lies Ahead rows after each of those two.
	NormBackward func(NormBackwardArgs)
}

// NormArgs names the rows of a norm. Each pass reads what it needs.
type NormArgs struct {
	Out, X, Weight, Bias *float32
	OutStride, XStride   int
	WeightStride         int // also of Bias
	Rows, Cols           int
	Ahead                int
	Stats                *float32 // the first field of one RowStats for each row
}

// RowStats is what the passes of a norm know about one row.
type RowStats struct {
	Factor       float32 // a power of two, so its products are exact
	Offset       float32
	Sum, Squares float32
	Scale, Shift float32
}

// NormBackwardArgs names the rows of a norm's backward pass. Each kernel reads what it needs.
type NormBackwardArgs struct {
	DX, DOut, X                   *float32
	Weight, DWeight, DBias        *float32
	DXStride, DOutStride, XStride int
	WeightStride                  int // also of DWeight and DBias
	Rows, Cols                    int
	Ahead                         int
	Stats, Trends                 *float32 // the first fields of one RowStats and one RowTrend for each row
}

// RowTrend is the part of a row's gradient that a norm cancels, and the factor for the rest.
type RowTrend struct{ Level, Slope, Gain float32 }
