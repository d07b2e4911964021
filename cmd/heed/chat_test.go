package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
)

func llamaWithTemplate(t *testing.T, template string) string {
	dir := llamaWithTokenizer(t)
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "chat_template.jinja"), []byte(template), 0o600))
	return dir
}

func TestTokenizeGivesAChatsPrompt(t *testing.T) {
	dir := llamaWithTemplate(t, "{{ bos_token }} {{ tools[0].function.name if tools }}{{ messages[0].content }}{{ '.' if add_generation_prompt }}")
	const plain = `{"messages": [{"role": "user", "content": "the cat"}]}`
	const withTool = `{"model": "m", "tools": [{"type": "function", "function": {"name": "a"}}], "messages": [{"role": "user", "content": "t"}]}`
	want := succeeds(t, "tokenize", "-model", dir, "the cat.", "at.")
	prints(t, want, "", "tokenize", "-model", dir, "-chat", plain, withTool)
	prints(t, want, "\uFEFF"+plain+"\r\n"+withTool+"\r\n\r\n", "tokenize", "-model", dir, "-chat")
	fails(t, 1, "not valid JSON", "tokenize", "-model", dir, "-chat", plain, "the cat")
	fails(t, 2, "-column", "tokenize", "-model", dir, "-chat", "-column", "messages")
}

func TestChatNamesTheLimitOfALine(t *testing.T) {
	status, _, message := heed(strings.Repeat("a", maxInput+2), "chat", "-model", llamaWithTemplate(t, "a"))
	if status != 1 || !strings.Contains(message, "limit of 16 MiB") {
		t.Errorf("the status is %d, with the message %q", status, message)
	}
}
