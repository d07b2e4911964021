// Avx512vm runs a static linux/amd64 program on an emulated processor with
// AVX-512, so that heed's assembly can be tested on a machine without it.
//
//	sudo scripts/install-avx512vm
//	go -C tools build -o /tmp/avx512vm ./avx512vm
//	CGO_ENABLED=0 HEED_ISA=avx512 go test -short -exec /tmp/avx512vm ./kernels
//
// Each run boots Linux in Bochs, on one Skylake-X core with 1 GiB of memory
// and no network, disk or screen. The host must be linux/amd64.
//
// # What the program sees
//
// It gets its arguments, the HEED_* variables, GODEBUG, GOMAXPROCS and
// GOTRACEBACK, an empty standard input, and the same working directory.
// These are copied to the paths they have on the host:
//
//   - the module's go.mod
//   - testdata, in the module's root and in the working directory
//   - the folder named by HEED_VECTORS, which if relative counts from the module's root
//
// Files that it writes, such as profiles, are lost with the guest.
//
// # What comes back
//
// The program's standard output and error both arrive on standard output, and
// its exit status becomes avx512vm's; death by signal n gives 128+n. If the
// guest cannot start, crashes or hangs, the status is 125, with the reason on
// standard error.
//
// # Time
//
// The guest's clock counts instructions and, while the program computes, runs
// slower than the host's. So a test's own timeout does not fire early, and
// timings mean nothing. The go command, though, stops a test in real time, a
// little after its -timeout: raise that for long runs.
//
// # Flags
//
// Flags come before the program, as in -exec '/tmp/avx512vm -v'.
//
//	-kernel file     the guest's kernel (default: where install-avx512vm puts it)
//	-limit duration  real time after which the guest counts as hung (default 30m)
//	-v               show the guest's boot messages
package main
