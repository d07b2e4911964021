package chat_test

import (
	"fmt"
	"log"

	"github.com/heed/heed/models"
	"github.com/heed/heed/models/chat"
)

func ExampleTemplate_Prompt() {
	model, err := models.Load("hf:Qwen/Qwen3-0.6B", models.LoadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	tok, err := model.Tokenizer()
	if err != nil {
		log.Fatal(err)
	}
	template, err := chat.New(tok)
	if err != nil {
		log.Fatal(err)
	}
	weather := chat.Tool{Name: "weather", Description: "Tells the weather", Parameters: []byte(`{"type": "object", "properties": {"city": {"type": "string"}}}`)}
	ids, err := template.Prompt([]chat.Message{
		{Role: "user", Content: "Is it raining in Oslo?"},
		{Role: "assistant", ToolCalls: []chat.ToolCall{{ID: "call00001", Name: "weather", Arguments: []byte(`{"city": "Oslo"}`)}}},
		{Role: "tool", ToolCallID: "call00001", Name: "weather", Content: "light rain"},
	}, chat.Options{Tools: []chat.Tool{weather}})
	if err != nil {
		log.Fatal(err)
	}
	for token, err := range model.Generate(models.IDs(ids), models.GenerateOptions{}) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Print(token.Text)
	}
}
