package rows

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"unicode/utf16"
)

var (
	one      = []Field{Text}
	pairs    = []Field{First, Second}
	labelled = []Field{Label, First, Second}
)

// read shows each row as its line and its cells.
func read(data string, opts Options, fields []Field) (string, error) {
	table, err := Read(strings.NewReader(data), 1<<20, opts)
	if err != nil {
		return "", err
	}
	rows, err := table.Select(fields...)
	var shown []string
	for _, row := range rows {
		shown = append(shown, fmt.Sprintf("%d:%s", row.Line, strings.TrimRight(strings.Join(row.Cells, "|"), "|")))
	}
	return strings.Join(shown, " "), err
}

func littleEndian(text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\uFEFF" + text)) {
		data = append(data, byte(unit), byte(unit>>8))
	}
	return string(data)
}

func TestRowsAsPeopleSaveThem(t *testing.T) {
	for _, c := range []struct {
		data   string
		opts   Options
		fields []Field
		want   string
	}{
		{"a, b\n\n\"c\"\td \n\n", Options{}, one, "1:a, b 2: 3:\"c\"\td "},
		{"a\rb\nc\r\n", Options{}, one, "1:a\rb 2:c"},
		{"a\rb\r", Options{}, one, "1:a 2:b"},
		{"\uFEFFa\n\uFEFFb", Options{}, one, "1:a 2:b"},
		{littleEndian("Text\tid\r\né😀\t1\r\n"), Options{}, one, "2:é😀"},
		{"text", Options{}, one, "1:text"},
		{"text 1\tyes\ntext 2\tno\ntext 3\tno", Options{}, pairs, "1:text 1|yes 2:text 2|no 3:text 3|no"},
		{"yes\ttext1\nno\ttext2", Options{Format: TSV}, labelled, "1:yes|text1 2:no|text2"},
		{"sentence1\tsentence2\nSentence 1\tSentence 2", Options{}, pairs, "2:Sentence 1|Sentence 2"},
		{"Sentence 1\nSentence 2", Options{}, one, "1:Sentence 1 2:Sentence 2"},
		{"label\ttext\nx\ttext 1\ny\ttext 2", Options{}, labelled, "2:x|text 1 3:y|text 2"},
		{"Well, text, you see, is hard.\nYes", Options{}, one, "1:Well, text, you see, is hard. 2:Yes"},
		{"101,7,102\n101,8,102", Options{}, one, "1:101,7,102 2:101,8,102"},
		{"{braces} too\n{\"x\": 1}", Options{}, one, "1:{braces} too 2:{\"x\": 1}"},
		{"id,text\n1,a", Options{Format: Lines}, one, "1:id,text 2:1,a"},
		{"text\n\"a, b\"\n\"\"\nc", Options{Format: CSV}, one, "2:a, b 3: 4:c"},
		{"\n,TEXT ,Label,\n0,\"a,\n\"\"b\"\"\",x,\n,,,\n1, c, y,\n", Options{}, labelled, "3:x|a,\n\"b\" 6:y|c"},
		{"label;text\nx;a, b", Options{}, labelled, "2:x|a, b"},
		{"idx\tsentence2\tlabel\tSentence 1\n0\tb\tx\ta", Options{}, labelled, "2:x|a|b"},
		{"text\tnote\na\nb\tc", Options{}, one, "2:a 3:b"},
		{"stars,verdict,text\n5,a,b", Options{Columns: map[string]string{"label": "Stars", "pair": "verdict"}}, labelled, "2:5|b|a"},
		{"query,passage\na,b", Options{Columns: map[string]string{"pair": "passage"}}, pairs, "2:a|b"},
		{"positive\tgreat film\nquestion\twhy\n", Options{}, labelled, "1:positive|great film 2:question|why"},
		{"x,\"a, b\"\ny,c", Options{Format: CSV}, labelled, "1:x|a, b 2:y|c"},
		{"x\ta, b", Options{Format: CSV}, labelled, "1:x|a, b"},
		{"\"he said \"\"hi\"\"\"\n\"Go,\" she said\t\"b\"\n\n5\" disk\t\t", Options{}, pairs, "1:he said \"hi\" 2:\"Go,\" she said|b 3: 4:5\" disk"},
		{"x\t\"open\ny\tb \"c\" d", Options{}, labelled, "1:x|\"open 2:y|b \"c\" d"},
		{"x\t\"a\nb\"\ny\tc", Options{}, labelled, "1:x|a\nb 3:y|c"},
		{"\"a\nb\"", Options{Format: TSV}, pairs, "1:a\nb"},
		{"{\"Text\":\" \\u00e9\",\"label\":1,\"x\":{}}\n\n{\"label\":\"y\",\"text\":\"b\",\"text_pair\":\"c\"}", Options{}, labelled, "1:1| é 3:y|b|c"},
		{"[\n {\"input_ids\": [1, 2]},\n {\"input_ids\": [3]}\n]", Options{}, one, "2:[1, 2] 3:[3]"},
	} {
		if got, err := read(c.data, c.opts, c.fields); got != c.want || err != nil {
			t.Errorf("%q gives %q and %v, want %q", c.data, got, err, c.want)
		}
	}
}

