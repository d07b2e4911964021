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
	return newJob(o, strings.NewReader(data), plan, RunOptions{Context: t.Context()})
}

func classify(p *Plan) { p.Classify = true }
func asTexts(*Plan)    {}
func withIDs(p *Plan)  { p.IDs = true }

func TestTablesAsPeopleSaveThem(t *testing.T) {
	const clean = "yes\tthe \"cat\" sat\nno\ton\tthe mat\n"
	want, err := jobOf(t, bert, clean, classify)
	testkit.Must(t, err)
	for _, data := range []string{
		"\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"), strings.ReplaceAll(clean, "\n", "\r"), strings.TrimSpace(clean), "Label\tText\tText pair\n" + clean,
		"id,Pair,TEXT,label\n1,,\"the \"\"cat\"\"\nsat\",yes\n2,the mat,on,no\n", `{"text": "the \"cat\" sat", "label": "yes"} {"label": "no", "text": "on", "text_pair": "the mat"}`,
		"\n yes \t\"the \"\"cat\"\" sat\"\t\n\t\t\n\"no\"\ton\tthe mat\n\n",
	} {
		if got, err := jobOf(t, bert, data, classify); err != nil || !reflect.DeepEqual(got.train.Examples, want.train.Examples) {
			t.Errorf("%q differs from the clean file (%v)", data, err)
		}
	}
}

func TestOnlyAHeaderIsDropped(t *testing.T) {
	for first, want := range map[string]int{"label\tsentence1\tsentence2": 2, "class\ttextbooks": 3, "source\ttext me": 3} {
		if j, err := jobOf(t, bert, first+"\nclass\ta\nsource\tb", classify); err != nil || len(j.train.Examples) != want {
			t.Errorf("a first line of %q does not give %d examples (%v)", first, want, err)
		}
	}
}

func TestTheSameTableInOtherForms(t *testing.T) {
	want, err := jobOf(t, bert, "é\ta\nno\tb\né\tc", classify)
	testkit.Must(t, err)
	for _, data := range []string{"sentence\tlabel\na\té\nb\tno\nc\té", "é\ta\nno\tb\ne\u0301\tc"} {
		if got, err := jobOf(t, bert, data, classify); err != nil || !reflect.DeepEqual(got.train.Examples, want.train.Examples) {
			t.Errorf("%q differs from the clean file (%v)", data, err)
		}
	}
}

