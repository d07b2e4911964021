package samples

import (
	"bytes"
	"go/ast"
	"go/doc"
	"go/format"
	"go/parser"
	"go/token"
	"os/exec"
	"path"
	"regexp"
	"strings"
	"testing"
)

// breaks lists the last release's samples that no longer compile on purpose. A key is the name of the
// sample's subtest, and its value quotes the step of CHANGELOG.md that tells users what to do.
var breaks = map[string]string{
	"models/hub/ExampleOpen": "is now a `func(hub.Progress)` and no writer",
}

var lastRelease = regexp.MustCompile(`upgrade from ([0-9a-f]{7,40})\b`)

func git(args ...string) (string, error) {
	output, err := exec.Command("git", append([]string{"-C", root}, args...)...).Output()
	return string(output), err
}

// A release is the name of a commit.
type release string

// files returns the text of each file that git's pathspecs select, and that has a line that matches the pattern.
func (r release) files(pattern string, pathspecs ...string) map[string]string {
	texts := map[string]string{}
	for object := range strings.Lines(must(git(append([]string{"grep", "-lE", pattern, string(r), "--"}, pathspecs...)...))) {
		object = strings.TrimSpace(object)
		texts[strings.TrimPrefix(object, string(r)+":")] = must(git("show", object))
	}
	return texts
}

// examples returns each Example function as a package of its own, with the declarations that it uses.
func (r release) examples(t *testing.T) map[string]string {
	packages := map[string]string{}
	for file, text := range r.files("^func Example", "*_test.go", ":!internal") {
		set := token.NewFileSet()
		for _, example := range doc.Examples(must(parser.ParseFile(set, file, text, parser.ParseComments))) {
			name := path.Dir(file) + "/Example" + example.Name
			if example.Play == nil {
				t.Fatalf("%s does not stand alone, so a user could not copy it", name)
			}
			example.Play.Name = ast.NewIdent("example") // which is compiled, but not linked
			var code bytes.Buffer
			if err := format.Node(&code, set, example.Play); err != nil {
				t.Fatal(err)
			}
			packages[name] = code.String()
		}
	}
	return packages
}

func TestLastReleaseSamplesCompile(t *testing.T) {
	changelog := read("CHANGELOG.md")
	named := lastRelease.FindStringSubmatch(changelog)
	if named == nil {
		t.Fatalf("CHANGELOG.md must name the last release's commit, as in %q", lastRelease)
	}
	if shallow, err := git("rev-parse", "--is-shallow-repository"); err != nil || strings.TrimSpace(shallow) == "true" {
		t.Skip("this needs git, and a clone with its history")
	}
	last, checks := release(named[1]), map[string]func(*testing.T) error{}

	// A block that is no whole program must stand in an Example that is compiled here, or in today's code.
	compiled := readSources()
	for name, code := range last.examples(t) {
		compiled = append(compiled, squeezed(code))
		checks[name] = func(t *testing.T) error { return build(t, code) }
	}
	for page, text := range last.files("```go", "*.md", ":!*testdata/*", ":!docs/architecture.md") { // that page shows internals
		for name, block := range goBlocks(page, text) {
			checks[name] = func(t *testing.T) error { return compiled.check(t, block) }
		}
	}

	for name, step := range breaks {
		if checks[name] == nil || step == "" || !strings.Contains(changelog, step) {
			t.Errorf("breaks must name a sample and quote CHANGELOG.md, but has %q: %q", name, step)
		}
	}
	for name, check := range checks {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			switch err, step := check(t), breaks[name]; {
			case err != nil && step == "":
				t.Errorf("%v\nMake this sample of %s work again, or list it in breaks with its step in CHANGELOG.md.", err, last)
			case err == nil && step != "":
				t.Error("this sample compiles, so take it out of breaks")
			}
		})
	}
}
