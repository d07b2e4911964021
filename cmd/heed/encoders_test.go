package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testing/modelkit"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models/ponet"
)

const smallRoBERTa, smallPoNet = "../../testdata/models/roberta", "../../testdata/models/ponet"

// robertaWithTokenizer returns a folder whose model has four more ids than its tokenizer.
func robertaWithTokenizer(t *testing.T) string {
	dir := modelkit.RoBERTa(modelkit.EncoderShape{Layers: 1, Width: 8, Heads: 2, Inner: 8, Vocab: 364, Positions: 40}).Write(t)
	testkit.Must(t, os.CopyFS(dir, os.DirFS("../../testdata/tokenizers/byte_level")))
	return dir
}

func tableCells(output string) (rows [][]string) {
	for line := range strings.Lines(output) {
		rows = append(rows, strings.Split(strings.TrimSuffix(line, "\n"), "\t"))
	}
	return rows
}

func TestFillMaskListsEveryTokenInItsOwnCell(t *testing.T) {
	rows := tableCells(succeeds(t, "fill-mask", "-model", robertaWithTokenizer(t), "-top", "999", "a <mask>", "b<mask>"))
	if len(rows) != 2*364 {
		t.Fatalf("%d lines, want one for each mask and token", len(rows))
	}
	sum, previous, texts := 0.0, 1.0, map[string]string{}
	for i, row := range rows {
		if len(row) != 4 || row[0] != strconv.Itoa(1+i/364) {
			t.Fatalf("line %d is %q", i, row)
		}
		p, err := strconv.ParseFloat(row[1], 64)
		if err != nil || p > previous && i != 364 {
			t.Fatalf("line %d has probability %s after %v", i, row[1], previous)
		}
		sum, previous, texts[row[2]] = sum+p, p, row[3]
	}
	testkit.Close(t, "sum", []float32{float32(sum)}, []float32{2}, 1e-3, 0)
	if texts["202"] != `"\t"` || texts["203"] != `"\n"` || texts["363"] != "" {
		t.Errorf("a tab, a newline and no token show as %q, %q and %q", texts["202"], texts["203"], texts["363"])
	}
}

func TestFillMaskOnIDs(t *testing.T) {
	rows := tableCells(succeeds(t, "fill-mask", "-model", smallRoBERTa, "-ids", "-mask-id", "176", "[0, 176, 2]"))
	if len(rows) != 5 || rows[0][2] != "182" { // transformers' choice
		t.Errorf("got %q", rows)
	}
}

func TestEmbedPrintsTheModelsVectors(t *testing.T) {
	model, err := ponet.Load(smallPoNet)
	testkit.Must(t, err)
	for name, pooling := range map[string]ponet.Pooling{"mean": ponet.Mean, "first": ponet.First, "pooler": ponet.Pooler} {
		want, err := model.Embed([]ponet.Sequence{{IDs: []int{101, 16, 102}}}, pooling, ponet.Options{})
		testkit.Must(t, err)
		got := tableCells(succeeds(t, "embed", "-model", smallPoNet, "-pooling", name, "-ids", "101", "16,102"))
		if len(got) != 1 || fmt.Sprint(got[0]) != fmt.Sprint(want.Data) {
			t.Errorf("%s: got %v, want %v", name, got, want.Data)
		}
	}
}

func TestTextAsPeopleSaveIt(t *testing.T) {
	dir := robertaWithTokenizer(t)
	for command, args := range map[string][]string{"embed": {"a <mask>", "é b"}, "fill-mask": {"a <mask>\né", "b"}} {
		want := succeeds(t, append([]string{command, "-model", dir}, args...)...)
		for _, input := range []string{"a <mask>\né b", "a <mask>\né b\n", "\uFEFFa <mask>\r\né b\r\n", "a <mask>\né b\n\n \n",
			"\xff\xfea\x00 \x00<\x00m\x00a\x00s\x00k\x00>\x00\n\x00\xe9\x00 \x00b\x00"} {
			if _, got, message := heed(input, command, "-model", dir); got != want {
				t.Errorf("%s of %q gives %q %s, want %q", command, input, got, message, want)
			}
		}
		for input, phrase := range map[string]string{
			"a\x00b\x00": "UTF-16", "caf\xe9": "not UTF-8", strings.Repeat("a", maxInput+1): "16 MiB",
		} {
			if status, out, message := heed(input, command, "-model", dir); status != 1 || out != "" || !strings.Contains(message, phrase) {
				t.Errorf("%s of %.9q gives status %d, %q and %q", command, input, status, out, message)
			}
		}
	}
}

func TestEncoderCommandsRefuse(t *testing.T) {
	dir, long := robertaWithTokenizer(t), strings.Repeat("<mask>", 39)
	fails(t, 2, "-model MODEL is required", "embed", "a")
	fails(t, 2, "-threads is -1", "fill-mask", "-model", dir, "-threads", "-1")
	fails(t, 2, "-top is 0", "fill-mask", "-model", dir, "-top", "0")
	fails(t, 2, "-mask-id", "fill-mask", "-model", dir, "-ids", "0")
	fails(t, 2, `-pooling is "max"`, "embed", "-model", dir, "-pooling", "max")
	fails(t, 2, "is for PoNet", "embed", "-model", dir, "-pooling", "pooler")
	fails(t, 1, "with -ids", "embed", "-model", smallRoBERTa, "a")
	fails(t, 1, `it has "a"`, "embed", "-model", dir, "-ids", "0", "a")
	fails(t, 1, "token id 364", "embed", "-model", dir, "-ids", "364")
	fails(t, 1, "no text", "embed", "-model", dir)
	fails(t, 1, "text 2: 41 tokens", "embed", "-model", dir, "a", long)
	fails(t, 1, "41 tokens", "fill-mask", "-model", dir, long)
	fails(t, 1, `no "<mask>"`, "fill-mask", "-model", dir, "a [MASK]")
	fails(t, 1, "heed embed", "fill-mask", "-model", smallPoNet, "a")
}

func TestBadIDsAreFoundByTheirLine(t *testing.T) {
	status, stdout, stderr := heed("0 5\n0 x\n0 6\n", "embed", "-model", smallRoBERTa, "-ids")
	if status != 1 || stdout != "" || !strings.Contains(stderr, "text 2: ") || !strings.Contains(stderr, `"x"`) {
		t.Errorf("status %d, with %q and %q", status, stdout, stderr)
	}
}
