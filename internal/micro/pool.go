package micro

// Pool holds the kernels that combine a few inputs, element by element and one row after another.
// The inputs may lie anywhere, so a driver can pass over padding and gather scattered segments.
// Any stride may be zero or negative, and an input's row may be the same or an earlier row of Out.
type Pool struct {
	// PoolMax sets Out to the largest of the first Count inputs, by the rules of Go's max.
	PoolMax func(PoolArgs)
	// PoolStream is PoolMax for an Out that need not stay in the caches. Out is whole cache lines
	// of 64 bytes. A task that uses it ends with PoolFence.
	PoolStream func(PoolArgs)
	// PoolFence makes what PoolStream wrote visible to other goroutines in the usual way.
	PoolFence func(PoolArgs)
	// PoolSum sets Out to the sum of the first Count inputs, added from the last to the first.
	PoolSum func(PoolArgs)
	// PoolDivide sets Out = A/Divisor.
	PoolDivide func(PoolArgs)
	// PoolFuse sets Out = (A + B)·C + D.
	PoolFuse func(PoolArgs)
}

// PoolInputs is the most inputs that one call combines.
const PoolInputs = 5

// PoolArgs names matrices of one shape. Each kernel reads what it needs.
type PoolArgs struct {
	Out, A, B, C, D, E                                     *float32
	OutStride, AStride, BStride, CStride, DStride, EStride int
	Count, Rows, Cols                                      int
	Next                                                   *float32 // what to prefetch; it may lie anywhere
	NextStride                                             int
	Divisor                                                float32
}
