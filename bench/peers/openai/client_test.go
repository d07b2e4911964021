package openai_test

import (
	"errors"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/heed/heed/internal/testing/modelkit"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models"
	"github.com/heed/heed/models/serve"
	"github.com/heed/heed/models/tokenizer"
)

func newClient(t *testing.T) openai.Client {
	const source = "../../../testdata/tokenizers/llama3"
	words, err := tokenizer.Load(source)
	testkit.Must(t, err)
	dir := modelkit.Llama(modelkit.DecoderShape{Layers: 1, Heads: 2, KVHeads: 2, HeadSize: 8, Words: words.Size(), Positions: 256}).Write(t)
	testkit.Must(t, os.CopyFS(dir, os.DirFS(source)))
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "chat_template.jinja"), []byte("{{ messages[-1].content }}{# <tool_call> #}"), 0o600))
	var list []serve.Model
	for name, dir := range map[string]string{"talker": dir, "encoder": "../../../models/testdata/families/recipe"} {
		model, err := models.Load(dir, models.LoadOptions{})
		testkit.Must(t, err)
		list = append(list, serve.Model{Name: name, Model: model})
	}
	handler, err := serve.New(list, serve.Options{APIKey: "key"})
	testkit.Must(t, err)
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	return openai.NewClient(option.WithBaseURL(server.URL+"/v1"), option.WithAPIKey("key"), option.WithHTTPClient(server.Client()))
}

func TestChat(t *testing.T) {
	client := newClient(t)
	request := openai.ChatCompletionNewParams{Model: "talker", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage("the cat")}, MaxCompletionTokens: openai.Int(100)}
	both := func() openai.ChatCompletionChoice {
		whole, err := client.Chat.Completions.New(t.Context(), request)
		testkit.Must(t, err)
		var joined openai.ChatCompletionAccumulator
		stream := client.Chat.Completions.NewStreaming(t.Context(), request)
		for stream.Next() {
			joined.AddChunk(stream.Current())
		}
		testkit.Must(t, stream.Err())
		a, b := whole.Choices[0], joined.Choices[0]
		if a.Message.Content != b.Message.Content || a.FinishReason != b.FinishReason || len(a.Message.ToolCalls) != len(b.Message.ToolCalls) || whole.Usage.CompletionTokens == 0 {
			t.Fatalf("the reply is %+v, and the stream %+v", a, b)
		}
		return b
	}
	if both().Message.Content == "" {
		t.Error("the reply is empty")
	}
	parameters := openai.FunctionParameters{"properties": map[string]any{"a": map[string]any{"const": 7}}, "required": []string{"a"}}
	request.Tools = []openai.ChatCompletionToolUnionParam{openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{Name: "f", Parameters: parameters})}
	request.ToolChoice.OfAuto, request.ParallelToolCalls = openai.String("required"), openai.Bool(false)
	if calls := both().Message.ToolCalls; len(calls) != 1 || strings.Join(strings.Fields(calls[0].Function.Arguments), "") != `{"a":7}` {
		t.Errorf("the calls are %+v", calls)
	}
	request.Temperature = openai.Float(9)
	_, err := client.Chat.Completions.New(t.Context(), request)
	if refusal, ok := errors.AsType[*openai.Error](err); !ok || refusal.StatusCode != 400 || refusal.Param != "temperature" {
		t.Errorf("a bad setting gave %v", err)
	}
}

func TestOtherEndpoints(t *testing.T) {
	client := newClient(t)
	list, err := client.Models.List(t.Context())
	testkit.Must(t, err)
	text, err := client.Completions.New(t.Context(), openai.CompletionNewParams{Model: "talker", Prompt: openai.CompletionNewParamsPromptUnion{OfString: openai.String("a")}, Logprobs: openai.Int(1)})
	testkit.Must(t, err)
	vectors, err := client.Embeddings.New(t.Context(), openai.EmbeddingNewParams{Model: "encoder", Input: openai.EmbeddingNewParamsInputUnion{OfArrayOfStrings: []string{"a", "cat"}}})
	testkit.Must(t, err)
	if len(list.Data) != 2 || len(text.Choices[0].Logprobs.Tokens) != 16 || len(vectors.Data) != 2 || len(vectors.Data[1].Embedding) == 0 {
		t.Errorf("the answers are %s, %s and %s", list.RawJSON(), text.RawJSON(), vectors.RawJSON())
	}
}
