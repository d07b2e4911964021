package main

import (
	"fmt"
	"io"
)

const curveHeader = "work\tthreads\tms\tgain\n"

// workloadCurves by default takes the workloads that a model's time consists of.
func workloadCurves(std streams, names []string, most int) error {
	if len(names) == 0 {
		names = []string{"q4k-1", "q4k-512", "linear-512", "enc-512", "decode-4k"}
	}
	workloads, err := workloadsNamed(names)
	if err != nil {
		return err
	}
	fmt.Fprint(std.out, curveHeader)
	for _, w := range workloads {
		err := printCurve(std.out, []string{w.Name}, most, func(threads int) ([]float64, error) {
			times, err := w.Time(threads)
			if err != nil {
				return nil, err
			}
			return []float64{times.Median()}, nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// printCurve doubles the threads up to the most. measure returns the seconds that each kind of work takes.
func printCurve(out io.Writer, names []string, most int, measure func(threads int) ([]float64, error)) error {
	var alone []float64
	for threads := 1; ; threads = min(2*threads, most) {
		seconds, err := measure(threads)
		if threads == 1 {
			alone = seconds
		}
		for i := 0; i < len(names) && err == nil; i++ {
			_, err = fmt.Fprintf(out, "%s\t%d\t%.4f\t%.2f\n", names[i], threads, 1e3*seconds[i], alone[i]/seconds[i])
		}
		if err != nil || threads == most {
			return err
		}
	}
}
