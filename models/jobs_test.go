package models_test

import (
	"embed"
	"encoding/json"
	"fmt"
	"io/fs"
	"log"
	"os"
	"strings"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models"
	"github.com/heed/heed/models/chat"
	"github.com/heed/heed/models/grammar"
	"github.com/heed/heed/tensor"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// This finds the passage of a folder's documents that is nearest to a question.
func Example_search() {
	model := must(models.Load("hf:sentence-transformers/all-MiniLM-L6-v2", models.LoadOptions{}))
	folder := os.DirFS("../docs")
	var files, passages []string
	for _, file := range must(fs.Glob(folder, "*.md")) {
		text := string(must(fs.ReadFile(folder, file)))
		for _, span := range must(model.Windows(text, models.WindowOptions{Literal: true})) {
			files, passages = append(files, file), append(passages, text[span.Start:span.End])
		}
	}
	opts := models.EmbedOptions{Options: models.Options{Literal: true}}
	vectors := must(model.Embed(models.Texts(passages...), opts))
	query := must(model.Embed(models.Texts("How do I transcribe a recording?"), opts))

	cosines := tensor.RowMajor(make([]float32, vectors.Rows), 1, vectors.Rows) // this recipe normalises
	if err := kernels.MatMul(cosines, query, vectors, kernels.MatMulOptions{TransposeB: true}); err != nil {
		log.Fatal(err)
	}
	best := must(kernels.Argmax(cosines.Data, kernels.Options{}))
	fmt.Printf("%s: %s\n", files[best], passages[best])
}

// A grammar holds the reply to the JSON of a struct.
func Example_fillAStruct() {
	type person struct {
		Name string `json:"name"`
		Born int    `json:"born"`
	}
	model := must(models.Load("hf:HuggingFaceTB/SmolLM2-135M-Instruct", models.LoadOptions{Quantize: kernels.Q8_0}))
	request := chat.Message{Role: "user", Content: "Give the name and the year of birth, as JSON: Ada Lovelace was born in London in 1815."}
	prompt := must(must(chat.New(must(model.Tokenizer()))).Prompt([]chat.Message{request}, chat.Options{}))

	var reply strings.Builder
	writing := models.Writing{Constraint: must(grammar.For[person]()), MaxNew: 100}
	for token, err := range model.Generate(models.IDs(prompt), models.GenerateOptions{Writing: writing}) {
		reply.WriteString(must(token, err).Text)
	}
	var found person
	if err := json.Unmarshal([]byte(reply.String()), &found); err != nil {
		log.Fatal(err) // it ran out of tokens
	}
	fmt.Println(found)
}

//go:embed testdata/families/bert-embed
var compiledIn embed.FS

// The model is a part of the program, which then needs no file and no network.
func Example_compiledIn() {
	model := must(models.LoadFS(compiledIn, "testdata/families/bert-embed", models.LoadOptions{}))
	vectors := must(model.Embed(models.Texts("The cat sat."), models.EmbedOptions{}))
	fmt.Println(vectors.Rows, "vector of", vectors.Cols)
	// Output: 1 vector of 8
}
