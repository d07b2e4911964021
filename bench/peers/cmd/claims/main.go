// Claims tests a paper's claim on small models that it trains, and prints Markdown tables.
//
//	go run ./cmd/claims -chart needle.svg rnope
//
// It runs on one thread. All figures but the times follow from the seeds. docs/claims.md has
// them, and describes each experiment.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"runtime"
	"slices"

	"github.com/heed/heed/bench/peers/internal/chart"
)

// A claim returns its tables, of which the first is drawn.
var claims = map[string]func(*lab) []*table{"rnope": needle, "roberta": masks, "ponet": pooling, "transformer-xl": memory}

func main() {
	l := &lab{progress: os.Stderr}
	image := flag.String("chart", "", "draw the first table to `FILE`, which ends in .svg or .png")
	flag.IntVar(&l.seeds, "seeds", 3, "train each model `N` times")
	flag.Float64Var(&l.effort, "effort", 1, "multiply the steps, and the tests' sizes, by `X`")
	flag.StringVar(&l.textFile, "text", "", "take real text from `FILE` (default Newton's Opticks, which comes with Go)")
	flag.Usage = func() {
		fmt.Fprintf(flag.CommandLine.Output(), "usage: claims [flags] NAME, which is one of %q\n", slices.Sorted(maps.Keys(claims)))
		flag.PrintDefaults()
	}
	if flag.Parse(); flag.NArg() != 1 || claims[flag.Arg(0)] == nil {
		flag.Usage()
		os.Exit(2)
	}
	runtime.GOMAXPROCS(1)
	if err := l.run(os.Stdout, flag.Arg(0), *image); err != nil {
		fmt.Fprintln(os.Stderr, "claims:", err)
		os.Exit(1)
	}
}

func (l *lab) run(out io.Writer, name, image string) (err error) {
	if l.seeds < 1 || !(0 < l.effort && l.effort <= 1000) {
		return errors.New("-seeds must be 1 or more, and -effort above 0 and at most 1000")
	}
	if err := chart.CheckName(image); err != nil {
		return err
	}
	if l.dir, err = os.MkdirTemp("", "claims"); err != nil {
		return err
	}
	defer os.RemoveAll(l.dir)
	defer catch(&err)
	tables := claims[name](l)
	for _, t := range tables {
		must(fmt.Fprintln(out, t.markdown()))
	}
	if image != "" {
		return tables[0].draw(image)
	}
	return nil
}

// Every error ends an experiment, so check and must carry it straight to catch.
type failure struct{ error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func catch(err *error) {
	switch cause := recover().(type) {
	case nil:
	case failure:
		*err = cause.error
	default:
		panic(cause)
	}
}
