package main

import (
	"fmt"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
)

// table returns Markdown with three columns for each thread count. A ratio above 1 means that heed is faster.
func table(times results) string {
	workloads, threads := times.compared()
	var text strings.Builder
	text.WriteString("| Workload |")
	for _, n := range threads {
		fmt.Fprintf(&text, " heed, %s (ms) | Fastest peer (ms) | Ratio |", threadCount(n))
	}
	text.WriteString("\n| --- |" + strings.Repeat(" ---: | ---: | ---: |", len(threads)) + "\n")
	for _, w := range workloads {
		fmt.Fprintf(&text, "| `%s` |", w.Name)
		for _, n := range threads {
			if r := times[setting{w.Name, n}]; r.peer == "" {
				text.WriteString(" – | – | – |")
			} else {
				fmt.Fprintf(&text, " %s | %s %s | %.2f |", threeDigits(r.heed), escape(r.peer), threeDigits(r.fastest), r.ratio())
			}
		}
		text.WriteString("\n")
	}
	return text.String()
}

var oldTable = regexp.MustCompile(`(?m)^\| Workload \| heed, .*\n?(\|.*\n?)*`)

// replaceTable puts table in a Markdown file, in place of the one that an earlier run left there.
func replaceTable(file, table string) error {
	page, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	if n := len(oldTable.FindAll(page, -1)); n != 1 {
		return fmt.Errorf(`%s has %d tables that start with "| Workload | heed, ", but needs one to replace`, file, n)
	}
	return os.WriteFile(file, oldTable.ReplaceAllLiteral(page, []byte(table)), 0o644)
}

// threeDigits has no exponent, so it keeps all the digits before the point.
func threeDigits(x float64) string {
	return strconv.FormatFloat(x, 'f', max(0, 2-int(math.Floor(math.Log10(x)))), 64)
}

var markup = regexp.MustCompile("[][\\\\|`*_~<>&$@:]")

// escape keeps a name from acting as Markdown or HTML.
func escape(name string) string {
	return markup.ReplaceAllString(strings.Join(strings.Fields(name), " "), `\$0`)
}
