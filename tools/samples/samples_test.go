package samples

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/tools/internal/tree"
)

const root = "../.."

var (
	goBlock   = regexp.MustCompile("(?ms)^[ \t>]*```(?:go|golang)\\b[^\n]*\n(.*?)^[ \t>]*```")
	isProgram = regexp.MustCompile(`(?m)^\s*package main\b`)
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func read(file string) string { return string(must(os.ReadFile(filepath.Join(root, file)))) }

// squeezed returns whole lines without indentation, alignment or blank lines between them.
func squeezed(code string) string {
	var lines strings.Builder
	for line := range strings.Lines(code) {
		if words := strings.Fields(line); len(words) > 0 {
			lines.WriteString("\n" + strings.Join(words, " "))
		}
	}
	return lines.String() + "\n"
}

// goBlocks returns a page's samples, each under the page's name and its line.
func goBlocks(page, text string) map[string]string {
	blocks := map[string]string{}
	for _, match := range goBlock.FindAllStringSubmatchIndex(text, -1) {
		blocks[fmt.Sprint(page, ":", 1+strings.Count(text[:match[0]], "\n"))] = text[match[2]:match[3]]
	}
	return blocks
}

type sources []string

func readSources() (all sources) {
	for _, file := range must(tree.Files(root, "*.go")) {
		all = append(all, squeezed(read(file)))
	}
	return all
}

func (s sources) check(t *testing.T, sample string) error {
	if isProgram.MatchString(sample) {
		return build(t, sample)
	}
	if lines := squeezed(sample); !slices.ContainsFunc(s, func(file string) bool { return strings.Contains(file, lines) }) {
		return fmt.Errorf("this sample is no whole program, and stands in no Go file; copy it from an Example:\n%s", sample)
	}
	return nil
}

// build compiles a program against the module that it imports from, and from outside it, as a user would.
func build(t *testing.T, program string) error {
	file := filepath.Join(t.TempDir(), "main.go")
	if err := os.WriteFile(file, []byte(program), 0o644); err != nil {
		return err
	}
	cmd := exec.Command("go", "build", "-o", os.DevNull, file)
	cmd.Dir = root
	for _, module := range must(tree.Modules(root)) {
		if strings.Contains(program, "/heed/"+module) {
			cmd.Dir = filepath.Join(root, module)
		}
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%w\n%s", err, output)
	}
	return nil
}

func TestSamplesCompile(t *testing.T) {
	all, count := readSources(), 0
	for _, page := range must(tree.Files(root, "*.md")) {
		for name, block := range goBlocks(page, read(page)) {
			count++
			if err := all.check(t, block); err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
	if count == 0 {
		t.Error("found no sample")
	}
}

func TestBrokenSamplesFail(t *testing.T) {
	const program = "package main\nimport \"github.com/heed/heed/kernels\"\nfunc main() { println(kernels.%s()) }\n"
	all := sources{squeezed("func f() {\n\ta := 1\n\n\tb := a\n\tc := b\n}")}
	for sample, good := range map[string]bool{
		"  a := 1\n  b   := a\n":        true,
		"a := 1\nc := b\n":              false,
		"a :=\n":                        false,
		fmt.Sprintf(program, "ISA"):     true,
		fmt.Sprintf(program, "Missing"): false,
	} {
		if err := all.check(t, sample); (err == nil) != good {
			t.Errorf("the sample %q gives the error %v", sample, err)
		}
	}
}
