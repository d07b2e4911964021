package main

import (
	"bytes"
	"image/png"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
)

const (
	header   = "workload\tpeer\tthreads\tmedian_ms\tmin_ms\n"
	peerRows = header + "gelu-512\ttorch\t1\t3\t0.1\ngelu-512\tort\t1\t4\t4\ngelu-512\tort\t2\t1234.5\t1\nenc-128\tggml\t1\t0.0125\t0.01\n" +
		header + "gelu-512\tort\t1\t2\t2\n"
	heedRows = header + "gelu-512\theed\t1\t1\t1\ngelu-512\theed\t1\t1.5\t0.5\ngelu-512\theed\t2\t500\t1\nenc-128\theed\t1\t0.025\t0.02\n" +
		"rope-512\theed\t4\t1\t1\n"
	wantTable = "| Workload | heed, 1 thread (ms) | Fastest peer (ms) | Ratio | heed, 2 threads (ms) | Fastest peer (ms) | Ratio |\n" +
		"| --- | ---: | ---: | ---: | ---: | ---: | ---: |\n" +
		"| `enc-128` | 0.0250 | ggml 0.0125 | 0.50 | – | – | – |\n" +
		"| `gelu-512` | 1.00 | ort 2.00 | 2.00 | 500 | ort 1234 | 2.47 |\n"
)

// compare runs the command on files with the given contents, each named times.tsv.
func compare(t *testing.T, chart string, contents ...string) (out, progress string, err error) {
	var files []string
	for _, content := range contents {
		files = append(files, filepath.Join(t.TempDir(), "times.tsv"))
		testkit.Must(t, os.WriteFile(files[len(files)-1], []byte(content), 0o600))
	}
	var stdout, stderr strings.Builder
	err = run(&stdout, &stderr, files, chart, "")
	return stdout.String(), stderr.String(), err
}

func TestTable(t *testing.T) {
	windows := func(rows string) string { return "\ufeff" + strings.ReplaceAll(rows, "\n", "\t\r\n\r\n \t\r\n") }
	for name, files := range map[string][]string{
		"clean":       {peerRows, heedRows},
		"from Excel":  {windows(heedRows), windows(peerRows)},
		"joined":      {windows(heedRows) + windows(peerRows)},
		"no headings": {strings.ReplaceAll(peerRows+heedRows, header, "")},
	} {
		out, progress, err := compare(t, "", files...)
		if out != wantTable || progress != "" || err != nil {
			t.Errorf("%s: got error %v, progress %q and\n%s\nwant\n%s", name, err, progress, out, wantTable)
		}
	}
}

func TestMeasuresHeedAndEscapesNames(t *testing.T) {
	out, progress, err := compare(t, "", "softmax-1k\t<b>|\t1\t1\t1\n")
	testkit.Must(t, err)
	row := regexp.MustCompile("`softmax-1k` " + `\| [0-9.]+ \| \\<b\\>\\\| 1\.00 \| [0-9.]+ \|`)
	if !row.MatchString(out) || !strings.Contains(progress, "softmax-1k with 1 thread") {
		t.Errorf("got progress %q and\n%s", progress, out)
	}
}

func TestWorkloadsThatHeedLacks(t *testing.T) {
	out, progress, err := compare(t, "", peerRows+"enc-129\tort\t8\t1\t1\n", heedRows)
	if out != wantTable || !strings.Contains(progress, `"enc-129" is left out`) || err != nil {
		t.Errorf("got error %v, progress %q and\n%s", err, progress, out)
	}
}

func TestReplaceTable(t *testing.T) {
	const before, after = "# Speed\n\n", "\nText.\n\n| Workload | gonum |\n| --- | --- |\n"
	file := filepath.Join(t.TempDir(), "page.md")
	testkit.Must(t, os.WriteFile(file, []byte(before+"| Workload | heed, 4 threads (ms) |\n| --- |\n| old |\n"+after), 0o600))
	testkit.Must(t, replaceTable(file, wantTable))
	if page, _ := os.ReadFile(file); string(page) != before+wantTable+after {
		t.Errorf("the page is now\n%s", page)
	}
	testkit.Must(t, os.WriteFile(file, []byte(after), 0o600))
	testkit.Refused(t, replaceTable(file, wantTable), "page.md has 0 tables")
}

func TestChart(t *testing.T) {
	draw := func(name string) []byte {
		name = filepath.Join(t.TempDir(), name)
		_, _, err := compare(t, name, peerRows, heedRows)
		testkit.Must(t, err)
		content, err := os.ReadFile(name)
		testkit.Must(t, err)
		return content
	}
	_, err := png.Decode(bytes.NewReader(draw("ratios.png")))
	testkit.Must(t, err)
	svg := string(draw("ratios.svg"))
	for _, text := range []string{"enc-128", "gelu-512", "0.50", "2.47", "2 threads"} {
		if !strings.Contains(svg, ">"+text+"<") {
			t.Errorf("the chart lacks %q", text)
		}
	}
}

func TestBadInput(t *testing.T) {
	for row, phrase := range map[string]string{
		"enc-128,ort,1,1,1":                          "separated by tabs",
		"enc-128\tort\t1\t1":                         "separated by tabs",
		"workload\tpeer\tthreads\tmin_ms\tmedian_ms": "in that order",
		"enc-128\t\t1\t1\t1":                         "no name",
		"enc-128\tort\t0\t1\t1":                      `threads is "0"`,
		"enc-128\tort\t1\t1,5\t1":                    `median_ms is "1,5"`,
		"enc-128\tort\t1\tNaN\t1":                    `median_ms is "NaN"`,
		"enc-128\tort\t1\t1\t0":                      `min_ms is "0"`,
	} {
		_, _, err := compare(t, "", header+"\n"+row+"\n")
		testkit.Refused(t, err, "times.tsv:3:", phrase)
	}
	_, _, err := compare(t, "", heedRows)
	testkit.Refused(t, err, "no row of a peer")
	_, _, err = compare(t, "", "enc-128\tort\t100000\t1\t1")
	testkit.Refused(t, err, "GOMAXPROCS")
	_, _, err = compare(t, "ratios.gif", peerRows)
	testkit.Refused(t, err, ".svg or .png")
	_, _, err = compare(t, "")
	testkit.Refused(t, err, "at least one")
}

func TestWholeModelsComeLastIfBothSidesHaveTimes(t *testing.T) {
	out, progress, err := compare(t, "", "a/b\tort\t1\t3\t3\na/b\theed\t1\t2\t2\nc/d\tort\t1\t1\t1\n", peerRows, heedRows)
	if want := wantTable + "| `a/b` | 2.00 | ort 3.00 | 1.50 | – | – | – |\n"; out != want || !strings.Contains(progress, `"c/d" is left out`) || err != nil {
		t.Errorf("got error %v, progress %q and\n%s\nwant\n%s", err, progress, out, want)
	}
}
