// Heed runs heed's kernels and models from the command line.
//
//	heed COMMAND [FLAGS] [ARGUMENTS]
//
// "heed -h" lists the commands, and "heed COMMAND -h" explains one. The exit status is 1 if the
// command failed, and 2 if the command line was not understood.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	"github.com/heed/heed/internal/isa"
	"github.com/heed/heed/models"
)

// commands lists the subcommands, each of which has a file of its own.
var commands = []command{
	embedCommand,
	rerankCommand,
	classifyCommand,
	tagCommand,
	answerCommand,
	fillMaskCommand,
	generateCommand,
	chatCommand,
	serveCommand,
	scoreCommand,
	transcribeCommand,
	trainCommand,
	mergeCommand,
	tokenizeCommand,
	benchCommand,
}

type command struct {
	name      string
	arguments string // as the usage line shows them, after the flags
	summary   string // one line for the list of commands
	help      string
	oneText   bool // the arguments are the words of one text
	// define declares the flags, and returns what to do once they are parsed.
	define func(flags *flag.FlagSet) action
}

// An action does a command's work, given the arguments that are not flags.
type action func(std streams, args []string) error

// streams are standard input, output and error. Only results go to out.
type streams struct {
	in       io.Reader
	out, err io.Writer
}

// A usageError is a fault in the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() {
	if os.Getenv("GOGC") == "" {
		// By default garbage could grow as large as the weights, which cost the collector nothing to pass over.
		debug.SetGCPercent(10)
	}
	os.Exit(run(streams{os.Stdin, os.Stdout, os.Stderr}, os.Args[1:]))
}

// run returns the exit status.
func run(std streams, args []string) int {
	if len(args) == 0 {
		listCommands(std.err)
		return 2
	}
	name, args := args[0], args[1:]
	if slices.Contains([]string{"help", "-h", "-help", "--help"}, name) {
		if len(args) == 0 {
			listCommands(std.out)
			return 0
		}
		name, args = args[0], []string{"-h"}
	}
	i := slices.IndexFunc(commands, func(c command) bool { return c.name == name })
	if i < 0 {
		fmt.Fprintf(std.err, "heed: there is no command %q\n\n", name)
		listCommands(std.err)
		return 2
	}

	err := commands[i].run(std, args)
	if err == nil {
		return 0
	}
	if input := new(models.InputError); errors.As(err, &input) {
		err = fmt.Errorf("text %d: %w", input.Index+1, input.Err)
	}
	fmt.Fprintf(std.err, "heed %s: %s\n", name, printable(err.Error()))
	if errors.As(err, new(usageError)) {
		fmt.Fprintf(std.err, "Run \"heed %s -h\" for help.\n", name)
		return 2
	}
	return 1
}

func listCommands(w io.Writer) {
	fmt.Fprint(w, "Usage: heed COMMAND [FLAGS] [ARGUMENTS]\n\nCommands:\n")
	for _, c := range commands {
		fmt.Fprintf(w, "  %-12s%s\n", c.name, c.summary)
	}
	fmt.Fprint(w, "\n\"heed COMMAND -h\" explains one. HEED_ISA picks the instruction set:\n", strings.Join(isa.Names(), ", "), ".\n")
}

func (c command) run(std streams, args []string) error {
	flags := flag.NewFlagSet(c.name, flag.ContinueOnError)
	flags.SetOutput(io.Discard)
	act := c.define(flags)
	args, mixed, err := parse(flags, args)
	ids := flags.Lookup("ids")
	if isText := c.oneText && (ids == nil || ids.Value.String() == "false"); isText && mixed != "" && (len(args) > 1 || errors.Is(err, flag.ErrHelp)) {
		return usagef("%q may be a flag or part of the text; put the flags first, and the text in quotes or after --", mixed)
	}
	if errors.Is(err, flag.ErrHelp) {
		fmt.Fprintf(std.out, "Usage: heed %s [FLAGS] %s\n\n%s\n\nFlags:\n", c.name, c.arguments, c.help)
		flags.SetOutput(std.out)
		flags.PrintDefaults()
		return nil
	}
	if err != nil {
		return usageError{err}
	}
	// The library falls back in silence, but whoever names an instruction set here means that one.
	if _, err := isa.Requested(); err != nil {
		return err
	}
	return act(std, args)
}

// parse returns the arguments that are not flags, and the first flag or "--" that follows one of them.
// Flags may stand anywhere before a "--".
func parse(flags *flag.FlagSet, args []string) (others []string, mixed string, err error) {
	for {
		err := flags.Parse(args)
		used := len(args) - flags.NArg()
		if others != nil && mixed == "" && (used > 0 || err != nil) {
			mixed = args[0]
		}
		switch {
		case err != nil:
			return others, mixed, err
		case flags.NArg() == 0 || used > 0 && args[used-1] == "--":
			return append(others, flags.Args()...), mixed, nil
		}
		others, args = append(others, flags.Arg(0)), flags.Args()[1:]
	}
}

// printable escapes what a terminal would obey. An error may hold names from a model's files, or a server's words.
func printable(message string) string {
	var out strings.Builder
	for _, r := range message {
		if r == '\n' || strconv.IsGraphic(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}
