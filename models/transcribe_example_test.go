package models_test

import (
	"fmt"
	"log"
	"os"

	"github.com/heed/heed/models"
)

func ExampleModel_Transcribe() {
	model, err := models.Load("hf:openai/whisper-base", models.LoadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	for segment, err := range model.Transcribe(os.Stdin, models.TranscribeOptions{}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(segment.Start, segment.End, segment.Text)
	}
}
