// Serving measures the server, the scheduler and grammars.
//
//	go run ./bench/serving -model MODEL [FLAGS] clients|prefix|speculation|mask|soak...
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models"
	"github.com/heed/heed/models/serve"
)

var (
	name     = flag.String("model", "", "the `MODEL`; mask reads only its tokenizer")
	quantize = flag.Bool("q8_0", false, "quantise its weights")
	threads  = flag.Int("threads", 0, "use up to `N` threads")
	memory   = flag.Int("memory", 1024, "the cache's budget in `MIB`")
	clients  = flag.Int("clients", 0, "how many at once; by default 16, or 200 for soak")
	prompt   = flag.Int("prompt", 0, "`TOKENS` in a prompt; by default 512 for clients, and 2000 for prefix")
	rounds   = flag.Int("rounds", 3, "print the median of `N`")
	duration = flag.Duration("duration", 10*time.Minute, "of soak")
	address  = flag.String("url", "", "soak a server of your own at this `URL`, which has the same model; then only replies are checked")
)

func main() {
	flag.Parse()
	benchmarks := map[string]func() error{"clients": manyClients, "prefix": secondQuestion, "speculation": speculation, "mask": masks, "soak": soak}
	for _, benchmark := range flag.Args() {
		if benchmarks[benchmark] == nil || *rounds < 1 {
			log.Fatal("name clients, prefix, speculation, mask or soak, with 1 or more rounds")
		}
		if err := benchmarks[benchmark](); err != nil {
			log.Fatal(benchmark, ": ", err)
		}
	}
}

func load() (*models.Model, error) {
	var opts models.LoadOptions
	if *quantize {
		opts.Quantize = kernels.Q8_0
	}
	return models.Load(*name, opts)
}

// withServer serves a model on the loopback address while use runs.
func withServer(model *models.Model, use func(url string) error) error {
	opts := models.SchedulerOptions{Threads: *threads, Cache: models.CacheOptions{MaxBytes: *memory << 20}}
	handler, err := serve.New([]serve.Model{{Name: "model", Model: model, SchedulerOptions: opts}}, serve.Options{MaxRequests: 1024})
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	served := make(chan error)
	go func() { served <- handler.Serve(ctx, listener) }()
	err = use("http://" + listener.Addr().String())
	client.CloseIdleConnections()
	stop()
	return errors.Join(err, <-served)
}

var client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 1024}}

func post(ctx context.Context, url, body string) (*http.Response, error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, url+"/v1/completions", strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	return client.Do(r)
}

func complete(ctx context.Context, url, body string) (status int, reply gjson.Result, err error) {
	response, err := post(ctx, url, body)
	if err != nil {
		return 0, reply, err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("status %d: %s", response.StatusCode, text)
	}
	return response.StatusCode, gjson.ParseBytes(text), err
}
