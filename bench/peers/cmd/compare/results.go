package main

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/heed/heed/bench/workload"
)

const ourName = "heed"

var columns = []string{"workload", "peer", "threads", "median_ms", "min_ms"}

type setting struct {
	workload string
	threads  int
}

// A result holds the best medians in milliseconds, which are zero until there is one.
type result struct {
	heed, fastest float64
	peer          string // the fastest
}

func (r result) ratio() float64 { return r.fastest / r.heed }

type results map[setting]result

func (all results) add(s setting, peer string, ms float64) {
	r := all[s]
	if strings.EqualFold(peer, ourName) {
		if r.heed == 0 || ms < r.heed {
			r.heed = ms
		}
	} else if r.peer == "" || ms < r.fastest {
		r.peer, r.fastest = peer, ms
	}
	all[s] = r
}

// compared returns, in order, the workloads and thread counts for which a peer has a time.
func (all results) compared() (workloads []workload.Workload, threads []int) {
	timed := map[string]bool{}
	for s, r := range all {
		if all.known(s) && r.peer != "" {
			timed[s.workload], threads = true, append(threads, s.threads)
		}
	}
	slices.Sort(threads)
	workloads = slices.DeleteFunc(workload.All(), func(w workload.Workload) bool { return !timed[w.Name] })
	for _, name := range slices.Sorted(maps.Keys(timed)) {
		if wholeModel.MatchString(name) {
			workloads = append(workloads, workload.Workload{Name: name})
		}
	}
	return workloads, slices.Compact(threads)
}

// wholeModel matches names such as minilm/query, which come with heed's times.
var wholeModel = regexp.MustCompile(`^[\w-]+/[\w-]+$`)

func (all results) known(s setting) bool {
	_, err := workload.Named(s.workload)
	return err == nil || wholeModel.MatchString(s.workload) && all[s].heed > 0
}

// unknown returns the names in the files that are no workload of heed's.
func (all results) unknown() (names []string) {
	for s := range all {
		if !all.known(s) {
			names = append(names, s.workload)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (all results) readFile(name string) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	rows := csv.NewReader(transform.NewReader(file, unicode.BOMOverride(unicode.UTF8.NewDecoder())))
	rows.Comma, rows.FieldsPerRecord = '\t', -1
	for {
		fields, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		if err := all.addRow(fields); err != nil {
			line, _ := rows.FieldPos(0)
			return fmt.Errorf("%s:%d: %w", name, line, err)
		}
	}
}

// addRow skips blank rows and headers, which repeat where the outputs of several runs were joined.
func (all results) addRow(fields []string) error {
	for i := range fields {
		fields[i] = strings.TrimSpace(strings.TrimPrefix(fields[i], "\ufeff"))
	}
	for len(fields) > 0 && fields[len(fields)-1] == "" {
		fields = fields[:len(fields)-1]
	}
	if len(fields) == 0 || slices.EqualFunc(fields, columns, strings.EqualFold) {
		return nil
	}
	isColumn := func(field string) bool { return slices.Contains(columns, strings.ToLower(field)) }
	if len(fields) != len(columns) || slices.ContainsFunc(fields, isColumn) {
		return fmt.Errorf("found %.80q, but a row needs %s, in that order and separated by tabs",
			strings.Join(fields, "\t"), strings.Join(columns, ", "))
	}

	if fields[1] == "" {
		return errors.New("the peer has no name")
	}
	threads, err := strconv.Atoi(fields[2])
	if err != nil || threads < 1 {
		return fmt.Errorf("threads is %q, but must be a whole number from 1 up", fields[2])
	}
	var ms [2]float64
	for i, text := range fields[3:] {
		if ms[i], err = strconv.ParseFloat(text, 64); err != nil || !(ms[i] >= 1e-6 && ms[i] <= 1e9) {
			return fmt.Errorf("%s is %q, but must be milliseconds from 1e-6 to 1e9, such as 1.25", columns[3+i], text)
		}
	}
	all.add(setting{fields[0], threads}, fields[1], ms[0])
	return nil
}
