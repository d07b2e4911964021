// Step is heed's side of ../training.py. For each line of JSON that it reads, it takes a step of training
// and writes one.
//
//	step [-profile FILE] [-objective NAME] [-lora RANK] MODEL [LABEL...]
package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"flag"
	"io"
	"log"
	"os"
	"runtime/debug"
	"runtime/pprof"
	"time"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/train"
)

func main() {
	profile := flag.String("profile", os.DevNull, "write a CPU profile of the steps to `FILE`")
	var opts train.LoadOptions
	flag.StringVar(&opts.ObjectiveName, "objective", "", "train by this `NAME`")
	flag.IntVar(&opts.LoRA.Rank, "lora", 0, "train an adapter of this `RANK`")
	if flag.Parse(); flag.NArg() == 0 {
		log.Fatal("usage: step [FLAGS] MODEL [LABEL...]")
	}
	debug.SetGCPercent(10) // as heed train does
	opts.Labels = append(opts.Labels, flag.Args()[1:]...)
	if err := serve(flag.Arg(0), opts, *profile); err != nil {
		log.Fatal(err)
	}
}

func serve(name string, opts train.LoadOptions, profile string) error {
	model, err := train.Load(name, opts)
	if err != nil {
		return err
	}
	if profile != os.DevNull {
		file, err := os.Create(profile)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	in, out := json.NewDecoder(os.Stdin), json.NewEncoder(os.Stdout)
	for seed := uint64(0); ; seed++ {
		var request struct {
			Examples []train.Example
			Rate     float64
			Threads  int
		}
		if err := in.Decode(&request); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		began := time.Now()
		loss, err := model.Backward(request.Examples, train.PassOptions{Seed: seed, Threads: request.Threads})
		_, failed := model.Update(request.Rate, 1, kernels.AdamWOptions{WeightDecay: 0.01, Threads: request.Threads})
		if err := cmp.Or(err, failed, out.Encode(map[string]any{"Loss": loss, "Seconds": time.Since(began).Seconds()})); err != nil {
			return err
		}
	}
}
