// Package peers times heed's workloads on heed and on other Go libraries. It has only tests and benchmarks:
//
//	go test -run '^$' -bench . -benchtime 0.3s > plain.txt
//	GOTOOLCHAIN=go1.27.3 GOEXPERIMENT=simd go test -run '^$' -bench . -benchtime 0.3s > simd.txt
//	benchstat -table /threads -row /name -col /peer plain.txt simd.txt
//
// The peer "gomlx" is the stock backend of github.com/gomlx/compute. The second command times only
// that, with its own SIMD, as "gomlx-simd". Its times include making the output, as its API does.
//
// gonum and vek have no attention, so they run its matrix products over tiles that skip hidden keys.
// vek builds softmax, RoPE, pooling and layer norm from its vector functions, on one thread. Neither
// runs the workloads with 16-bit storage, relative positions or GELU.
//
// Each peer gets its inputs in the layout that it likes, and passes the workload's check before it is timed.
// A workload of over 50 GFLOP would take the slowest peer minutes. Every peer then runs only its
// last few queries, and the name says what share of the work that is.
//
// Command compare sets heed beside the native peers of ../native. Command claims trains small models to
// test the papers, and is here to share its charts.
package peers
