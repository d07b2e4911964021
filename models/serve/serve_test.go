package serve_test

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"io"
	"mime/multipart"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/heed/heed/internal/testing/modelkit"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models"
	"github.com/heed/heed/models/serve"
	"github.com/heed/heed/models/tokenizer"
)

func load(t *testing.T, dir string) *models.Model {
	model, err := models.Load(dir, models.LoadOptions{})
	testkit.Must(t, err)
	return model
}

func talker(t *testing.T, generation string) *models.Model {
	const source = "../../testdata/tokenizers/llama3"
	words, err := tokenizer.Load(source)
	testkit.Must(t, err)
	dir := modelkit.Llama(modelkit.DecoderShape{Layers: 1, Heads: 2, KVHeads: 2, HeadSize: 8, Words: words.Size(), Positions: 512}).Write(t)
	testkit.Must(t, os.CopyFS(dir, os.DirFS(source)))
	const template = "{% for m in messages %}{{ m.content }}.{% endfor %}{# <|tool_call|> #}"
	for _, name := range []string{"tokenizer.json", "tokenizer_config.json"} { // calls begin with a special token
		text, err := os.ReadFile(filepath.Join(dir, name))
		testkit.Must(t, err)
		testkit.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(strings.ReplaceAll(string(text), "<|eot_id|>", "<|tool_call|>")), 0o600))
	}
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "chat_template.jinja"), []byte(template), 0o600))
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "generation_config.json"), []byte(generation), 0o600))
	model := load(t, dir)
	words, err = model.Tokenizer()
	testkit.Must(t, err)
	if id, ok := words.ID("<|tool_call|>"); !ok || !words.IsSpecial(id) {
		t.Fatal("the marker of calls is not a special token")
	}
	return model
}

func newHandler(t *testing.T, opts serve.Options) *serve.Handler {
	ranker := modelkit.Read(t, "../testdata/families/bert-classify")
	ranker.Config["id2label"], ranker.Config["label2id"] = map[string]string{"0": "relevant"}, nil
	for _, name := range []string{"classifier.weight", "classifier.bias"} {
		own := ranker.Tensors[name]
		own.Values, own.Shape[0] = own.Values[:len(own.Values)/own.Shape[0]], 1
		ranker.Tensors[name] = own
	}
	dir := ranker.Write(t)
	for _, name := range []string{"vocab.txt", "tokenizer_config.json"} {
		data, err := os.ReadFile("../testdata/families/bert-classify/" + name)
		testkit.Must(t, err)
		testkit.Must(t, os.WriteFile(filepath.Join(dir, name), data, 0o600))
	}
	h, err := serve.New([]serve.Model{{Name: "own/talker", Model: talker(t, "{}")}, {Name: "encoder", Model: load(t, dir)}}, opts)
	testkit.Must(t, err)
	return h
}

// ask posts a body, or without one gets the path. Headers are names, each followed by its value.
func ask(h http.Handler, path, body string, headers ...string) (int, string) {
	r := httptest.NewRequest(map[bool]string{true: "GET", false: "POST"}[body == ""], "http://localhost"+path, strings.NewReader(body))
	for pair := range slices.Chunk(headers, 2) {
		if r.Header.Set(pair[0], pair[1]); pair[0] == "Host" {
			r.Host = pair[1]
		}
	}
	w := httptest.NewRecorder()
	h.ServeHTTP(w, r)
	return w.Code, w.Body.String()
}

const chatPath = "/v1/chat/completions"

func chatBody(settings string) string {
	return `{"model": "talker", "messages": [{"role": "user", "content": "the cat sat on the mat"}], ` + settings + `}`
}

func answer(t *testing.T, h http.Handler, path, body string) gjson.Result {
	t.Helper()
	status, text := ask(h, path, body)
	if status != http.StatusOK {
		t.Errorf("%s got %d: %s", body, status, text)
	}
	return gjson.Parse(text)
}

