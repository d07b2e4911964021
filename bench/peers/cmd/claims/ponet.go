package main

import (
	"math/rand/v2"
	"slices"
	"strconv"

	"github.com/heed/heed/models/train"
)

const (
	passageLength = 512
	cls, sep      = 101, 102 // PoNet's, which the words come after
	firstWord     = sep + 1
)

var (
	quarters     = []string{"first", "second", "third", "fourth"}
	smallEncoder = settings{
		"vocab_size": firstWord + wordVocabulary, "hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2, "num_attention_heads": 2,
		"initializer_range": 0.1,
	}
	encoders = []variant{{"PoNet", settings{"model_type": "ponet"}}, {"Attention", settings{"model_type": "bert"}}}
)

// sentences returns the words of a text with [SEP] for each full stop, so that PoNet's segments are sentences.
func sentences(text string) []int {
	ids, known := wordIDs(text)
	for i, id := range ids {
		if ids[i] += firstWord; id == known["."] {
			ids[i] = sep
		}
	}
	return ids
}

// passage returns a part of a block, from a place at random.
func passage(random *rand.Rand, block []int, length, class int) train.Example {
	return train.Example{IDs: append([]int{cls}, block[random.IntN(len(block)-length):][:length-1]...), Class: class}
}

// pooling has each model tell which quarter of the text a passage is from. Every fifth block is held out.
func pooling(l *lab) []*table {
	const blockLength, stages = 3 * passageLength / 2, 5
	text, random := sentences(l.text()), seeded(testSeed)
	blocks := slices.Collect(slices.Chunk(text[:len(text)/blockLength*blockLength], blockLength))
	draw := func(random *rand.Rand, count int, heldOut bool) (examples []train.Example) {
		for len(examples) < count {
			if i := random.IntN(len(blocks)); (i%5 == 2) == heldOut {
				examples = append(examples, passage(random, blocks[i], passageLength, i*len(quarters)/len(blocks)))
			}
		}
		return examples
	}
	load := func(v variant, positions, seed int) *train.Model {
		dir := l.folder(smallEncoder, v.config, settings{"max_position_embeddings": positions})
		return must(train.Load(dir, train.LoadOptions{Labels: quarters, Seed: uint64(seed)}))
	}
	heldOut, perStage := draw(random, l.scaled(400), true), l.scaled(60)
	t := &table{title: "Held-out accuracy (%)", across: "steps"}
	for seed := range l.seeds {
		for _, v := range encoders {
			m, random := load(v, passageLength, seed), seeded(seed)
			score := func(done int) {
				t.add(v.name, strconv.Itoa(done), 100*must(m.Evaluate(heldOut, train.PassOptions{AtOnce: 8})).Accuracy)
			}
			l.fit(v.name, m, stages*perStage, 1e-3, func(done int) []train.Example {
				if done > 0 && done%perStage == 0 {
					score(done)
				}
				return draw(random, 8, false)
			})
			score(stages * perStage)
		}
	}
	lengths := []int{512, 1024, 2048, 4096, 8192}
	models := [2]*train.Model{load(encoders[0], slices.Max(lengths), 0), load(encoders[1], slices.Max(lengths), 0)}
	return []*table{t, l.race([2]string{encoders[0].name, encoders[1].name}, models, lengths, func(tokens int) train.Example {
		return passage(random, text, tokens, 0)
	})}
}
