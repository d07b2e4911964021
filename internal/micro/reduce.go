package micro

// Reduce holds the kernels that turn a run of values into one, which they store at Result.
type Reduce struct {
	// Dot gives Σ X[i]·Y[i].
	Dot func(ReduceArgs)
	// Largest and Smallest give that X[i], or NaN if there is one. The sign of a zero is arbitrary.
	Largest, Smallest func(ReduceArgs)
	// Find gives the first i at which X[i] is Target or NaN. There must be one, and N is below 2²⁴.
	Find func(ReduceArgs)
}

// ReduceArgs names N values, or pairs of values. Each kernel reads what it needs.
type ReduceArgs struct {
	Result, X, Y *float32
	N            int
	Target       float32
}