func TestStreamsEqualWholeRepliesUnderLoad(t *testing.T) {
	h := newHandler(t, serve.Options{})
	var wait sync.WaitGroup
	for seed := range 8 {
		settings := fmt.Sprintf(`"max_tokens": 30, "temperature": 1, "seed": %d, "logprobs": true, "top_logprobs": 2`, seed)
		whole := answer(t, newHandler(t, serve.Options{}), chatPath, chatBody(settings))
		wait.Go(func() {
			_, stream := ask(h, chatPath, chatBody(settings+`, "stream": true, "stream_options": {"include_usage": true}`))
			events, done := strings.CutSuffix(stream, "\n\ndata: [DONE]\n\n")
			var text string
			var odds []string
			var last gjson.Result
			for event := range strings.SplitSeq(events, "\n\n") {
				last = gjson.Parse(strings.TrimPrefix(event, "data: "))
				text += last.Get("choices.0.delta.content").Str
				for _, entry := range last.Get("choices.0.logprobs.content").Array() {
					odds = append(odds, entry.Raw)
				}
			}
			if !done || text != whole.Get("choices.0.message.content").Str || "["+strings.Join(odds, ",")+"]" != whole.Get("choices.0.logprobs.content").Raw ||
				last.Get("usage.total_tokens").Int() != whole.Get("usage.total_tokens").Int() {
				t.Errorf("the stream %.600s is not the reply %.600s", stream, whole)
			}
		})
	}
	wait.Wait()
	again := answer(t, h, chatPath, chatBody(`"max_tokens": 2, "n": 2`))
	if usage := again.Get("usage"); usage.Get("prompt_tokens_details.cached_tokens").Int() != usage.Get("prompt_tokens").Int()-1 || usage.Get("completion_tokens").Int() != 4 {
		t.Errorf("a repeated prompt has the usage %s", usage)
	}
	if _, page := ask(h, "/metrics", ""); !strings.Contains(page, `heed_requests_total{path="/v1/chat/completions",status="200"} 9`) {
		t.Errorf("the metrics lack the requests: %s", page)
	}
}

func TestTheModelsOwnSampling(t *testing.T) {
	h, err := serve.New([]serve.Model{{Name: "talker", Model: talker(t, `{"do_sample": true, "temperature": 1.5}`)}}, serve.Options{})
	testkit.Must(t, err)
	text := func(settings string) string {
		return answer(t, h, "/v1/completions", `{"prompt": "the cat"`+settings+`}`).Get("choices.0.text").Str
	}
	if own := text(""); own != text(`, "temperature": 1.5, "top_k": 50, "user": "u", "echo": false, "stop": null`) || own == text(`, "temperature": 0`) {
		t.Error("a request without settings does not get the model's")
	}
}

func TestSchemasAndTools(t *testing.T) {
	h := newHandler(t, serve.Options{})
	const schema = `{"type": "object", "properties": {"z": {"enum": ["x"]}, "a": {"type": "integer", "minimum": 3, "maximum": 7}}, "required": ["a", "z"]}`
	fits := regexp.MustCompile(`^\{\s*"z": ?"x",\s*"a": ?[3-7]\s*\}$`).MatchString
	for seed := range 4 {
		settings := fmt.Sprintf(`"temperature": 1, "seed": %d, `, seed)
		got := answer(t, h, chatPath, chatBody(settings+`"response_format": {"type": "json_schema", "json_schema": {"name": "n", "strict": true, "schema": `+schema+`}}`))
		if !fits(got.Get("choices.0.message.content").Str) || got.Get("choices.0.finish_reason").Str != "stop" {
			t.Errorf("the reply does not fit: %s", got)
		}
		got = answer(t, h, chatPath, chatBody(settings+`"tool_choice": {"type": "function", "function": {"name": "g"}},
			"tools": [{"type": "function", "function": {"name": "f"}}, {"type": "function", "function": {"name": "g", "parameters": `+schema+`}}]`))
		if call := got.Get("choices.0.message.tool_calls.0.function"); call.Get("name").Str != "g" || !fits(call.Get("arguments").Str) || got.Get("choices.0.finish_reason").Str != "tool_calls" {
			t.Errorf("the call does not fit: %s", got)
		}
	}
	if got := answer(t, h, "/v1/completions", `{"prompt": [[5], [6, 7]], "regex": "yes|no"}`); !regexp.MustCompile(`^\[("(yes|no)",?){2}\]$`).MatchString(got.Get("choices.#.text").Raw) {
		t.Errorf("the replies do not match: %s", got)
	}
}

