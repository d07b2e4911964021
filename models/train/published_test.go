package train

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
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
