package micro

// Dropout multiplies each element by 0 or by Scale, as a hash of its place decides.
//
// Each row or lane has a stream: a salt, and a counter that rises by DropStep from one element to
// the next. An element is dropped if the hash of both, as a signed integer, is below Threshold.
type Dropout struct {
	// DropRows sets Out[r][c] to X[r][c] after dropout, with a stream for each row. Out may be X.
	DropRows func(DropArgs)
	// DropLanes applies dropout to the tile Out, which is [Rows][Cols], with a stream for each lane.
	DropLanes func(DropArgs)
}

// DropStep is 2³² over the golden ratio, and odd.
const DropStep = 0x9E3779B9

// DropArgs names two matrices of one shape, and the start of each stream.
type DropArgs struct {
	Out, X             *float32
	OutStride, XStride int
	Rows, Cols         int
	Counters, Salts    *uint32
	Threshold, Scale   float32
}
