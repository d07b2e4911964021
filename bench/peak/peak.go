// Package peak measures the most that this machine does on the active instruction set.
// Each figure is the best of the rounds that fit in the given time, on all the threads together.
package peak

import (
	"time"
	"unsafe"

	"github.com/heed/heed/internal/driver/slots"
	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/micro"
	"github.com/heed/heed/internal/parallel"
)

// MulAdd returns the float32 GFLOP/s of multiply-adds that wait for nothing.
func MulAdd(threads int, span time.Duration) float64 {
	const calls, rounds = 128, 1024
	table, sinks, factor := isa.Active(), make([]float32, threads), float32(0.5)
	flops := float64(threads) * calls * rounds * micro.PeakRound * 2 * float64(table.Lanes)
	return flops / fastest(threads, span, func(thread int) {
		for range calls {
			table.PeakMulAdd(micro.PeakArgs{Out: &sinks[thread], X: &factor, Count: rounds})
		}
	})
}

// MultiplyBytes is like [MulAdd], for the bytes of quantised weights. It takes the cheapest kind,
// of 4 bits, and leaves out their unpacking and their scales.
func MultiplyBytes(threads int, span time.Duration) float64 {
	const calls, rounds = 128, 512
	table, sinks, factors := isa.Active(), make([]float32, threads), new([micro.PeakByteRows * micro.BlockQuads]float32)
	flops := float64(threads) * calls * rounds * micro.PeakByteRows * micro.BlockSize * 2 * float64(table.Lanes)
	return flops / fastest(threads, span, func(thread int) {
		for range calls {
			table.PeakMultiplyBytes(micro.PeakArgs{Out: &sinks[thread], X: &factors[0], Count: rounds})
		}
	})
}

// Read returns the GB/s at which a working set of the given size can be read again and again.
func Read(bytes, threads int, span time.Duration) float64 {
	return newWorkingSet(bytes, threads).best(span, read, readInOrder)
}

// Copy is like [Read], for copying one half of the set to the other. Bytes count both read and written.
func Copy(bytes, threads int, span time.Duration) float64 {
	return newWorkingSet(bytes, threads).best(span, copyByVectors, copyByRuntime, copyPastCaches)
}

// piece is how many values of one stream a microkernel call takes.
const piece = 1 << 13

func read(data []float32) {
	length := len(data) / micro.PeakStreams
	for start := 0; start < length; start += piece {
		isa.Active().PeakRead(micro.PeakArgs{Out: &data[0], X: &data[start], Stride: length, Count: min(piece, length-start)})
	}
}

// readInOrder wins where one long stream suits the prefetchers better than several.
func readInOrder(data []float32) {
	const page = 1024
	for start := 0; start < len(data); start += micro.PeakStreams * page {
		length := min(page, (len(data)-start)/micro.PeakStreams)
		isa.Active().PeakRead(micro.PeakArgs{Out: &data[0], X: &data[start], Stride: length, Count: length})
	}
}

// copyPastCaches prefetches what it will read, and writes whole lines without reading them first.
func copyPastCaches(data []float32) {
	const row = 1024
	half, table := len(data)/2, isa.Active()
	for start := 0; start < half; start += row {
		table.PoolStream(micro.PoolArgs{
			Out: &data[half+start], A: &data[start], Next: &data[min(start+2*row, half)], Count: 1, Rows: 1, Cols: min(row, half-start),
		})
	}
	table.PoolFence(micro.PoolArgs{})
}

func copyByVectors(data []float32) {
	half := len(data) / 2
	for start := 0; start < half; start += piece {
		isa.Active().Widen[micro.Float32](micro.CopyArgs{
			Out: unsafe.Pointer(&data[half+start]), X: unsafe.Pointer(&data[start]), Rows: 1, Cols: min(piece, half-start),
		})
	}
}

// copyByRuntime wins where string instructions or stores that bypass the cache do.
func copyByRuntime(data []float32) { copy(data[len(data)/2:], data) }

// A workingSet is memory in equal shares, one for each thread.
type workingSet [][]float32

func newWorkingSet(bytes, threads int) workingSet {
	const unit = 32 * micro.PeakStreams
	set := make(workingSet, threads)
	for i := range set {
		set[i] = slots.New[float32](1, 1, max(bytes/4/threads/unit, 1), unit).Data // on a cache line, as the workloads are
		for j := range set[i] {
			set[i][j] = 1 // pages that were never written all share one
		}
	}
	return set
}

// best shares the time among some ways to pass over the set, and returns the bandwidth of the fastest.
func (set workingSet) best(span time.Duration, passes ...func(data []float32)) (most float64) {
	for _, pass := range passes {
		most = max(most, set.bandwidth(span/time.Duration(len(passes)), pass))
	}
	return most
}

func (set workingSet) bandwidth(span time.Duration, pass func(data []float32)) float64 {
	const leastPerRound = 8 << 20 // bytes for each thread, beside which starting it costs nothing
	share := 4 * len(set[0])
	passes := parallel.Pieces(leastPerRound, share)
	return float64(passes) * float64(share) * float64(len(set)) / fastest(len(set), span, func(thread int) {
		for range passes {
			pass(set[thread])
		}
	})
}

var onEachThread = parallel.NewLoop(func(work *func(thread int), thread int, _ *parallel.Scratch) { (*work)(thread) })

// fastest returns the least nanoseconds that a round of work took.
func fastest(threads int, span time.Duration, work func(thread int)) float64 {
	times := Time(span, 2, func() { onEachThread.Run(&work, threads, threads) })
	return times[0] * 1e9
}
