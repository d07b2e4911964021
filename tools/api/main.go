// Api holds heed's exported API to its record in the folder api, which has a line for each
// declaration, field and method. A line that goes or changes can break a user's program, so it is never recorded.
//
//	go run ./api [-write] ROOT
//
// golang.org/x/exp/apidiff would not do: it lets a generic function narrow its constraint.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

func main() {
	log.SetFlags(0)
	write := flag.Bool("write", false, "record additions")
	if flag.Parse(); flag.NArg() != 1 {
		log.Fatal("usage: api [-write] ROOT")
	}
	if err := run(flag.Arg(0), *write); err != nil {
		log.Fatal(err)
	}
}

// A record holds the sorted lines of each file.
type record map[string][]string

func run(root string, write bool) error {
	dir := filepath.Join(root, "api")
	recorded, err := read(dir)
	if err != nil {
		return err
	}
	current, err := describeModules(root)
	if err != nil {
		return err
	}
	removed, added := recorded.without(current, "- "), current.without(recorded, "+ ")
	switch {
	case removed != "":
		return fmt.Errorf("incompatible change: the lines marked - are no longer true\n%s%sRestore them: users' programs rely on them", removed, added)
	case write:
		return current.write(dir)
	case added != "":
		return errors.New("these additions to the API are not recorded\n" + added + `To keep them for good, run "make api"`)
	}
	return nil
}

// without lists the lines that other lacks, each after a mark.
func (r record) without(other record, mark string) string {
	var list strings.Builder
	for _, file := range slices.Sorted(maps.Keys(r)) {
		for _, line := range r[file] {
			if !slices.Contains(other[file], line) {
				list.WriteString(mark + line + "\n")
			}
		}
	}
	return list.String()
}

func read(dir string) (record, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	r := record{}
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".txt" {
			continue
		}
		text, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		r[entry.Name()] = strings.FieldsFunc(string(text), func(c rune) bool { return c == '\n' || c == '\r' })
	}
	return r, nil
}

func (r record) write(dir string) error {
	var errs []error
	for file, lines := range r {
		errs = append(errs, os.WriteFile(filepath.Join(dir, file), []byte(strings.Join(lines, "\n")+"\n"), 0o644))
	}
	return errors.Join(errs...)
}
