package main

import (
	"fmt"
	"math"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/heed/heed/models/train"
	"github.com/heed/heed/models/transformerxl"
)

const segmentLength = 32

var (
	smallXL = settings{
		"model_type": "transformer-xl", "n_token": 256, "d_model": 64, "n_head": 2, "d_head": 32, "d_inner": 128, "n_layer": 2,
		"tgt_len": segmentLength, "pre_lnorm": true, "init_std": 0.05,
	}
	memories = []variant{{"Trained with memory", settings{"mem_len": segmentLength}}, {"Trained without", settings{"mem_len": 0}}}
)

// memory trains on the bytes of the text, and scores its last twentieth with memories of several lengths.
func memory(l *lab) []*table {
	var text []int
	for _, b := range []byte(l.text()) {
		text = append(text, int(b))
	}
	cut := len(text) - len(text)/20
	data, heldOut := strings.Trim(fmt.Sprint(text[:cut]), "[]"), text[cut:]
	heldOut = heldOut[:min(len(heldOut), l.scaled(len(heldOut))+1)]
	t := &table{title: "Held-out perplexity of a byte", across: "memory", decimals: 2}
	for seed := range l.seeds {
		for _, v := range memories {
			dir, plan, began := l.folder(smallXL, v.config), train.DefaultPlan(l.scaled(2500)), cpuTime()
			plan.IDs, plan.Rate, plan.Seed = true, 4e-3, uint64(seed)
			must(train.Run(dir, strings.NewReader(data), filepath.Join(dir, "trained"), plan, train.RunOptions{}))
			fmt.Fprintf(l.progress, "%s: %.0f s\n", v.name, (cpuTime() - began).Seconds())
			model := must(transformerxl.Load(filepath.Join(dir, "trained")))
			for _, length := range []int{0, 8, 16, 32, 64, 128} {
				t.add(v.name, strconv.Itoa(length), perplexity(model, heldOut, length))
			}
		}
	}
	return []*table{t}
}

func perplexity(model *transformerxl.Model, text []int, memory int) float64 {
	var sum float64
	stream := must(model.NewStream(transformerxl.StreamConfig{MemoryLength: memory}))
	for first := 0; first+1 < len(text); first += segmentLength {
		if memory == 0 {
			stream.Reset()
		}
		states := must(stream.Segment(text[first:min(first+segmentLength, len(text)-1)], transformerxl.Options{}))
		next := must(model.LogProbs(states, transformerxl.Options{}))
		for row := range next.Rows {
			sum -= float64(next.Row(row)[text[first+row+1]])
		}
	}
	return math.Exp(sum / float64(len(text)-1))
}
