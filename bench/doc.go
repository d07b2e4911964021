// Package bench holds heed's benchmarks of kernels. Workload has one for each workload, instruction set and thread count.
//
//	go test ./bench -bench 'Workload/name=enc-512/./threads=1' -count 10 > new.txt
//	benchstat -col /isa new.txt
//
// HEED_ISA limits them to one instruction set. For a quick report, run "heed bench".
package bench