func TestAmbiguousRowsAreRefused(t *testing.T) {
	for _, c := range []struct {
		data   string
		opts   Options
		fields []Field
		phrase string
	}{
		{"a\ncaf\xe9", Options{}, one, "line 2 is not UTF-8"},
		{"a\x00b\x00", Options{}, one, "UTF-16 with a byte order mark"},
		{strings.Repeat("a", 1<<20+1), Options{}, one, "limit of 1 MiB"},
		{"a", Options{Format: "xml"}, one, `"xml"`},
		{"text\na", Options{}, one, "may be a header or a text"},
		{"text 1\tyes\nother\tno", Options{}, pairs, "may be a column's name or a text"},
		{"id,text", Options{}, one, "nothing under the header"},
		{"Export\n\nid,text\n1,a", Options{}, one, "line 3 starts a table"},
		{"sep=;\nlabel;text\nx;a", Options{Format: CSV}, labelled, "line 2 starts a table"},
		{"```json\n{\"text\":\"a\"}\n```", Options{}, one, "line 2 starts a table"},
		{"sku,blurb\n1,a b", Options{}, one, `only ["sku" "blurb"]`},
		{"anchor,positive\na,b", Options{}, one, `both "anchor" and "positive"`},
		{"text,Text\na,b", Options{}, one, `both "text" and "Text"`},
		{"id,text\n1,a, b", Options{}, one, "line 2: it has 3 cells between commas, but the header has 2"},
		{"id,text,x\n1,a", Options{}, one, "line 2: it has 2 cells"},
		{"id\ttext\na", Options{}, one, "line 2: it has no tab"},
		{"id,text\n1,a", Options{Columns: map[string]string{"text": "body"}}, one, `no column is named "body"`},
		{"id,text\n1,a", Options{Columns: map[string]string{"label": "id"}}, one, "only a text"},
		{"a\nb", Options{Columns: map[string]string{"text": "body"}}, one, "needs a header"},
		{"x,a b\ny,c d", Options{}, labelled, "line 1: it has no tab"},
		{"a\tb\tc", Options{}, pairs, "3 cells between tabs, but without a header it must have a text and perhaps a pair"},
		{"\"It was\nlong ago\"", Options{}, pairs, "lines 1 to 2 may be one cell"},
		{"x\t\"a\ny\tb\"", Options{}, labelled, "lines 1 to 2 may be one cell"},
		{"{\"text\":\"a\"}\nb", Options{}, one, "line 2: it is no JSON object"},
		{"{\"text\":\"a\"}\n]", Options{}, one, "something follows"},
		{"[{\"text\":\"a\"}", Options{}, one, "does not end"},
		{"{\"text\":\"a\"}\n{\"text\":null}", Options{}, one, `line 2: it has no "text"`},
		{"{\"text\":[\"a\"]}", Options{}, one, "must be a text"},
		{"{\"messages\":[]}", Options{}, one, `only ["messages"]`},
	} {
		if got, err := read(c.data, c.opts, c.fields); err == nil || !strings.Contains(err.Error(), c.phrase) {
			t.Errorf("%.60q gives %q and %v, want an error with %q", c.data, got, err, c.phrase)
		}
	}
}

func TestEachLineDoesNotWaitForTheNext(t *testing.T) {
	in, typed := io.Pipe()
	go func() { _, _ = typed.Write([]byte("a\n")) }()
	if err := EachLine(in, 1<<20, errors.New); err == nil || err.Error() != "a" {
		t.Errorf("got %v, want the line", err)
	}
	err := EachLine(strings.NewReader("a\n"+strings.Repeat("b", 2<<20)), 1<<20, func(string) error { return nil })
	if err == nil || err.Error() != "line 2 is over the limit of 1 MiB" {
		t.Errorf("a long line gives %v", err)
	}
}
