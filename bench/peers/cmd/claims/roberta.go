package main

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/heed/heed/models/roberta"
	"github.com/heed/heed/models/train"
)

const (
	wordVocabulary, maskedLength = 512, 24
	unknownWord                  = 4 // after the special ids
)

var (
	recipe       = roberta.Recipe{VocabSize: wordVocabulary, StartID: 0, SeparatorID: 2, MaskID: 3, SpecialIDs: []int{1}}
	smallRoBERTa = settings{
		"model_type": "roberta", "vocab_size": wordVocabulary, "hidden_size": 64, "intermediate_size": 128, "num_hidden_layers": 2,
		"num_attention_heads": 4, "max_position_embeddings": maskedLength + 2, "initializer_range": 0.08,
	}
)

// wordIDs gives the commonest words and marks an id each, and all others the same.
func wordIDs(text string) (ids []int, known map[string]int) {
	words, counts, known := regexp.MustCompile(`[\pL']+|[.,;:?]`).FindAllString(strings.ToLower(text), -1), map[string]int{}, map[string]int{}
	for _, word := range words {
		counts[word]++
	}
	ranked := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], strings.Compare(a, b)) })
	for rank, word := range ranked[:min(len(ranked), wordVocabulary-unknownWord-1)] {
		known[word] = unknownWord + 1 + rank
	}
	for _, word := range words {
		ids = append(ids, cmp.Or(known[word], unknownWord))
	}
	return ids, known
}

func masked(sequence []int, source rand.Source) train.Example {
	ids, targets, err := recipe.Mask(sequence, source)
	check(err)
	e := train.Example{IDs: ids, Labels: slices.Repeat([]int{train.Ignored}, len(ids))}
	for _, target := range targets {
		e.Labels[target.Position] = target.ID
	}
	return e
}

// masks compares one mask for each sequence, BERT's of which each comes four times, and a new one each time.
func masks(l *lab) []*table {
	const batch, stages = 32, 5
	text, _ := wordIDs(l.text())
	all := must(recipe.Pack([][][]int{{text}}, roberta.PackOptions{MaxTokens: maskedLength, SplitLong: true}))
	all = all[:min(len(all), max(l.scaled(len(all)), 2*batch))]
	random := seeded(testSeed)
	random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
	var heldOut []train.Example
	for _, sequence := range slices.Repeat(all[:len(all)/10], 4) {
		heldOut = append(heldOut, masked(sequence, random))
	}
	kept, epochs := all[len(all)/10:], stages*l.scaled(8)
	perEpoch, t := len(kept)/batch, &table{title: "Held-out loss", across: "epochs", decimals: 3}
	for seed := range l.seeds {
		for i, name := range []string{"One mask", "Each mask 4 times", "Dynamic"} {
			m, random := must(train.Load(l.folder(smallRoBERTa), train.LoadOptions{Seed: uint64(seed)})), seeded(seed)
			score := func(epoch int) {
				t.add(name, strconv.Itoa(epoch), must(m.Evaluate(heldOut, train.PassOptions{AtOnce: batch})).Loss)
			}
			var order []int
			l.fit(name, m, epochs*perEpoch, 3e-3, func(done int) (examples []train.Example) {
				epoch, different := done/perEpoch, []int{1, epochs / 4, epochs}[i]
				if done%perEpoch == 0 {
					if order = random.Perm(len(kept)); epoch > 0 && epoch%(epochs/stages) == 0 {
						score(epoch)
					}
				}
				for _, index := range order[done%perEpoch*batch:][:batch] {
					examples = append(examples, masked(kept[index], rand.NewPCG(uint64(seed*epochs+epoch%different), uint64(index))))
				}
				return examples
			})
			score(epochs)
		}
	}
	return []*table{t}
}
