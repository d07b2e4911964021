// Embedded has a model compiled into it, so it needs no file and no network. It prints a vector for each argument.
// First fill the folder "model", as the README in it says.
//
//	go run ./examples/embedded "The cat sat."
package main

import (
	"embed"
	"fmt"
	"log"
	"os"

	"github.com/heed/heed/models"
)

//go:embed model
var files embed.FS

func main() {
	model, err := models.LoadFS(files, "model", models.LoadOptions{})
	if err != nil {
		log.Fatalf("%v\nFill the folder \"model\" as its README says, and build again.", err)
	}
	vectors, err := model.Embed(models.Texts(os.Args[1:]...), models.EmbedOptions{})
	if err != nil {
		log.Fatal(err)
	}
	for i := range vectors.Rows {
		fmt.Println(vectors.Row(i))
	}
}
