package models_test

import (
	"context"
	"fmt"
	"log"
	"runtime"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models"
	"github.com/heed/heed/softmax"
	"github.com/heed/heed/tensor"
)

func ExampleModel_Embed() {
	model, err := models.Load("hf:sentence-transformers/all-MiniLM-L6-v2", models.LoadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	vectors, err := model.Embed(models.Texts("A cat sleeps.", "A kitten naps."), models.EmbedOptions{})
	if err != nil {
		log.Fatal(err)
	}
	cosine, _ := kernels.Dot(vectors.Row(0), vectors.Row(1), kernels.Options{}) // this recipe normalises
	fmt.Println(cosine)
}

func ExampleModel_Generate() {
	model, err := models.Load("hf:openai-community/gpt2", models.LoadOptions{Quantize: kernels.Q8_0})
	if err != nil {
		log.Fatal(err)
	}
	writing := models.Writing{Sampling: softmax.Sampling{Temperature: 0.8, TopP: 0.9}, Seed: 1, MaxNew: 50, Stop: []string{"\n"}}
	for token, err := range model.Generate(models.Text("Once upon a time"), models.GenerateOptions{Writing: writing}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Print(token.Text)
	}
}

// Texts advance together, and each leaves when it ends.
func ExampleCache_Step() {
	model, err := models.Load("testdata/families/mistral", models.LoadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	cache, err := model.NewCache(models.CacheOptions{MaxBytes: 1 << 30})
	if err != nil {
		log.Fatal(err)
	}
	var streams []*models.Stream
	for i, prompt := range [][]int{{1, 20, 30}, {1, 8}} {
		stream, err := cache.NewStream(models.IDs(prompt), models.Writing{MaxNew: 3 - i}, models.Options{})
		if err != nil {
			log.Fatal(err)
		}
		streams = append(streams, stream)
	}
	for len(streams) > 0 {
		tokens, err := cache.Step(streams, models.Options{})
		if err != nil {
			log.Fatal(err)
		}
		var going []*models.Stream
		for i, stream := range streams {
			if tokens[i].Ending == models.NotEnded {
				going = append(going, stream)
			} else {
				fmt.Println(stream.IDs())
				stream.Close()
			}
		}
		streams = going
	}
	// Output:
	// [1 8 33 33]
	// [1 20 30 4 4 4]
}

// A server bounds its calls, and gives each one thread.
func ExampleModel_Embed_server() {
	model, err := models.Load("hf:sentence-transformers/all-MiniLM-L6-v2", models.LoadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	slots := make(chan struct{}, runtime.GOMAXPROCS(0))
	embed := func(ctx context.Context, texts []string) (tensor.Matrix[float32], error) {
		select {
		case slots <- struct{}{}:
			defer func() { <-slots }()
		case <-ctx.Done():
			return tensor.Matrix[float32]{}, ctx.Err()
		}
		opts := models.Options{Truncate: true, Literal: true, Context: ctx, Threads: 1}
		return model.Embed(models.Texts(texts...), models.EmbedOptions{Options: opts})
	}
	fmt.Println(embed(context.Background(), []string{"A request."}))
}

// Any number of goroutines may call one scheduler.
func ExampleScheduler() {
	model, err := models.Load("hf:HuggingFaceTB/SmolLM2-135M-Instruct", models.LoadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	scheduler, err := model.NewScheduler(models.SchedulerOptions{Cache: models.CacheOptions{MaxBytes: 1 << 30}})
	if err != nil {
		log.Fatal(err)
	}
	for token, err := range scheduler.Generate(models.Text("Once upon a time"), models.Writing{MaxNew: 50}, models.Options{}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Print(token.Text)
	}
}
