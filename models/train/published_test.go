package train

import (
	"fmt"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testing/modelkit"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models/tokenizer"
)

func TestSavedDataGivesTheCleanExamples(t *testing.T) {
	const turn = `[{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]`
	words := strings.Repeat("the\tO\ncat\tB-X\n\n", 3)
	for _, c := range []struct{ folder, format, saved, clean string }{
		{bert, "", "word\ttag\n" + words, words}, {bert, "", "tokens\tner_tags\n" + words, words}, {bert, "", "text\tO\n" + words, "text O\n" + words},
		{chatModel, "csv", "messages\n\"" + strings.ReplaceAll(turn, `"`, `""`) + "\"\n", `{"messages": ` + turn + "}"},
		{
			chatModel, "", `{"prompt": "a", "completion": "[{\"role\": \"cat\"}]"}`,
			`{"messages": [{"role": "user", "content": "a"}, {"role": "assistant", "content": "[{\"role\": \"cat\"}]"}]}`,
		},
	} {
		want, err := jobOf(t, c.folder, c.clean, asTexts)
		testkit.Must(t, err)
		got, err := jobOf(t, c.folder, c.saved, func(p *Plan) { p.Format = c.format })
		if err != nil || !reflect.DeepEqual(got.train.Examples, want.train.Examples) {
			t.Errorf("%q differs from the clean file (%v)", c.saved, err)
		}
	}
}

func TestWhatWouldTeachSomethingElseIsRefused(t *testing.T) {
	for _, c := range []struct{ folder, rows, want string }{
		{bert, "query,pos\na,['b']", "line 2: \"['b']\" must be"}, {bert, `{"query": "a", "pos": "b", "neg": [{"text": "c"}]}`, "JSON list of texts"},
		{chatModel, "prompt,completion\n\"[{'role': 'user', 'content': 'a'}]\",b", "line 2: its messages must be"},
		{chatModel, `{"prompt": [{"role": "user", "content": "a"}, {"content": "b"}], "completion": "c"}`, "message 2 has no role"},
		{chatModel, `{"conversations": [{"from": "human", "value": "a"}, {"from": "gpt", "value": "b", "weight": 0}]}`, "no reply"},
		{chatModel, `{"conversations": [{"from": "human", "value": "a"}, {"from": "gpt", "content": "b"}]}`, `no "value"`},
		{chatModel, `{"messages": [{"role": "user", "content": "a"}, {"role": "assistant", "text": "b"}]}`, `no "content"`},
		{published + "qwen3-verdict", "anchor,positive\na,b", "it is a reranker"},
		{published + "qwen3-verdict", "query,passage,score\na,b,1", "only an encoder"},
	} {
		if _, err := jobOf(t, c.folder, c.rows, asTexts); !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%q gives %v, and not %q", c.rows, err, c.want)
		}
	}
}

func TestSystemAndInputColumnsJoinTheConversation(t *testing.T) {
	const system, turn = `{"role": "system", "content": "s"}, `, `{"role": "user", "content": "a\n\nc"}, {"role": "assistant", "content": "b"}`
	want, err := jobOf(t, chatModel, `{"messages": [`+system+turn+`]}`, asTexts)
	testkit.Must(t, err)
	for _, rows := range []string{`{"system": "s", "messages": [` + turn + `]}`, "system,instruction,input,output\ns,a,c,b"} {
		if got, err := jobOf(t, chatModel, rows, asTexts); err != nil || !reflect.DeepEqual(got.train.Examples, want.train.Examples) {
			t.Errorf("%q differs from the conversation (%v)", rows, err)
		}
	}
}

func TestRepliesAreCutAtTheLength(t *testing.T) {
	const rows = "prompt,completion\na,b c d e f g\na a a a a a a a a a,b"
	whole, err := jobOf(t, chatModel, rows, asTexts)
	testkit.Must(t, err)
	cut, err := jobOf(t, chatModel, rows, func(p *Plan) { p.Length = 10 })
	testkit.Must(t, err)
	first := whole.train.Examples[0]
	if want := []Example{{IDs: first.IDs[:10], Labels: first.Labels[:10]}}; len(whole.train.Examples) != 2 || !reflect.DeepEqual(cut.train.Examples, want) {
		t.Errorf("the examples are %v, want %v", cut.train.Examples, want)
	}
}

// Without a template, nothing else would teach a model where to stop.
func TestPlainTextsAndCompletionsLearnTheEndToken(t *testing.T) {
	const source = "../../testdata/tokenizers/byte_fallback"
	words, err := tokenizer.Load(source)
	testkit.Must(t, err)
	folder := modelkit.Llama(modelkit.DecoderShape{Layers: 1, Heads: 2, KVHeads: 2, HeadSize: 8, Words: words.Size(), Positions: 64}).Write(t)
	testkit.Must(t, os.CopyFS(folder, os.DirFS(source)))
	prompt, err := words.Encode("the cat")
	testkit.Must(t, err)
	ids, err := words.Encode("the cat sat")
	testkit.Must(t, err)
	end, _ := words.SpecialID(tokenizer.EOS)
	for rows, unlearned := range map[string]int{"the cat sat": 1, "<s> the cat sat</s>": 1, `{"prompt": "the cat", "completion": " sat"}`: len(prompt)} {
		j, err := jobOf(t, folder, rows, func(p *Plan) { p.SpecialTokens = true })
		testkit.Must(t, err)
		want := []Example{{IDs: ids, Labels: slices.Concat(slices.Repeat([]int{Ignored}, unlearned-1), ids[unlearned:], []int{end})}}
		if !reflect.DeepEqual(j.train.Examples, want) {
			t.Errorf("%q gives %v, want %v", rows, j.train.Examples, want)
		}
	}
}
