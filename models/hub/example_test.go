package hub_test

import (
	"context"
	"fmt"
	"log"

	"github.com/heed/heed/models/hub"
	"github.com/heed/heed/models/tokenizer"
)

func ExampleOpen() {
	files, err := hub.Open(context.Background(), "sentence-transformers/all-MiniLM-L6-v2", hub.Options{})
	if err != nil {
		log.Fatal(err)
	}
	tok, err := tokenizer.LoadFS(files)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(tok.Encode("A text."))
}
