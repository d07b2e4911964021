package main

import (
	"flag"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/internal/testing/testkit"
)

// heed runs a command line with the given standard input.
func heed(input string, args ...string) (status int, stdout, stderr string) {
	var out, err strings.Builder
	status = run(streams{strings.NewReader(input), &out, &err}, args)
	return status, out.String(), err.String()
}

// succeeds returns the output of a command line that must work.
func succeeds(t *testing.T, args ...string) string {
	t.Helper()
	status, stdout, stderr := heed("", args...)
	if status != 0 {
		t.Fatalf("%q exits with %d: %s", args, status, stderr)
	}
	return stdout
}

// fails checks the status of a command line, and that it prints only a message with the phrase.
func fails(t *testing.T, want int, phrase string, args ...string) {
	t.Helper()
	if status, stdout, stderr := heed("", args...); status != want || stdout != "" || !strings.Contains(stderr, phrase) {
		t.Errorf("%q gives status %d, output %q and message %q; want %d, none and %q", args, status, stdout, stderr, want, phrase)
	}
}

func TestHelp(t *testing.T) {
	list := succeeds(t, "-h")
	for _, c := range commands {
		if !strings.Contains(list, c.name) || !strings.Contains(list, c.summary) {
			t.Errorf("the list lacks %s:\n%s", c.name, list)
		}
		help := succeeds(t, c.name, "-h")
		if !strings.HasPrefix(help, "Usage: heed "+c.name) || help != succeeds(t, "help", c.name) {
			t.Errorf("the help of %s is:\n%s", c.name, help)
		}
	}
}

func TestBadCommandLines(t *testing.T) {
	fails(t, 2, "Usage: heed COMMAND")
	fails(t, 2, `no command "bunch"`, "bunch")
	fails(t, 2, `no command "bunch"`, "help", "bunch")
	fails(t, 2, "-fast", "bench", "-fast")
}

func TestFlagsMayFollowArguments(t *testing.T) {
	flags := flag.NewFlagSet("", flag.ContinueOnError)
	n := flags.Int("n", 0, "")
	args, _, err := parse(flags, []string{"a", "-n", "3", "-", "--", "-n", "--"})
	testkit.Must(t, err)
	if want := []string{"a", "-", "-n", "--"}; *n != 3 || !slices.Equal(args, want) {
		t.Errorf("got -n %d and %q, want 3 and %q", *n, args, want)
	}
}

func TestAFlagAmongTheWordsOfATextIsAnError(t *testing.T) {
	for _, name := range []string{"generate", "chat", "score", "fill-mask"} {
		for _, text := range []string{"what does make -threads 5 do", "explain make -threads 5", "ls -h does what", "why is ls -l long", "git checkout -- file"} {
			fails(t, 2, "may be a flag or part of the text", append([]string{name, "-model", "absent"}, strings.Fields(text)...)...)
		}
	}
	model := llamaWithTokenizer(t)
	const text = "what does grep -n 5 do\n"
	got := succeeds(t, "generate", "-model", model, text, "-n", "1")
	if !strings.HasPrefix(got, text) || got != succeeds(t, append([]string{"generate", "-n", "1", "-model", model, "--"}, strings.Split(text, " ")...)...) {
		t.Errorf("the output is %q", got)
	}
}

func TestErrorsHaveNoTerminalEscapes(t *testing.T) {
	t.Setenv("HF_HUB_OFFLINE", "1")
	for _, name := range []string{"\x1b[2J\u009b", "hf:a/\x1b[2J", "hf:a/b@\x1b[2J"} {
		if _, _, message := heed("", "embed", "-model", name, "a"); strings.ContainsAny(message, "\x1b\u009b") || !strings.Contains(message, `\x1b[2J`) {
			t.Errorf("the message is %q", message)
		}
	}
}

func TestISAMustExist(t *testing.T) {
	t.Setenv("HEED_ISA", "sse2")
	fails(t, 1, `HEED_ISA is "sse2"`, "bench")

	absent := "neon"
	if isa.Available()[0].Name == absent {
		absent = "avx2"
	}
	t.Setenv("HEED_ISA", absent)
	fails(t, 1, "cannot run", "bench")
}
