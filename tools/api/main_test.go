package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const library = `package lib

const Limit = 3

type Options struct{ Threads int }

func (o Options) Err() error { return nil }

type Reader interface{ Read(n int) error }

type Scaling interface{ scale() }

type Linear struct{}

func (Linear) scale() {}

func Sum[T int | float32](values []T, opts Options) (total T) { return }
`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// recorded returns a module with the library and its record, and a function that edits the library.
func recorded(t *testing.T) (root string, edit func(from, to string)) {
	root = t.TempDir()
	must(t, os.Mkdir(filepath.Join(root, "api"), 0o755))
	must(t, os.Mkdir(filepath.Join(root, "lib"), 0o755))
	must(t, os.WriteFile(filepath.Join(root, "go.mod"), []byte("module example.com/m\n\ngo 1.24\n"), 0o644))
	edit = func(from, to string) {
		if !strings.Contains(library, from) {
			t.Fatalf("the library has no %q", from)
		}
		must(t, os.WriteFile(filepath.Join(root, "lib", "lib.go"), []byte(strings.Replace(library, from, to, 1)), 0o644))
	}
	edit("", "")
	must(t, run(root, true))
	return root, edit
}

func refused(t *testing.T, err error, phrase string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), phrase) {
		t.Fatalf("the error is %v, want one that mentions %q", err, phrase)
	}
}

func TestIncompatibleChanges(t *testing.T) {
	for _, c := range []struct{ name, from, to, lost string }{
		{"removed function", "func Sum", "func sum", "func Sum[$0 int | float32]([]$0, Options) $0"},
		{"new parameter", "opts Options)", "opts Options, more int)", "func Sum"},
		{"narrower constraint", "int | float32", "int", "func Sum"},
		{"other value", "Limit = 3", "Limit = 4", "const Limit untyped int = 3"},
		{"other field type", "Threads int", "Threads int64", "type Options struct, Threads int"},
		{"no longer comparable", "Threads int", "Threads int; list []int", "type Options struct, comparable"},
		{"pointer receiver", "(o Options)", "(o *Options)", "method (Options) Err() error"},
		{"method for users to implement", "Read(n int) error", "Read(n int) error; Close()", "type Reader interface { Read }"},
		{"sealed interface", "Read(n int) error", "Read(n int) error; seal()", "type Reader interface { Read }"},
		{"lost implementation", "func (Linear) scale() {}", "", "type Scaling interface, implemented by Linear"},
	} {
		t.Run(c.name, func(t *testing.T) {
			root, edit := recorded(t)
			edit(c.from, c.to)
			refused(t, run(root, true), "- pkg lib, "+c.lost)
			refused(t, run(root, false), "incompatible")
		})
	}
}

func TestRemovedPackage(t *testing.T) {
	root, _ := recorded(t)
	must(t, os.Rename(filepath.Join(root, "lib"), filepath.Join(root, "internal")))
	refused(t, run(root, false), "- pkg lib, const Limit")
}

func TestAdditionsMustBeRecorded(t *testing.T) {
	root, edit := recorded(t)
	edit("Threads int", "Threads int; Scale float32")
	refused(t, run(root, false), "not recorded\n+ pkg lib, type Options struct, Scale float32")
	must(t, run(root, true))
	must(t, run(root, false))
}

func TestNamesOfParametersDoNotMatter(t *testing.T) {
	root, edit := recorded(t)
	edit("[T int | float32](values []T, opts Options) (total T)", "[E int | float32](xs []E, _ Options) (sum E)")
	must(t, run(root, false))
}
