// Package stress holds the tests that treat heed's kernels roughly: from many goroutines at once,
// and with arbitrary arguments. It has no code of its own.
package stress
