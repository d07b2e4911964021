package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

var badRequests = []string{`{`, `{"prompt": "a", "temperature": 9}`, `{"prompt": [99999999]}`, `{"prompt": "a", "regex": "("}`, `{"prompt": "a", "unknown": 1}`}

// A trial is a request, and the choices that it gets alone.
type trial struct{ settings, choices string }

type tally struct{ equal, disconnected, refused, wrong atomic.Int64 }

func soak() error {
	model, err := load()
	if err != nil {
		return err
	}
	words, trials := strings.Fields(passage), make([]trial, 24)
	for i := range trials {
		own := &trials[i]
		own.settings = fmt.Sprintf(`"prompt": %q, "max_tokens": %d, "temperature": %d, "seed": %d, "logprobs": 1`, strings.Join(words[i%3:10+2*i], " "), 8+i, i%2, i)
		if i%4 == 3 {
			own.settings += `, "response_format": {"type": "json_object"}`
		}
		err := withServer(model, func(url string) error {
			_, reply, err := complete(context.Background(), url, "{"+own.settings+"}")
			own.choices = reply.Get("choices").Raw
			return err
		})
		if err != nil {
			return err
		}
	}
	if *address != "" {
		return crowd(*address, trials)
	}
	return withServer(model, func(url string) error { return crowd(url, trials) })
}

// crowd runs the clients for the duration, and prints the live heap and the counts ten times.
func crowd(url string, trials []trial) error {
	ctx, stop := context.WithTimeout(context.Background(), *duration)
	defer stop()
	var t tally
	var wait sync.WaitGroup
	for i := range cmp.Or(*clients, 200) {
		wait.Go(func() {
			for random := rand.New(rand.NewPCG(uint64(i), 0)); ctx.Err() == nil; {
				if err := t.visit(ctx, url, trials[random.IntN(len(trials))], random); err != nil && ctx.Err() == nil && t.wrong.Add(1) <= 5 {
					fmt.Println(err)
				}
			}
		})
	}
	for tenth := range 10 {
		time.Sleep(*duration / 10)
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		fmt.Printf("soak\t%d%%\theap_mib\t%.1f\tgoroutines\t%d\tequal\t%d\tdisconnected\t%d\trefused\t%d\twrong\t%d\n", 10*(tenth+1),
			float64(stats.HeapAlloc)/(1<<20), runtime.NumGoroutine(), t.equal.Load(), t.disconnected.Load(), t.refused.Load(), t.wrong.Load())
	}
	if wait.Wait(); t.wrong.Load() > 0 || t.equal.Load() == 0 {
		return fmt.Errorf("%d answers were wrong, and %d replies right", t.wrong.Load(), t.equal.Load())
	}
	return nil
}

func (t *tally) visit(ctx context.Context, url string, own trial, random *rand.Rand) error {
	switch random.IntN(10) {
	case 0:
		if status, reply, err := complete(ctx, url, badRequests[random.IntN(len(badRequests))]); status != http.StatusBadRequest || !reply.Get("error.message").Exists() {
			return fmt.Errorf("a bad request got status %d: %w", status, err)
		}
		t.refused.Add(1)
	case 1:
		response, err := post(ctx, url, `{"stream": true, `+own.settings+"}")
		if err != nil {
			return err
		}
		t.disconnected.Add(1)
		return response.Body.Close()
	default:
		_, reply, err := complete(ctx, url, "{"+own.settings+"}")
		if got := reply.Get("choices").Raw; err != nil || got != own.choices {
			return cmp.Or(err, fmt.Errorf("%s got %s, but alone %s", own.settings, got, own.choices))
		}
		t.equal.Add(1)
	}
	return nil
}
