// Search prints the passage of a folder's .md and .txt files that is nearest in meaning to a question.
//
//	go run ./examples/search docs "How do I transcribe a recording?"
package main

import (
	"fmt"
	"io/fs"
	"log"
	"os"
	"slices"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models"
)

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: search FOLDER QUESTION")
	}
	folder, question := os.DirFS(os.Args[1]), os.Args[2]
	model := must(models.Load("hf:sentence-transformers/all-MiniLM-L6-v2", models.LoadOptions{}))

	var files, passages []string
	for _, file := range slices.Concat(must(fs.Glob(folder, "*.md")), must(fs.Glob(folder, "*.txt"))) {
		text := string(must(fs.ReadFile(folder, file)))
		spans, err := model.Windows(text, models.WindowOptions{Literal: true})
		if err != nil {
			log.Fatalf("%s: %v", file, err)
		}
		for _, span := range spans {
			files, passages = append(files, file), append(passages, text[span.Start:span.End])
		}
	}
	if len(passages) == 0 {
		log.Fatalf("%s has no .md or .txt file with text", os.Args[1])
	}

	opts := models.EmbedOptions{Options: models.Options{Literal: true}}
	vectors := must(model.Embed(models.Texts(passages...), opts))
	query := must(model.Embed(models.Texts(question), opts)).Row(0)
	cosines := make([]float32, len(passages))
	for i := range cosines {
		cosines[i] = must(kernels.Dot(query, vectors.Row(i), kernels.Options{})) // this model's vectors have length 1
	}
	best := must(kernels.Argmax(cosines, kernels.Options{}))
	fmt.Printf("%s: %q\n", files[best], passages[best])
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
