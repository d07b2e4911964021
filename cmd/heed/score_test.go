package main

import (
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testing/modelkit"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models/transformerxl"
)

func TestScoreStream(t *testing.T) {
	dir, ids := modelkit.TransformerXL(1, 1, 4, 200).Write(t), modelkit.IDs(1500, 200) // more than one read's worth
	model, err := transformerxl.Load(dir)
	testkit.Must(t, err)
	stream, err := model.NewStream(transformerxl.StreamConfig{SegmentLength: 64, MemoryLength: 5})
	testkit.Must(t, err)
	scores, err := stream.Score(ids, transformerxl.Options{})
	testkit.Must(t, err)
	total := 0.0
	for _, score := range scores {
		total += float64(score)
	}
	want := fmt.Sprintf("tokens\t1499\nlog-probability\t%.4f\nperplexity\t%.4f\n", total, math.Exp(-total/1499))

	args, list := []string{"score", "-model", dir, "-ids", "-segment", "64", "-memory", "5"}, fmt.Sprint(ids)
	if got := succeeds(t, append(args, list)...); got != want {
		t.Errorf("arguments give %q, want %q", got, want)
	}
	for _, input := range []string{list, strings.ReplaceAll(list, " ", ","), "\uFEFF" + strings.ReplaceAll(strings.Trim(list, "[]"), " ", "\r\n") + "\r\n"} {
		if _, got, message := heed(input, args...); got != want {
			t.Errorf("input %.20q gives %q and %q, want %q", input, got, message, want)
		}
	}
	if status, got, message := heed(strings.Repeat("100 ", 2000)+"200", args...); status != 1 || got != "" || !strings.Contains(message, "token id 200") {
		t.Errorf("a late bad id gives status %d, output %q and message %q", status, got, message)
	}
}

func TestScoreEachToken(t *testing.T) {
	const text = "the\tend of it"
	lines := strings.Split(strings.TrimSpace(succeeds(t, "score", "-model", llamaWithTokenizer(t), "-each", text)), "\n")
	tokens, joined, total := lines[:len(lines)-3], "", 0.0
	for _, line := range tokens {
		var id int
		var score float64
		var piece string
		_, err := fmt.Sscanf(line, "%d\t%f\t%q", &id, &score, &piece)
		testkit.Must(t, err)
		joined, total = joined+piece, total+score
	}
	reported, err := strconv.ParseFloat(strings.TrimPrefix(lines[len(tokens)+1], "log-probability\t"), 64)
	testkit.Must(t, err)
	if !strings.HasSuffix(joined, text) || !(math.Abs(total-reported) <= 0.01) || !(total < 0) || lines[len(tokens)] != fmt.Sprint("tokens\t", len(tokens)-1) {
		t.Errorf("the output is %q", lines)
	}
}

func TestScoreRefuses(t *testing.T) {
	fails(t, 2, "only for Transformer-XL", "score", "-model", cohere2Folder, "-memory", "4")
	fails(t, 2, "segment length is -1", "score", "-model", xlFolder, "-segment", "-1")
	fails(t, 1, "needs 2 or more", "score", "-model", cohere2Folder, "-ids", "1")
	fails(t, 1, "needs 2 or more", "score", "-model", xlFolder, "-ids")
	fails(t, 1, "512 positions", "score", "-model", cohere2Folder, "-ids", fmt.Sprint(make([]int, 513)))
	fails(t, 2, "needs -source", "score", "-model", marianFolder, "-ids", "1", "2")
}

func TestScoreStreamKeepsSpecialTokensLiteral(t *testing.T) {
	dir := modelkit.TransformerXL(1, 1, 4, 200).Write(t)
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "vocab.txt"), []byte("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\n[\n]\nsep\n"), 0o600))
	testkit.Must(t, os.WriteFile(filepath.Join(dir, "tokenizer_config.json"), []byte(`{"tokenizer_class": "BertTokenizer"}`), 0o600))
	for flag, want := range map[string]string{"-literal=false": "tokens\t2\n", "-literal": "tokens\t4\n"} {
		if got := succeeds(t, "score", "-model", dir, flag, "[SEP]"); !strings.HasPrefix(got, want) {
			t.Errorf("%s gives %q, want %q first", flag, got, want)
		}
	}
}
