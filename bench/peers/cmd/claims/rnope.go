package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/rnope"
	"github.com/heed/heed/models/train"
)

// A haystack is a beginning, then words and digits at random, and a question. Its needle is the marker and the digit after it.
const (
	beginning, marker, asking = 1, 2, 3
	firstDigit, digits        = 4, 10
	needleVocabulary          = 48

	trainedLength, longest = 64, 16384
)

var (
	question = []int{asking, marker}

	smallDecoder = settings{
		"vocab_size": needleVocabulary, "hidden_size": 48, "intermediate_size": 64, "num_hidden_layers": 4, "num_attention_heads": 3,
		"max_position_embeddings": longest, "rope_theta": 10000, "logit_scale": 1, "initializer_range": 0.08,
	}
	decoders = []variant{
		{"All RoPE", settings{"model_type": "cohere"}},
		{"QK-Norm", settings{"model_type": "cohere", "use_qk_norm": true}},
		{"All NoPE", settings{"model_type": "cohere2", "sliding_window_pattern": 1}},
		{"Alternating", settings{"model_type": "cohere2", "sliding_window_pattern": 2, "sliding_window": longest}},
		{"3:1 with windows", settings{"model_type": "cohere2", "sliding_window_pattern": 4, "sliding_window": trainedLength / 4}},
	}
)

// haystack returns one whose only label is the answer, and where its needle is.
func haystack(random *rand.Rand, length int) (e train.Example, at int) {
	e.IDs, e.Labels = []int{beginning}, slices.Repeat([]int{train.Ignored}, length)
	for len(e.IDs) < length-len(question) {
		e.IDs = append(e.IDs, firstDigit+random.IntN(needleVocabulary-firstDigit))
	}
	at, answer := 1+random.IntN(len(e.IDs)-2), firstDigit+random.IntN(digits)
	e.IDs[at], e.IDs[at+1], e.Labels[length-1] = marker, answer, answer
	e.IDs = append(e.IDs, question...)
	return e, at
}

func needle(l *lab) []*table {
	found := &table{title: "Needles found (%)", across: "tokens"}
	mass := &table{title: fmt.Sprintf("Attention at %d tokens (%%)", 4*trainedLength), across: "span", decimals: 1}
	for seed := range l.seeds {
		for _, v := range decoders {
			dir, random := l.folder(smallDecoder, v.config), seeded(seed)
			m := must(train.Load(dir, train.LoadOptions{Seed: uint64(seed)}))
			l.fit(v.name, m, l.scaled(1000), 2e-3, func(int) (batch []train.Example) {
				for range 16 {
					const shortest = 6
					e, _ := haystack(random, shortest+random.IntN(trainedLength-shortest+1))
					batch = append(batch, e)
				}
				return batch
			})
			check(m.Save(dir))
			state := must(rnope.NewState[float32](must(rnope.Load(dir))))
			for length := trainedLength / 2; length <= 16*trainedLength; length *= 2 {
				found.add(v.name, strconv.Itoa(length), search(state, length, l.scaled(200)))
			}
			addMass(mass, v, state, 4*trainedLength, l.scaled(200))
		}
	}
	return []*table{found, mass, windowSpeed(l)}
}

// search returns the percentage of haystacks for which the answer is the likeliest token.
func search(state *rnope.State, length, trials int) float64 {
	found, random := 0, seeded(testSeed)
	for range trials {
		e, _ := haystack(random, length)
		state.Reset()
		check(state.Feed(e.IDs, rnope.Options{}))
		if logits := must(state.Next(rnope.Options{})); logits[e.Labels[length-1]] == slices.Max(logits) {
			found++
		}
	}
	return 100 * float64(found) / float64(trials)
}

// addMass adds a row for each type of layer, with where the question's attention goes.
func addMass(t *table, v variant, state *rnope.State, length, trials int) {
	var sums [2][4]float64
	asked, random := length-len(question), seeded(testSeed)
	for range trials {
		e, at := haystack(random, length)
		state.Reset()
		check(state.Feed(e.IDs[:asked], rnope.Options{}))
		spans := []kernels.Span{{End: 1}, {Start: at, End: at + 2}, {Start: 1, End: asked}, {Start: asked, End: length}}
		mass := must(state.AttentionMass(question, spans, rnope.Options{}))
		for kind, shares := range [][]float64{mass.Windowed, mass.Full} {
			for span, share := range shares {
				sums[kind][span] += 100 * share / float64(trials)
			}
		}
	}
	kinds := []string{"RoPE", "NoPE"}
	if v.config["model_type"] == "cohere" {
		kinds[1] = "RoPE"
	}
	for kind, sum := range sums {
		sum[2] -= sum[1] // the context is without the needle
		for span, name := range []string{"Beginning", "Needle", "Context", "Question"} {
			if sum != [4]float64{} {
				t.add(v.name+": "+kinds[kind]+" layers", name, sum[span])
			}
		}
	}
}

// windowSpeed has the paper's ratio of window to length, 4k to 64k, at 4,096 tokens.
func windowSpeed(l *lab) *table {
	wider := settings{"hidden_size": 128, "intermediate_size": 384, "num_attention_heads": 2}
	windowed := must(train.Load(l.folder(smallDecoder, wider, decoders[4].config, settings{"sliding_window": 256}), train.LoadOptions{}))
	full := must(train.Load(l.folder(smallDecoder, wider, decoders[0].config), train.LoadOptions{}))
	return l.race([2]string{decoders[4].name, "All full"}, [2]*train.Model{windowed, full}, []int{1024, 2048, 4096, 8192}, func(tokens int) train.Example {
		e, _ := haystack(seeded(testSeed), max(tokens, 8))
		e.Labels = e.IDs
		return e
	})
}
