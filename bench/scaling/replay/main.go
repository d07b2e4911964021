// Replay prints how many times as fast as one core 16 and 64 ideal ones would run a model.
//
//	replay generate|embed|train MODEL
//
// generate models a prompt of 512 tokens and a sampled token after it, embed a thousand sentences of
// Newton's Opticks, which comes with Go, and train a classifier's step on 16 texts of 128 tokens.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/heed/heed/bench/decoding"
	"github.com/heed/heed/bench/scaling"
	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models"
	"github.com/heed/heed/models/train"
)

func main() {
	log.SetFlags(0)
	jobs := map[string]func(name string){"generate": generate, "embed": embed, "train": step}
	if len(os.Args) != 3 || jobs[os.Args[1]] == nil {
		log.Fatal("usage: replay generate|embed|train MODEL")
	}
	handOver = scaling.HandOver()
	fmt.Printf("Handing a loop to a second core takes %v here.\nwork\tcores\tloops\tserial\ttime\tgain\n", handOver)
	jobs[os.Args[1]](os.Args[2])
}

var handOver time.Duration

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// report models the work from the quietest of some rounds.
func report(name string, rounds int, work func()) {
	work()
	var alone time.Duration
	for _, cores := range []int{1, 16, 64} {
		traces := make([]scaling.Trace, rounds)
		for i := range traces {
			traces[i] = scaling.Record(cores, work)
		}
		trace := scaling.Quietest(traces...)
		took := trace.Replay(handOver)
		if cores == 1 {
			alone = took
		}
		fmt.Printf("%s\t%d\t%d\t%v\t%v\t%.1f\n", name, cores, len(trace.Loops), trace.Serial, took, float64(alone)/float64(took))
	}
}

func someIDs(n int) []int {
	ids := make([]int, n)
	for i := range ids {
		ids[i] = 1000 + i*31%9000
	}
	return ids
}

func generate(name string) {
	cache := must(must(models.Load(name, models.LoadOptions{})).NewCache(models.CacheOptions{}))
	var stream *models.Stream
	next := func() { must(cache.Step([]*models.Stream{stream}, models.Options{})) }
	report("prompt", 3, func() {
		if stream != nil {
			stream.Close()
		}
		var writing models.Writing
		writing.Temperature, writing.TopP = 0.8, 0.95
		stream = must(cache.NewStream(models.IDs(someIDs(decoding.PromptTokens)), writing, models.Options{}))
		next()
	})
	report("token", 15, next)
}

func embed(name string) {
	root := strings.TrimSpace(string(must(exec.Command("go", "env", "GOROOT").Output())))
	text := must(os.ReadFile(filepath.Join(root, "src/testdata/Isaac.Newton-Opticks.txt")))
	sentences := slices.DeleteFunc(regexp.MustCompile(`[.;?]\s`).Split(string(text), -1), func(s string) bool {
		return len(strings.Fields(s)) < 4 || len(strings.Fields(s)) > 40
	})[:1000]
	model := must(models.Load(name, models.LoadOptions{}))
	report("sentences", 3, func() { must(model.Embed(models.Texts(sentences...), models.EmbedOptions{})) })
}

func step(name string) {
	model := must(train.Load(name, train.LoadOptions{Labels: []string{"no", "yes"}}))
	examples := slices.Repeat([]train.Example{{IDs: someIDs(128)}}, 16)
	report("step", 3, func() {
		_, err := model.Backward(examples, train.PassOptions{})
		_, failed := model.Update(1e-5, 1, kernels.AdamWOptions{WeightDecay: 0.01})
		must(0, errors.Join(err, failed))
	})
}
