// Extract fills a Go struct from a text. A grammar lets the model write only JSON that fits the struct.
//
//	go run ./examples/extract "Ada Lovelace was born in London in 1815."
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strings"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models"
	"github.com/heed/heed/models/chat"
	"github.com/heed/heed/models/grammar"
)

type person struct {
	Name string `json:"name"`
	Born int    `json:"born"`
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: extract TEXT")
	}
	model := must(models.Load("hf:HuggingFaceTB/SmolLM2-135M-Instruct", models.LoadOptions{Quantize: kernels.Q8_0}))
	template := must(chat.New(must(model.Tokenizer())))

	// The model does not see the grammar, so the prompt says what is wanted.
	request := chat.Message{Role: "user", Content: "Give the name and the year of birth, as JSON: " + os.Args[1]}
	prompt := must(template.Prompt([]chat.Message{request}, chat.Options{}))
	writing := models.Writing{Constraint: must(grammar.For[person]()), MaxNew: 100}
	var reply strings.Builder
	for token, err := range model.Generate(models.IDs(prompt), models.GenerateOptions{Writing: writing}) {
		reply.WriteString(must(token, err).Text)
	}

	var found person
	if err := json.Unmarshal([]byte(reply.String()), &found); err != nil {
		log.Fatal(err) // as when MaxNew cuts the reply short
	}
	fmt.Printf("%+v\n", found)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
