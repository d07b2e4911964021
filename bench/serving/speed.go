package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/heed/heed/bench/decoding"
	"github.com/heed/heed/bench/peak"
	"github.com/heed/heed/models"
	"github.com/heed/heed/models/chat"
)

// randomIDs have no repeats to guess from, and no prefix in common.
func randomIDs(seed, count int) []int {
	random, ids := rand.New(rand.NewPCG(uint64(seed), 0)), make([]int, count)
	for i := range ids {
		ids[i] = 100 + random.IntN(400)
	}
	return ids
}

// together sends a request for each prompt at once, and returns the seconds and the new tokens.
func together(url string, prompts [][]int, maxNew int) (seconds float64, tokens int64, err error) {
	var wait sync.WaitGroup
	var mutex sync.Mutex
	began := time.Now()
	for i, ids := range prompts {
		wait.Go(func() {
			body, _ := json.Marshal(map[string]any{"prompt": ids, "max_tokens": maxNew, "temperature": 0, "seed": i, "frequency_penalty": 2,
				"logit_bias": map[int]int{0: -100, 1: -100, 2: -100}}) // the end tokens of small models
			_, reply, failure := complete(context.Background(), url, string(body))
			mutex.Lock()
			defer mutex.Unlock()
			tokens, err = tokens+reply.Get("usage.completion_tokens").Int(), cmp.Or(err, failure)
		})
	}
	wait.Wait()
	return time.Since(began).Seconds(), tokens, err
}

// manyClients times new tokens after prompts that have been read, as heed bench -streams does.
func manyClients() error {
	model, err := load()
	if err != nil {
		return err
	}
	return withServer(model, func(url string) error {
		var prompts [][]int
		for i := range cmp.Or(*clients, 16) {
			prompts = append(prompts, randomIDs(i, cmp.Or(*prompt, decoding.PromptTokens)))
		}
		reading, _, err := together(url, prompts, 1)
		var rates []float64
		for range *rounds {
			seconds, tokens, failure := together(url, prompts, decoding.NewTokens)
			rates, err = append(rates, float64(tokens)/seconds), cmp.Or(err, failure)
		}
		fmt.Printf("clients\t%d\tprompt_tok_s\t%.1f\tgenerate_tok_s\t%.1f\n", len(prompts), float64(len(prompts)*len(prompts[0]))/reading, peak.Median(rates))
		return err
	})
}

func secondQuestion() error {
	const question = 16 // tokens
	model, err := load()
	if err != nil {
		return err
	}
	return withServer(model, func(url string) error {
		var times [2][]float64
		for round := range *rounds {
			for i := range times {
				seconds, _, err := together(url, [][]int{append(randomIDs(round, cmp.Or(*prompt, 2000)), randomIDs(-1-i, question)...)}, 1)
				if times[i] = append(times[i], seconds); err != nil {
					return err
				}
			}
		}
		first, second := peak.Median(times[0]), peak.Median(times[1])
		fmt.Printf("prefix\tfirst_s\t%.4f\tsecond_s\t%.4f\tratio\t%.4f\n", first, second, second/first)
		return nil
	})
}

const passage = `The harbour opens at six, when the first boats come back from the banks. Buyers wait along the quay with their carts, and the ` +
	`auction begins as soon as the crates are weighed. By nine the hall is empty again, and two men wash the floor with sea water. In winter ` +
	`the boats often stay in for a week, and the crews mend their nets in the loft above the ice house. Nobody has counted the gulls, but the ` +
	`harbour master beleeves that there are more of them every year, and he has asked the council for a roof over the bins.`

func speculation() error {
	model, err := load()
	if err != nil {
		return err
	}
	for _, task := range [][2]string{
		{"editing", "Repeat this text word for word, and correct its spelling:\n\n" + passage},
		{"prose", "Write a long story about a lighthouse keeper."},
	} {
		var rates [2][]float64
		var replies [2][]int
		for round := range 2 * *rounds {
			rate, reply, err := timeReply(model, task[1], round%2 == 0)
			if rates[round%2], replies[round%2] = append(rates[round%2], rate), reply; err != nil {
				return err
			}
		}
		if !slices.Equal(replies[0], replies[1]) {
			return errors.New("speculation changed the reply")
		}
		plain, guessing := peak.Median(rates[0]), peak.Median(rates[1])
		fmt.Printf("speculation\t%s\ttokens\t%d\tplain_tok_s\t%.1f\tguessing_tok_s\t%.1f\tratio\t%.3f\n", task[0], len(replies[0]), plain, guessing, guessing/plain)
	}
	return nil
}

// timeReply returns the tokens a second after the first.
func timeReply(model *models.Model, message string, plain bool) (rate float64, reply []int, err error) {
	words, err := model.Tokenizer()
	if err != nil {
		return 0, nil, err
	}
	input := models.Text(message)
	if template, err := chat.New(words); err == nil {
		ids, err := template.Prompt([]chat.Message{{Role: "user", Content: message}}, chat.Options{})
		if input = models.IDs(ids); err != nil {
			return 0, nil, err
		}
	}
	scheduler, err := model.NewScheduler(models.SchedulerOptions{NoRepeats: plain, Threads: *threads})
	if err != nil {
		return 0, nil, err
	}
	var first time.Time
	for token, err := range scheduler.Generate(input, models.Writing{MaxNew: 128}, models.Options{}) {
		if first, reply = cmp.Or(first, time.Now()), append(reply, token.ID); err != nil {
			return 0, nil, err
		}
	}
	return float64(len(reply)-1) / time.Since(first).Seconds(), reply, nil
}
