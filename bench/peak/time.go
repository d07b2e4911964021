package peak

import (
	"slices"
	"time"
)

// Times holds the seconds that calls took, in rising order.
type Times []float64

// Time repeats call until span has passed and it has been timed at least the given number of times.
// Calls too short for the clock to see, as on Windows, are timed together.
func Time(span time.Duration, atLeast int, call func()) Times {
	var times Times
	for begun := time.Now(); len(times) < atLeast || time.Since(begun) < span; {
		start, calls, elapsed := time.Now(), 0.0, time.Duration(0)
		for ; elapsed == 0; calls++ {
			call()
			elapsed = time.Since(start)
		}
		times = append(times, elapsed.Seconds()/calls)
	}
	slices.Sort(times)
	return times
}

// Median returns the middle time.
func (t Times) Median() float64 { return Median(t) }

// Median returns the middle value, or the mean of the middle two.
func Median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
