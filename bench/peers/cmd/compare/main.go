// Compare sets heed's times beside the fastest native peer's, as a Markdown table and a chart.
//
//	go run ./cmd/compare -chart ratios.svg peers.tsv heed.tsv
//
// The files have the columns workload, peer, threads, median_ms and min_ms, separated by tabs. Of
// repeated rows the best median counts. Rows of the peer "heed", as "heed bench -tsv" prints them,
// are heed's own. Where there are none, compare measures heed itself. Workloads that heed lacks are
// left out, with a note, but for whole models, which are named as MODEL/TASK.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime"
	"time"

	"github.com/heed/heed/bench/peers/internal/chart"
	"github.com/heed/heed/bench/workload"
)

func main() {
	image := flag.String("chart", "", "draw the ratios to `FILE`, which ends in .svg or .png")
	page := flag.String("page", "", "also put the table in the Markdown `FILE`, in place of the one that starts alike")
	flag.Usage = func() {
		fmt.Fprintln(flag.CommandLine.Output(), "usage: compare [-chart FILE] [-page FILE] TSV...")
		flag.PrintDefaults()
	}
	flag.Parse()
	if err := run(os.Stdout, os.Stderr, flag.Args(), *image, *page); err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}

func run(out, progress io.Writer, files []string, image, page string) error {
	if len(files) == 0 {
		return errors.New("name at least one TSV file of the peers' times")
	}
	if err := chart.CheckName(image); err != nil {
		return err
	}
	times := results{}
	for _, file := range files {
		if err := times.readFile(file); err != nil {
			return err
		}
	}
	for _, name := range times.unknown() {
		fmt.Fprintf(progress, "%q is left out: heed has no such workload\n", name)
	}
	workloads, threads := times.compared()
	if len(workloads) == 0 {
		return errors.New("the files have no row of a peer other than heed, on a workload that heed has")
	}
	for _, w := range workloads {
		for _, n := range threads {
			if r := times[setting{w.Name, n}]; r.peer != "" && r.heed == 0 {
				fmt.Fprintf(progress, "measuring heed on %s with %s\n", w.Name, threadCount(n))
				ms, err := measure(w, n)
				if err != nil {
					return err
				}
				times.add(setting{w.Name, n}, ourName, ms)
			}
		}
	}
	if page != "" {
		if err := replaceTable(page, table(times)); err != nil {
			return err
		}
	}
	if image != "" {
		if err := drawChart(image, times); err != nil {
			return err
		}
	}
	_, err := io.WriteString(out, table(times))
	return err
}

// measure returns heed's median in milliseconds, timed as the native peers are.
func measure(w workload.Workload, threads int) (float64, error) {
	if procs := runtime.GOMAXPROCS(0); threads > procs {
		return 0, fmt.Errorf("cannot measure heed with %d threads, as GOMAXPROCS is %d: add its rows from a larger machine", threads, procs)
	}
	trial, err := w.Start(threads)
	if err != nil {
		return 0, err
	}
	return 1e3 * trial.Time(400*time.Millisecond, 3).Median(), nil
}

func threadCount(n int) string {
	if n == 1 {
		return "1 thread"
	}
	return fmt.Sprint(n, " threads")
}
