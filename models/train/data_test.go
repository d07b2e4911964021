package train

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
)

const (
	bert   = "../testdata/families/bert-mask" // with a tokenizer of letters and a few words
	llama  = "../testdata/families/llama"
	marian = "../testdata/families/marian"
	ponet  = "../../testdata/models/ponet"
)

func jobOf(t *testing.T, folder, data string, change func(*Plan)) (*job, error) {
	o, err := find(t.Context(), folder, nil)
	testkit.Must(t, err)
	plan := DefaultPlan(1)
	change(&plan)
	return newJob(o, strings.NewReader(data), plan)
}

func classify(p *Plan) { p.Classify = true }
func withIDs(p *Plan)  { p.IDs = true }

func TestTablesAsPeopleSaveThem(t *testing.T) {
	const clean = "yes\tthe \"cat\" sat\nno\ton\tthe mat\n"
	want, err := jobOf(t, bert, clean, classify)
	testkit.Must(t, err)
	for _, data := range []string{
		"\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"), strings.TrimSpace(clean), "Label\tText\n" + clean,
		"\n yes \t\"the \"\"cat\"\" sat\"\t\n\t\t\n\"no\"\ton\tthe mat\n\n",
	} {
		if got, err := jobOf(t, bert, data, classify); err != nil || !reflect.DeepEqual(got.train.examples, want.train.examples) {
			t.Errorf("%q differs from the clean file (%v)", data, err)
		}
	}
}

func TestOnlyAHeaderIsDropped(t *testing.T) {
	for first, want := range map[string]int{"label\tsentence1\tsentence2": 2, "class\ttextbooks": 3, "source\ttext me": 3} {
		if j, err := jobOf(t, bert, first+"\nclass\ta\nsource\tb", classify); err != nil || len(j.train.examples) != want {
			t.Errorf("a first line of %q does not give %d examples (%v)", first, want, err)
		}
	}
}

func TestTheSameTableInOtherForms(t *testing.T) {
	want, err := jobOf(t, bert, "é\ta\nno\tb\né\tc", classify)
	testkit.Must(t, err)
	for _, data := range []string{"sentence\tlabel\na\té\nb\tno\nc\té", "é\ta\nno\tb\ne\u0301\tc"} {
		if got, err := jobOf(t, bert, data, classify); err != nil || !reflect.DeepEqual(got.train.examples, want.train.examples) {
			t.Errorf("%q differs from the clean file (%v)", data, err)
		}
	}
}

func TestBadLinesAreNamedBeforeAnythingIsWritten(t *testing.T) {
	rows := strings.Repeat("yes\ta\nno\tb\n", 20)
	var swapped string
	for i := range 30 {
		swapped += fmt.Sprint("text ", i, "\tyes\n")
	}
	for _, c := range []struct {
		folder, data string
		change       func(*Plan)
		phrase       string
	}{
		{bert, "yes\ta\n\nno,b", classify, "line 3: it has no tab"}, {bert, "yes\ta\n\tb", classify, "line 2: it has an empty cell"},
		{bert, rows + "no\tcaf\xe9", classify, "line 41 is not UTF-8"}, {bert, "mood\treview\n" + rows, classify, "line 1: no other line"},
		{bert, rows + "Yes\ta", classify, "line 41: the label"}, {bert, swapped, classify, "before the text"}, {bert, "yes\ta", classify, "two or more"},
		{bert, rows + "no.\ta", classify, "line 41: the label"}, {bert, "label\ttext\tnotes\nyes\ta\tb", classify, `line 1: the column "notes"`},
		{bert, " \n", classify, "no text"}, {bert, "5 6\n7 999", withIDs, "line 2: token id 999"}, {llama, "5 6\n7 x", withIDs, "line 2: the input must be token ids"},
		{llama, "5 6\n7", withIDs, "line 2: it has fewer"}, {llama, "5 6 40", withIDs, "line 1: token id 40"}, {llama, "text", func(*Plan) {}, "token ids"},
		{marian, "5 2\t6 2\n5\t6\t7", withIDs, "line 2: it has 3 cells"}, {marian, "5\t6 40", withIDs, "line 1: label 40"},
		{marian, "5\t" + strings.Repeat("6 ", 65), withIDs, "line 1: 65 tokens"}, {ponet, "5 6 7", withIDs, "two or more documents"},
		{llama, "5 6", func(p *Plan) { p.IDs, p.Length = true, 65 }, "64 positions"}, {llama, "5 6", func(p *Plan) { p.Batch = 0 }, "Batch is 0"},
	} {
		out, plan := filepath.Join(t.TempDir(), "out"), DefaultPlan(1)
		c.change(&plan)
		_, err := Run(c.folder, strings.NewReader(c.data), out, plan, RunOptions{})
		testkit.Refused(t, err, c.phrase)
		if _, err := os.Stat(out); err == nil {
			t.Errorf("%s: the folder was made", c.phrase)
		}
	}
}

