package main

import (
	"cmp"
	"flag"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/klauspost/cpuid/v2"

	"github.com/heed/heed/bench/peak"
	"github.com/heed/heed/bench/workload"
	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/parallel"
)

var benchCommand = command{
	name:      "bench",
	arguments: "[WORKLOAD...]",
	summary:   "check and time the kernels, or time a model, on this machine",
	help: `Checks each workload against a float64 reference and times it, beside this machine's
measured peak and plain Go loops. Without names it runs them all:

  ` + workloadNames() + `

With -model it times a language model instead, on prompts of 512 tokens and 64 new ones.`,
	define: func(flags *flag.FlagSet) action {
		model := &modelFlags{set: flags}
		flags.IntVar(&model.threads, "threads", 1, "use up to `N` threads; 0 means all")
		flags.StringVar(&model.name, "model", "", "time this `MODEL`: a Hugging Face folder, a .gguf file, or hf:OWNER/NAME")
		flags.Func("quantize", quantizeUsage, model.setFormat)
		cache, texts := defineCacheFlag(flags), flags.Int("streams", 1, "give the model `N` texts at once")
		tsv := flags.Bool("tsv", false, "print only times, as tab-separated values; nothing is estimated, so it can take longer")
		curve := flags.Bool("scaling", false, "time on 1, 2, 4 and more threads, up to all or -threads, and print the gains")
		return func(std streams, names []string) (err error) {
			if *curve && !model.isSet("threads") {
				model.threads = 0
			}
			switch model.threads, err = usableThreads(std, model.threads); {
			case err != nil:
				return err
			case model.name == "" && slices.ContainsFunc([]string{"streams", "quantize", "cache"}, model.isSet):
				return usagef("-streams, -quantize and -cache need -model")
			case model.name == "" && *curve:
				return workloadCurves(std, names, model.threads)
			case model.name == "":
				return bench(std, names, model.threads, *tsv)
			case len(names) > 0:
				return usagef("-model does not go with the names of workloads")
			}
			return benchModel(std, model, *cache, *texts, *tsv, *curve)
		}
	},
}

func workloadNames() string {
	const perLine = 6
	var text strings.Builder
	for i, w := range workload.All() {
		if i > 0 && i%perLine == 0 {
			text.WriteString("\n  ")
		} else if i > 0 {
			text.WriteString(" ")
		}
		text.WriteString(w.Name)
	}
	return text.String()
}

func usableThreads(std streams, threads int) (int, error) {
	procs := parallel.Cores()
	if threads > procs {
		fmt.Fprintf(std.err, "heed bench: -threads is lowered from %d to the %d that GOMAXPROCS and the processors allow\n", threads, procs)
	}
	return min(cmp.Or(threads, procs), procs), checkThreads(threads)
}

func workloadsNamed(names []string) (workloads []workload.Workload, err error) {
	if len(names) == 0 {
		return workload.All(), nil
	}
	workloads = make([]workload.Workload, len(names))
	for i, name := range names {
		if workloads[i], err = workload.Named(name); err != nil {
			return nil, usageError{err}
		}
	}
	return workloads, nil
}

func bench(std streams, names []string, threads int, tsv bool) error {
	workloads, err := workloadsNamed(names)
	if err != nil {
		return err
	}
	if tsv {
		return printTSV(std.out, workloads, threads)
	}
	return printReport(std.out, workloads, threads)
}

func printTSV(out io.Writer, workloads []workload.Workload, threads int) error {
	fmt.Fprintln(out, "workload\tpeer\tthreads\tmedian_ms\tmin_ms")
	for _, w := range workloads {
		times, err := w.Time(threads)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(out, "%s\theed\t%d\t%.4f\t%.4f\n", w.Name, threads, times.Median()*1e3, times[0]*1e3); err != nil {
			return err
		}
	}
	return nil
}

const (
	reportRow = "%9s %15s %8s %12s %9s\n"
	legend    = `
time         the median of warm calls; a call of over 0.25 s is timed once
of peak      GFLOP/s against the peak above, or that of bytes; GB/s against the best bare read or copy
*            no bare loop was as fast, so the peak is this workload's own fastest call
vs plain Go  how many times faster than simple float32 loops on one thread
error        the worst in sampled rows against a float64 reference, over the row's largest value
~            timed on a sample, since the whole would be slow, and scaled up
`
)

// printReport names each workload before it starts, so that the table is also the progress.
func printReport(out io.Writer, workloads []workload.Workload, threads int) error {
	processor := cmp.Or(strings.TrimSpace(cpuid.CPU.BrandName), "unnamed")
	fmt.Fprintf(out, "processor  %s (%s/%s)\n", processor, runtime.GOOS, runtime.GOARCH)
	fmt.Fprintf(out, "ISA        %s\nthreads    %d of %d\n", isa.Active().Name, threads, parallel.Cores())
	gflops := peak.MulAdd(threads, 300*time.Millisecond)
	fmt.Fprintf(out, "peak       %.1f GFLOP/s, measured with this ISA and these threads\n\n", gflops)

	fmt.Fprintf(out, "      %-15s"+reportRow, "workload", "time", "rate", "of peak", "vs plain Go", "error")
	for i, w := range workloads {
		fmt.Fprintf(out, "%2d/%-2d %-15s", i+1, len(workloads), w.Name)
		r, err := w.Measure(threads, gflops)
		if err != nil {
			fmt.Fprintln(out, "   FAILED")
			return err
		}
		rate, unit := w.Rate(r.Heed.Seconds)
		fmt.Fprintf(out, reportRow,
			mark(r.Heed.Sampled)+duration(r.Heed.Seconds),
			fmt.Sprintf("%.1f %-7s", rate, unit),
			share(rate, r),
			mark(r.Plain.Sampled || r.Heed.Sampled)+fmt.Sprintf("%.1fx", r.Plain.Seconds/r.Heed.Seconds),
			fmt.Sprintf("%.0e ok", r.Error))
	}
	_, err := fmt.Fprint(out, legend)
	return err
}

func share(rate float64, r workload.Result) string {
	text := fmt.Sprintf("%.0f%%", 100*rate/r.Peak)
	if r.OwnPeak {
		return "*" + text
	}
	return text
}

func mark(sampled bool) string {
	if sampled {
		return "~"
	}
	return ""
}

// duration gives three digits and a unit.
func duration(seconds float64) string {
	switch {
	case seconds < 0.9995e-3:
		return fmt.Sprintf("%.3g µs", seconds*1e6)
	case seconds < 0.9995:
		return fmt.Sprintf("%.3g ms", seconds*1e3)
	}
	return fmt.Sprintf("%.3g s ", seconds)
}
