package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
)

func TestServeNeedsAKeyBeyondLoopback(t *testing.T) {
	t.Setenv(keyVariable, "")
	missing := filepath.Join(t.TempDir(), "missing") // so that it never listens
	fails(t, 2, "-no-api-key", "serve", "-model", missing, "-addr", ":0")
	fails(t, 1, "missing", "serve", "-model", missing, "-addr", ":0", "-api-key", "k")
	fails(t, 2, "-model", "serve")
}

func TestChatFitsASchema(t *testing.T) {
	dir, schema := llamaWithTemplate(t, "{{ messages[0].content }}"), filepath.Join(t.TempDir(), "schema.json")
	testkit.Must(t, os.WriteFile(schema, []byte("\uFEFF{\"const\": [\"a\", 1]}\r\n"), 0o600))
	prints(t, "[\"a\",1]\n", "", "chat", "-model", dir, "-draft", dir, "-schema", schema, "the cat")
	if status, _, _ := heed("", "chat", "-model", dir, "-schema", schema, "-n", "1", "the cat"); status != 1 {
		t.Errorf("a reply that was cut has the status %d", status)
	}
}

func TestServeRefusesFlagsThatDisagree(t *testing.T) {
	t.Setenv(keyVariable, "")
	missing := filepath.Join(t.TempDir(), "missing")
	for flags, phrase := range map[string]string{
		"word": "no arguments", "-addr 8080": "-addr", "-name a -name b": "more of -name", "-queue 0": "1 or more", "-api-key k -no-api-key": "does not go with",
	} {
		fails(t, 2, phrase, append([]string{"serve", "-model", missing}, strings.Fields(flags)...)...)
	}
}
