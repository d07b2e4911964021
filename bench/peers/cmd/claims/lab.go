package main

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/train"
)

// A lab has what the experiments share.
type lab struct {
	seeds         int
	effort        float64
	textFile, dir string
	progress      io.Writer
}

// scaled returns a count as the effort has it.
func (l *lab) scaled(count int) int { return int(math.Ceil(float64(count) * l.effort)) }

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0)) }

// testSeed is no training run's.
const testSeed = -1

// text returns real text, with single spaces between its words.
func (l *lab) text() string {
	if l.textFile == "" {
		root := strings.TrimSpace(string(must(exec.Command("go", "env", "GOROOT").Output())))
		l.textFile = filepath.Join(root, "src", "testdata", "Isaac.Newton-Opticks.txt")
	}
	text := strings.Join(strings.Fields(string(must(os.ReadFile(l.textFile)))), " ")
	if least := 100_000; len(text) < least {
		check(fmt.Errorf("%s has %d bytes of text, but needs %d", l.textFile, len(text), least))
	}
	return text
}

type settings = map[string]any

// A variant is one side of a comparison.
type variant struct {
	name   string
	config settings
}

// folder returns a new one whose config.json has all the settings.
func (l *lab) folder(configs ...settings) string {
	dir, all := must(os.MkdirTemp(l.dir, "model")), settings{}
	for _, config := range configs {
		maps.Copy(all, config)
	}
	check(os.WriteFile(filepath.Join(dir, "config.json"), must(json.Marshal(all)), 0o600))
	return dir
}

func step(m *train.Model, batch []train.Example, rate float64) (loss float64) {
	loss = must(m.Backward(batch, train.PassOptions{NoDropout: true}))
	must(m.Update(rate, 1, kernels.AdamWOptions{WeightDecay: 0.01}))
	return loss
}

// fit trains without dropout. The rate rises for a tenth of the steps, and then falls to zero.
func (l *lab) fit(name string, m *train.Model, steps int, rate float64, batch func(done int) []train.Example) {
	var recent float64
	began, tenth := cpuTime(), max(steps/10, 1)
	fmt.Fprintf(l.progress, "%s: loss", name)
	for done := range steps {
		share := min(float64(done+1)/float64(tenth), float64(steps-done)/float64(max(steps-tenth, 1)))
		if recent += step(m, batch(done), rate*share); (done+1)%tenth == 0 {
			fmt.Fprintf(l.progress, " %.2f", recent/float64(tenth))
			recent = 0
		}
	}
	fmt.Fprintf(l.progress, " in %.0f s\n", (cpuTime() - began).Seconds())
}

// race returns the best processor time of two models' steps on one example of each length. They take turns.
func (l *lab) race(names [2]string, models [2]*train.Model, lengths []int, example func(tokens int) train.Example) *table {
	t := &table{title: "A step's time (ms)", across: "tokens"}
	for _, length := range lengths {
		batch, times := []train.Example{example(min(l.scaled(length), length))}, [2][]float64{}
		for range 4 { // the first takes the buffers
			for side, m := range models {
				began := cpuTime()
				step(m, batch, 0)
				times[side] = append(times[side], 1e3*(cpuTime()-began).Seconds())
			}
		}
		column := strconv.Itoa(len(batch[0].IDs))
		t.add(names[0], column, slices.Min(times[0]))
		t.add(names[1], column, slices.Min(times[1]))
		t.add("Gain", column, slices.Min(times[1])/slices.Min(times[0]))
	}
	t.decimals = 1
	return t
}
