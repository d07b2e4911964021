// Command hosts times a published ONNX model through GoMLX, onnx-gomlx and go-huggingface, and prints its median
// milliseconds and, from Linux, its peak KiB. GOMLX_BACKEND and GOMAXPROCS choose the backend and the threads. bench/models/hosts.py runs it.
//
// It is a module of its own, since those hosts need Go 1.27. Its tests hold heed to the stock backend's results through them.
package main

import (
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"regexp"
	"slices"
	"time"

	"github.com/gomlx/compute"
)

func main() {
	dynamic := flag.Bool("dynamic", false, "compile once for all shapes")
	batch, length := flag.Int("batch", 8, "texts in a call"), flag.Int("length", 128, "tokens in a text")
	calls := flag.Int("calls", 15, "calls to time, after one to warm up")
	flag.Parse()
	p, ok := models[flag.Arg(0)]
	if !ok || *calls < 1 {
		log.Fatalf("give at least one call, and one of the models %v", slices.Sorted(maps.Keys(models)))
	}
	median, err := timeCalls(p, *dynamic, p.inputs(*batch, *length), *calls)
	if err != nil {
		log.Fatal(err)
	}
	status, err := os.ReadFile("/proc/self/status")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%f %s\n", median.Seconds()*1000, regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1])
}

func timeCalls(p published, dynamic bool, inputs []any, calls int) (time.Duration, error) {
	backend, err := compute.New()
	if err != nil {
		return 0, err
	}
	exec, err := p.load(backend, dynamic)
	if err != nil {
		return 0, err
	}
	times := make([]time.Duration, 1+calls)
	for i := range times {
		start := time.Now()
		out, err := exec.Call1(inputs...)
		if err != nil {
			return 0, err
		}
		times[i] = time.Since(start)
		if err := out.FinalizeAll(); err != nil {
			return 0, err
		}
	}
	slices.Sort(times[1:])
	return times[1+calls/2], nil
}