func TestEmbeddingsAndRanks(t *testing.T) {
	h := newHandler(t, serve.Options{})
	floats := answer(t, h, "/v1/embeddings", `{"input": ["a", "the cat"]}`).Get("data.1.embedding").Array()
	packed := answer(t, h, "/v1/embeddings", fmt.Sprintf(`{"input": "the cat", "encoding_format": "base64", "dimensions": %d}`, len(floats)))
	bytes, err := base64.StdEncoding.DecodeString(packed.Get("data.0.embedding").Str)
	testkit.Must(t, err)
	vector := make([]float32, len(floats))
	_, err = binary.Decode(bytes, binary.LittleEndian, vector)
	if err != nil || len(vector) == 0 || !slices.EqualFunc(vector, floats, func(a float32, b gjson.Result) bool { return a == float32(b.Num) }) {
		t.Errorf("base64 has %v (%v), and floats %v", vector, err, floats)
	}
	ranks := answer(t, h, "/v1/rerank", `{"query": "cat", "documents": ["a", {"text": "the cat"}, "the the"], "top_n": 2, "return_documents": true}`).Get("results").Array()
	if len(ranks) != 2 || ranks[0].Get("relevance_score").Num < ranks[1].Get("relevance_score").Num || ranks[0].Get("document.text").Str == "" {
		t.Errorf("the ranks are %v", ranks)
	}
}

// upload posts a form for a transcription. Fields are names, each followed by its value.
func upload(t *testing.T, h http.Handler, fields ...string) (int, string) {
	var body strings.Builder
	form := multipart.NewWriter(&body)
	for pair := range slices.Chunk(fields, 2) {
		testkit.Must(t, form.WriteField(pair[0], pair[1]))
	}
	testkit.Must(t, form.Close())
	return ask(h, "/v1/audio/transcriptions", body.String(), "Content-Type", form.FormDataContentType())
}

func TestTranscriptions(t *testing.T) {
	model := load(t, "../testdata/families/whisper")
	h, err := serve.New([]serve.Model{{Name: "whisper", Model: model}}, serve.Options{})
	testkit.Must(t, err)
	wav, err := os.ReadFile("../testdata/speech/en.wav")
	testkit.Must(t, err)
	var want [][]int
	for segment, err := range model.Transcribe(strings.NewReader(string(wav)), models.TranscribeOptions{}) {
		testkit.Must(t, err)
		want = append(want, segment.IDs)
	}
	_, text := upload(t, h, "file", string(wav), "response_format", "verbose_json", "temperature", "0")
	if got := gjson.Get(text, "segments.#.tokens").Raw; want == nil || strings.ReplaceAll(got, ",", " ") != fmt.Sprint(want) {
		t.Errorf("the segments are %s, want %v", text, want)
	}
	for _, fields := range [][]string{{"file", "no sound"}, {"file", string(wav), "prompt", "a"}, {"model", "whisper"}} {
		if status, text := upload(t, h, fields...); status != http.StatusBadRequest {
			t.Errorf("%.20q got %d: %s", fields, status, text)
		}
	}
}

