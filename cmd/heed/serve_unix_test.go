//go:build unix

package main

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/heed/heed/internal/testing/testkit"
)

func TestServeAnswersUntilItIsTerminated(t *testing.T) {
	t.Setenv(keyVariable, "k")
	dir, status := llamaWithTokenizer(t), make(chan int, 1)
	report, stderr := io.Pipe()
	go func() {
		defer stderr.Close()
		status <- run(streams{nil, io.Discard, stderr}, []string{"serve", "-model", dir, "-name", "talker", "-model", families + "recipe", "-addr", "127.0.0.1:0"})
	}()
	first, _ := bufio.NewReader(report).ReadString('\n')
	report.Close()
	url, listens := strings.CutPrefix(strings.TrimSpace(first), "heed serve: listening at ")
	if !listens {
		t.Fatalf("the server says %q", first)
	}
	defer func() {
		testkit.Must(t, syscall.Kill(os.Getpid(), syscall.SIGTERM))
		if got := <-status; got != 0 {
			t.Errorf("the status is %d", got)
		}
	}()
	ask := func(key, method, path, body string) gjson.Result {
		request, err := http.NewRequestWithContext(t.Context(), method, url+path, strings.NewReader(body))
		testkit.Must(t, err)
		request.Header.Set("Authorization", "Bearer "+key)
		response, err := http.DefaultClient.Do(request)
		testkit.Must(t, err)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		testkit.Must(t, err)
		return gjson.ParseBytes(text)
	}
	if got := ask("k", http.MethodGet, "/models", ""); got.Get("data.#.id").Raw != `["talker","`+families+`recipe"]` {
		t.Errorf("the models are %s", got)
	}
	if got := ask("other", http.MethodGet, "/models", ""); got.Get("data").Exists() || !strings.Contains(got.Get("error.message").Str, "key") {
		t.Errorf("another key gets %s", got)
	}
	got := ask("k", http.MethodPost, "/completions", `{"model": "talker", "prompt": "the cat", "max_tokens": 3}`)
	prints(t, "the cat"+got.Get("choices.0.text").Str+"\n", "", "generate", "-model", dir, "-n", "3", "the cat")
}