func TestBadLinesAreNamedBeforeAnythingIsWritten(t *testing.T) {
	rows := strings.Repeat("yes\ta\nno\tb\n", 20)
	var swapped string
	for i := range 30 {
		swapped += fmt.Sprint("review ", i, "\tyes\n")
	}
	for _, c := range []struct {
		folder, data string
		change       func(*Plan)
		phrase       string
	}{
		{bert, "yes\ta\n\nno,b", classify, "line 3: it has no tab"}, {bert, "yes\ta\n\tb", classify, "line 2: it has an empty cell"},
		{bert, rows + "no\tcaf\xe9", classify, "line 41 is not UTF-8"}, {bert, "mood\treview\n" + rows, classify, "line 1: no other line"},
		{bert, rows + "Yes\ta", classify, "line 41: the label"}, {bert, swapped, classify, "before the text"}, {bert, "yes\ta", classify, "two or more"},
		{bert, "a\tyes\nb\tno\nc\tyes\nd\tno", classify, "before the text"},
		{bert, rows + "no.\ta", classify, "line 41: the label"}, {bert, "label\tnotes\ttext\nyes\ta", classify, "line 2: it has an empty cell for its text"},
		{bert, `{"messages": [{"role": "user", "content": "a"}]}`, asTexts, "conversations"}, {bert, "anchor,positive\na,b", onlyTexts, "pairs"},
		{bert, "text,text_pair\na,b", onlyTexts, "pairs"}, {bert, `{"instruction": "a", "input": "b", "output": "c"}`, asTexts, "pairs"},
		{bert, `{"tokens": ["a"], "ner_tags": [0]}`, onlyTexts, "tagged"}, {bert, rows, asTexts, "every line has a tab"},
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
		for _, e := range j.train.Examples {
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
	if want := []Example{{IDs: []int{1, 2}, Labels: []int{2, 3}}, {IDs: []int{3, 4}, Labels: []int{4, 5}}, {IDs: []int{5}, Labels: []int{6}}}; !reflect.DeepEqual(j.train.Examples, want) {
		t.Errorf("the examples are %v", j.train.Examples)
	}
}

func TestEachEpochHasEveryExampleInANewOrder(t *testing.T) {
	var data string
	for id := range 12 {
		data += fmt.Sprintln(id, 1)
	}
	j, err := jobOf(t, llama, data, func(p *Plan) { p.IDs, p.Batch = true, 12 })
	testkit.Must(t, err)
	orders := map[string]bool{}
	for epoch := range 4 {
		examples, err := j.batch(epoch)
		testkit.Must(t, err)
		var order []int
		for _, e := range examples {
			order = append(order, e.IDs[0])
		}
		orders[fmt.Sprint(order)] = true
		if slices.Sort(order); len(slices.Compact(order)) != 12 {
			t.Errorf("epoch %d has only %v", epoch, order)
		}
	}
	if len(orders) != 4 {
		t.Errorf("four epochs have the orders %v", orders)
	}
}

func TestSpelledSpecialTokensAreAChoice(t *testing.T) {
	for _, special := range []bool{false, true} {
		j, err := jobOf(t, bert, "yes\tthe cat [SEP] sat\nno\ton", func(p *Plan) { p.Classify, p.SpecialTokens = true, special })
		testkit.Must(t, err)
		if ids := j.train.Examples[0].IDs; slices.Contains(ids[:len(ids)-1], ids[len(ids)-1]) != special {
			t.Errorf("with special tokens: %v, the ids are %v", special, ids)
		}
	}
}

func onlyTexts(p *Plan) { p.ObjectiveName = Text }

func TestTheUserIsWarned(t *testing.T) {
	for _, c := range []struct {
		data   string
		change func(*Plan)
		want   string
	}{
		{"the cat\non [SEP]", asTexts, `line 2 spells the special token "[SEP]"`}, {"on [SEP]", func(p *Plan) { p.SpecialTokens = true }, ""},
		{"a\nb\nc\nd", func(p *Plan) { p.HeldOut = 0.1 }, "0.1 of 4 lines holds out none"}, {"text,label\na,b", onlyTexts, "labels are not used"},
		{"yes\tthe cat sat\nno\ton", func(p *Plan) { p.Classify, p.Length = true, 4 }, "cut at 4 tokens: 1 of 2"},
		{"yes\ta\t1\nno\tb\t2", classify, "second text of a pair"},
		{"anchor,positive\na,b", func(p *Plan) { p.Columns = map[string]string{"text": "Anchor"} }, ""},
	} {
		plan, got := DefaultPlan(1), ""
		c.change(&plan)
		_, err := Run(bert, strings.NewReader(c.data), t.TempDir(), plan, RunOptions{Warn: func(message string) { got += message }})
		if err != nil || !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%q gives the warning %q and %v, want %q", c.data, got, err, c.want)
		}
	}
}

func TestWhatCannotFitIsRefused(t *testing.T) {
	defer func(usual func() uint64) { availableMemory = usual }(availableMemory)
	availableMemory = func() uint64 { return 16 << 20 }
	_, err := jobOf(t, llama, "1 2 3 4 5 6", func(p *Plan) { p.IDs, p.Batch = true, 65536 })
	testkit.Refused(t, err, "65536 examples at once need")
	j, err := jobOf(t, llama, "1 2 3 4 5 6", func(p *Plan) { p.IDs, p.Accumulate = true, 4096 })
	testkit.Must(t, err)
	_, err = j.model.Backward(slices.Repeat(j.train.Examples, 65536), PassOptions{})
	testkit.Refused(t, err, "65536 examples at once need")
	availableMemory = func() uint64 { return 1 << 10 }
	_, err = Load(llama, LoadOptions{})
	testkit.Refused(t, err, "limit for training in the memory")
}
