//go:build unix

package main

import (
	"bytes"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
)

// A closingTerminal hangs up when it is told of the first step.
type closingTerminal struct{ once sync.Once }

func (c *closingTerminal) Write(text []byte) (int, error) {
	if bytes.HasPrefix(text, []byte("step ")) {
		c.once.Do(func() { _ = syscall.Kill(os.Getpid(), syscall.SIGHUP) })
	}
	return 0, syscall.EIO
}

func TestTrainingSavesWhenItsTerminalCloses(t *testing.T) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP) // in case the tests run under nohup
	defer signal.Reset(syscall.SIGHUP)
	data, out, terminal := filepath.Join(t.TempDir(), "data"), t.TempDir(), new(closingTerminal)
	testkit.Must(t, os.WriteFile(data, []byte("5 6 7"), 0o600))
	status := run(streams{nil, terminal, terminal}, []string{"train", "-model", families + "llama", "-ids", "-data", data, "-steps", "20000", "-out", out})
	if _, err := os.Stat(filepath.Join(out, "training.safetensors")); status != 1 || err != nil {
		t.Errorf("the status is %d, and the state gives %v", status, err)
	}
}