func TestSentencesArePackedAcrossOrWithinDocuments(t *testing.T) {
	for within, want := range map[bool]string{false: "[[0 5 6 7 2 8 2]]", true: "[[0 5 6 7 2] [0 8 2]]"} {
		j, err := jobOf(t, bert, "the cat\nsat\n\non", func(p *Plan) { p.WithinDocuments = within })
		testkit.Must(t, err)
		var got [][]int
		for _, e := range j.train.examples {
			got = append(got, e.IDs)
		}
		if fmt.Sprint(got) != want {
			t.Errorf("within documents: %v gives %v, want %s", within, got, want)
		}
	}
}

func TestMasksAreDrawnAnewUnlessFixed(t *testing.T) {
	for _, fixed := range []bool{false, true} {
		j, err := jobOf(t, bert, strings.Repeat("the cat sat ", 30), func(p *Plan) { p.FixedMasks = fixed })
		testkit.Must(t, err)
		first, _ := j.batch(0)
		if later, _ := j.batch(5); reflect.DeepEqual(first[0], later[1]) != fixed {
			t.Errorf("with fixed masks: %v, two uses have the labels %v and %v", fixed, first[0].Labels, later[1].Labels)
		}
	}
}

func TestPoNetsPairsAreWhatTheirClassSays(t *testing.T) {
	j, err := jobOf(t, ponet, "10\n11\n\n20\n21\n\n30\n31", func(p *Plan) { p.IDs, p.Batch = true, 60 })
	testkit.Must(t, err)
	examples, err := j.batch(0)
	testkit.Must(t, err)
	counts := make([]int, orders)
	for _, e := range examples {
		for i, label := range e.Labels {
			if label != Ignored {
				e.IDs[i] = label
			}
		}
		want, known := map[int]int{1: inOrder, -1: swapped}[e.IDs[3]-e.IDs[1]]
		if counts[e.Class]++; known && e.Class != want || !known && e.Class != unrelated || !slices.Equal(e.Types, []int{0, 0, 0, 1, 1}) {
			t.Errorf("%v has the class %d and the types %v", e.IDs, e.Class, e.Types)
		}
	}
	if slices.Min(counts) < 10 {
		t.Errorf("the classes came %v times", counts)
	}
}

func TestALongTextLosesNoLabel(t *testing.T) {
	j, err := jobOf(t, llama, "1 2 3 4 5 6", func(p *Plan) { p.IDs, p.Length = true, 2 })
	testkit.Must(t, err)
	if want := []Example{{IDs: []int{1, 2}, Labels: []int{2, 3}}, {IDs: []int{3, 4}, Labels: []int{4, 5}}, {IDs: []int{5}, Labels: []int{6}}}; !reflect.DeepEqual(j.train.examples, want) {
		t.Errorf("the examples are %v", j.train.examples)
	}
}
