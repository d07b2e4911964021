package serve_test

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/heed/heed/internal/testing/modelkit"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models"
	"github.com/heed/heed/models/serve"
)

func handlerOf(t *testing.T, model *models.Model) *serve.Handler {
	h, err := serve.New([]serve.Model{{Name: "talker", Model: model}}, serve.Options{})
	testkit.Must(t, err)
	return h
}

func TestTranscriptsAsTextAndSubtitles(t *testing.T) {
	model := load(t, modelkit.WithWords(t, "../testdata/families/whisper", "<%d>", 40))
	wav, err := os.ReadFile("../testdata/speech/en.wav")
	testkit.Must(t, err)
	var texts, cues []string
	for s, err := range model.Transcribe(strings.NewReader(string(wav)), models.TranscribeOptions{}) {
		testkit.Must(t, err)
		texts = append(texts, s.Text)
		cues = append(cues, fmt.Sprintf("%d\n00:00:%06.3f --> 00:00:%06.3f\n%s\n\n", len(texts), s.Start.Seconds(), s.End.Seconds(), s.Text))
	}
	text, subtitles := strings.Join(texts, " "), strings.Join(cues, "")
	if len(cues) < 2 || !strings.Contains(text, "<") {
		t.Fatalf("the model hears only %q", texts)
	}
	h := handlerOf(t, model)
	for format, want := range map[string]string{
		"text": text + "\n", "srt": strings.ReplaceAll(subtitles, ".", ","),
		"vtt": "WEBVTT\n\n" + strings.NewReplacer("-->", "-->", "<", "&lt;", ">", "&gt;").Replace(subtitles),
	} {
		if _, got := upload(t, h, "file", string(wav), "response_format", format); got != want {
			t.Errorf("as %s it is %q, want %q", format, got, want)
		}
	}
	if _, got := upload(t, h, "file", string(wav)); gjson.Get(got, "text").Str != text {
		t.Errorf("by default it is %s, want the text %q", got, text)
	}
}

func TestCompletionsListTheOddsOfEachToken(t *testing.T) {
	model := talker(t, "{}")
	got := answer(t, handlerOf(t, model), "/v1/completions", `{"prompt": [5, 6], "max_tokens": 12, "logprobs": 2}`).Get("choices.0")
	odds, text, i := got.Get("logprobs"), "", 0
	for token, err := range model.Generate(models.IDs([]int{5, 6}), models.GenerateOptions{Writing: models.Writing{MaxNew: 12, LogProbs: true}}) {
		testkit.Must(t, err)
		field := func(name string) gjson.Result { return odds.Get(fmt.Sprint(name, ".", i)) }
		top, logProb := field("top_logprobs").Map(), field("token_logprobs").Num
		if math.Abs(logProb-float64(token.LogProbs.LogProb)) > 1e-6 || len(top) != 2 || top[field("tokens").Str].Num != logProb ||
			int(field("text_offset").Int()) != utf8.RuneCountInString(text) {
			t.Errorf("token %d has the odds %v after %q, but the reply is %s", i, token.LogProbs, text, got)
		}
		text, i = text+token.Text, i+1
	}
	if got.Get("text").Str != text || odds.Get("tokens.#").Int() != 12 {
		t.Errorf("the reply is %s, want 12 tokens that spell %q", got, text)
	}
}

func TestAStreamedCallHasAnIndex(t *testing.T) {
	_, stream := ask(handlerOf(t, talker(t, "{}")), chatPath, chatBody(`"stream": true, "tool_choice": "required", "parallel_tool_calls": false,
		"tools": [{"type": "function", "function": {"name": "f", "parameters": null}}]`))
	chunks := gjson.Get(strings.NewReplacer("data: [DONE]", "", "data: ", "").Replace(stream), "..#.choices.0")
	calls := chunks.Get("#.delta.tool_calls|@flatten").Array()
	if len(calls) != 1 || calls[0].Get("index").Raw != "0" || calls[0].Get("function.name").Str != "f" || chunks.Get("@reverse.0.finish_reason").Str != "tool_calls" {
		t.Errorf("the stream is %s", stream)
	}
}

func TestReasoningEffortReachesTheTemplate(t *testing.T) {
	for _, c := range []struct{ effort, variable, want string }{{"low", "reasoning_effort", "low"}, {"none", "enable_thinking", "False"}} {
		dir := modelkit.WithWords(t, "../testdata/families/llama", "w%d", 30)
		template := "{{ raise_exception('it is ' ~ " + c.variable + ") }}"
		testkit.Must(t, os.WriteFile(filepath.Join(dir, "chat_template.jinja"), []byte(template), 0o600))
		if _, got := ask(handlerOf(t, load(t, dir)), chatPath, chatBody(`"reasoning_effort": "`+c.effort+`"`)); !strings.Contains(got, "it is "+c.want) {
			t.Errorf("the effort %s gives %s, want %s as %s", c.effort, got, c.variable, c.want)
		}
	}
}
