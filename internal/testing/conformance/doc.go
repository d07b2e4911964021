// Package conformance runs heed's public API on data computed by other implementations.
//
//	HEED_VECTORS=DIR go test -run Conformance ./...
//
// runs each case under DIR, or under testdata without the variable, as a subtest named by its path,
// on every instruction set present or only on HEED_ISA. The package has nothing but tests.
package conformance