func TestRefusals(t *testing.T) {
	open, keyed := newHandler(t, serve.Options{Hosts: []string{"models.example"}}), newHandler(t, serve.Options{APIKey: "k"})
	check := func(h http.Handler, status int, cause, path, body string, headers ...string) {
		t.Helper()
		if got, text := ask(h, path, body, headers...); got != status || !strings.Contains(gjson.Get(text, "error.message").Str, cause) {
			t.Errorf("%s %.200s %v got %d %.200s, want %d with %q", path, body, headers, got, text, status, cause)
		}
	}
	for settings, cause := range map[string]string{
		`"audio": {}`: "audio", `"store": true`: "store", `"temperature": 3`: "temperature", `"max_tokens": 0`: "max_tokens", `"n": "2"`: "n cannot",
		`"stop": [1]`: "stop", `"logit_bias": {"999999": 1}`: "999999", `"top_logprobs": 2`: "needs logprobs", `"tool_choice": "required"`: "tool_choice",
		`"reasoning_effort": "high"`: "reasoning_effort", `"messages": []`: "no messages", "\"user\": \"\xff\"": "UTF-8", `]`: "JSON",
		`"tools": [{"type": "web"}]`: "type function", `"tools": [{"type": "function", "function": {"name": "a b"}}]`: `"a b"`,
		`"response_format": {"type": "json_schema"}`: "json_schema.schema", `"response_format": {"type": "json_object"}, "regex": "a"`: "does not go with",
		`"response_format": {"type": "json_schema", "json_schema": {"schema": {"not": {}}}}`: `"not"`,
		`"messages": [{"role": "user", "content": "` + strings.Repeat("z ", 600) + `"}]`:     "512",
	} {
		check(open, 400, cause, chatPath, chatBody(settings))
	}
	check(open, 413, "4 MiB", chatPath, strings.Repeat(" ", 4<<20+1))
	check(open, 404, "no model", chatPath, `{"model": "../testdata/families/llama"}`)
	twins, err := serve.New([]serve.Model{{Name: "a/talker", Model: talker(t, "{}")}, {Name: "b/talker", Model: talker(t, "{}")}}, serve.Options{})
	testkit.Must(t, err)
	check(twins, 400, `both "a/talker" and "b/talker"`, chatPath, `{"model": "talker"}`)
	check(twins, 400, `both "a/talker" and "b/talker"`, chatPath, `{}`)
	check(twins, 400, "must be named", "/v1/rerank", `{"query": "a", "documents": ["b"]}`)
	check(open, 400, "generate", chatPath, `{"model": "encoder"}`)
	check(open, 400, "dimensions", "/v1/embeddings", `{"input": "a", "dimensions": 999}`)
	check(open, 400, "input", "/v1/embeddings", `{"input": [null]}`)
	check(open, 400, "encoding_format", "/v1/embeddings", `{"input": "a", "encoding_format": "hex"}`)
	check(open, 400, "query", "/v1/rerank", `{"documents": ["b"]}`)
	check(open, 400, "top_n", "/v1/rerank", `{"query": "a", "documents": ["b"], "top_n": 0}`)
	check(open, 400, "documents", "/v1/rerank", `{"query": "a", "documents": []}`)
	check(open, 400, "documents", "/v1/rerank", `{"query": "a", "documents": [1]}`)
	check(open, 405, "POST", chatPath, "")
	check(open, 404, "nothing", "/v2", "")
	check(open, 403, "web pages", chatPath, "{}", "Origin", "https://page.example")
	check(open, 403, "web pages", "/v1/models", "", "Sec-Fetch-Site", "cross-site")
	check(open, 403, "Host", "/v1/models", "", "Host", "page.example:8080")
	check(open, 200, "", "/v1/models/own/talker", "", "Host", "models.example:8080")
	check(keyed, 401, "key", "/metrics", "", "Authorization", "Bearer x")
	check(keyed, 200, "", "/v1/models", "", "Authorization", "Bearer k")
	check(keyed, 200, "", "/health", "")
}

// A request whose body is still coming holds the only place, and is answered although the server is told to stop.
func TestQueueAndShutdown(t *testing.T) {
	h := newHandler(t, serve.Options{MaxRequests: 1})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testkit.Must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	served := make(chan error)
	go func() { served <- h.Serve(ctx, listener) }()
	conn, err := net.Dial("tcp", listener.Addr().String())
	testkit.Must(t, err)
	defer conn.Close()
	body := chatBody(`"max_tokens": 20`)
	fmt.Fprintf(conn, "POST %s HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\nContent-Length: %d\r\n\r\n", chatPath, len(body))
	_, err = conn.Read(make([]byte, 1))
	testkit.Must(t, err)
	if status, _ := ask(h, chatPath, body); status != http.StatusTooManyRequests {
		t.Errorf("a request beyond the queue got %d", status)
	}
	stop()
	fmt.Fprint(conn, body)
	if reply, _ := io.ReadAll(conn); !strings.Contains(string(reply), `"completion_tokens":20`) {
		t.Errorf("the reply in progress became %s", reply)
	}
	testkit.Must(t, <-served)
}

func TestARecordingTakesSeveralPlaces(t *testing.T) {
	h, err := serve.New([]serve.Model{{Name: "whisper", Model: load(t, "../testdata/families/whisper")}}, serve.Options{MaxRequests: 15})
	testkit.Must(t, err)
	const path = "/v1/audio/transcriptions"
	body, sender := io.Pipe()
	defer sender.Close()
	go h.ServeHTTP(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, "http://localhost"+path, body))
	_, err = sender.Write([]byte("-")) // returns once the first is being read
	testkit.Must(t, err)
	if status, _ := ask(h, path, "-"); status != http.StatusTooManyRequests {
		t.Errorf("a second recording got %d", status)
	}
}
