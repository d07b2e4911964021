package jinja

import (
	"encoding/json"
	"errors"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/heed/heed/internal/testing/testkit"
)

func read(t testing.TB, name string) []byte {
	data, err := os.ReadFile("testdata/" + name)
	testkit.Must(t, err)
	return data
}

func smallTemplates(t testing.TB) []string {
	lines := strings.Split(strings.TrimSuffix(string(read(t, "templates.txt")), "\n"), "\n")
	return each(lines, func(line string) string { return strings.ReplaceAll(line, "⏎", "\n") })
}

func render(t testing.TB, source string, variables []byte) (Text, error) {
	values, err := FromJSON(variables, Foreign)
	testkit.Must(t, err)
	template, err := Parse(source)
	if err != nil {
		return Text{}, err
	}
	return template.Render(values.(*Dict), time.Date(2026, 3, 4, 5, 6, 0, 0, time.UTC))
}

// scripts/golden/chat.py records transformers' outputs, with null for an error.
func TestTemplatesRunAsInTransformers(t *testing.T) {
	var outputs []*string
	testkit.Must(t, json.Unmarshal(read(t, "outputs.json"), &outputs))
	for i, source := range smallTemplates(t) {
		for _, source := range []string{source, strings.ReplaceAll(source, "\n", "\r\n")} {
			got, err := render(t, source, read(t, "variables.json"))
			if want := outputs[i]; want == nil && err == nil {
				t.Errorf("%s\ngives %q, want an error", source, got)
			} else if want != nil && (err != nil || got.s != *want) {
				t.Errorf("%s\ngives %q (%v)\n want %q", source, got, err, *want)
			}
		}
	}
}

func TestForeignTextStaysForeign(t *testing.T) {
	for source, want := range map[string]string{
		`<{{ x }}>`:                       "<«a b»>",
		`{{ ('1' + x ~ 2)|upper }}`:       "1«A B»2",
		`{{ x.split()|join('-') }}`:       "«a»-«b»",
		`{{ ('<' + x)[::-1] }}`:           "«b a»<",
		`{{ x.replace(' ', '_') * 2 }}`:   "«a»_«ba»_«b»",
		`{{ d|tojson }}{{ d }}`:           `{"«k»": "«\n»"}{'«k»': '«\n»'}`,
		`{{ '<{}>%s'.format(x) % x[0] }}`: "<«a b»>«a»",
		`{{ ('ß' + x).upper() }}`:         "«SSA B»",
		`{{ dict(**d)|first }}`:           "«k»",
		`{{ strftime_now(x) }}`:           "«a b»",
		`{% macro f(v) %}({{ v|trim('a') }}){% endmacro %}{% set y %}{{ f(x) }}{% endset %}{{ y|indent(1, true) }}`: " (« b»)",
	} {
		text, err := render(t, source, []byte(`{"x": "a b", "d": {"k": "\n"}}`))
		got, done := "", 0
		for start, end := range text.ForeignSpans() {
			got, done = got+text.s[done:start]+"«"+text.s[start:end]+"»", end
		}
		if got += text.s[done:]; err != nil || got != want {
			t.Errorf("%s gives %s (%v), want %s", source, got, err, want)
		}
	}
}

func TestTimeAndMemoryAreBounded(t *testing.T) {
	const big = `{% set s = 'a' * 1000000 %}{% set l = range(99999)|list %}`
	repeated := func(start, change string) string {
		return `{% set ns = namespace(v=` + start + `) %}{% for i in range(9999) %}{% set ns.v = ` + change + ` %}{% endfor %}`
	}
	for _, source := range []string{
		`{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}`,
		`{{ "a" * 10000000000 }}`, `{{ [1] * 10000000000 }}`, `{{ range(10 ** 12) }}`, `{{ 9 ** 9999999999 }}`,
		repeated(`'a'`, `ns.v + ns.v`), repeated(`'a'`, `ns.v ~ ns.v`), repeated(`[1]`, `ns.v + ns.v`), repeated(`2`, `ns.v * ns.v`),
		repeated(`'"'`, `ns.v|tojson`), repeated(`1`, `[ns.v]`) + `{{ ns.v }}`, repeated(`1`, `{'a': ns.v}`) + `{{ ns.v|tojson }}`,
		repeated(`1`, `[ns.v, ns.v] if i < 60 else ns.v`) + `{{ ns.v == ns.v }}`,
		`{% set ns = namespace() %}{% set ns.me = ns %}{{ ns }}`,
		`{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}`, `{% macro f(a=f()) %}{% endmacro %}{{ f() }}`,
		`{% macro f(n) %}{{ f(n - 1) ~ f(n - 1) if n }}{% endmacro %}{{ f(60) }}`,
		`{% for x in [1] recursive %}{{ loop([1]) }}{% endfor %}`,
		big + `{% for i in l %}{{ s }}{% endfor %}`, big + `{{ l|join(s) }}`, big + `{{ s.replace('a', s) }}`,
		big + `{{ ('\n' * 9999)|indent(s, blank=true) }}`, big + `{{ l|tojson(indent=s) }}`, big + `{{ s.strip('b' * 999999 + 'a') }}`,
		big + `{% for i in l if 'b' in s %}{% endfor %}`, big + `{% for i in l if -1 in l %}{% endfor %}`, big + `{{ (s * 9)|list }}`,
		big + `{{ ([s] * 9999)|map('upper')|list }}`, big + `{{ ([l] * 9999)|sum(start=[]) }}`,
		`{{ '%9999999999s' % 1 }}`, `{{ '{:.9999999999f}'.format(1.0) }}`, `{{ 'a'|center(10 ** 10) }}`, `{{ [1]|batch(10 ** 10, 0) }}`,
		`{{ ` + strings.Repeat("(", 9999) + `}}`, `{{ ` + strings.Repeat("-", 9999) + `1}}`, `{{ 1` + strings.Repeat("+1", 9999) + ` }}`,
		strings.Repeat(`{% if 1 %}`, 9999),
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := render(t, source, []byte("{}"))
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; !errors.Is(err, ErrLimit) || used > 3*baseBytes {
			t.Errorf("%.200s allocates %d MiB in all, and gives the error %v", source, used>>20, err)
		}
	}
}

// Whatever a template says, it causes no panic, and its text reaches an error only in quotes.
func FuzzTemplates(f *testing.F) {
	for _, source := range smallTemplates(f) {
		f.Add(source)
	}
	for _, source := range []string{`{{ raise_exception('\x1b[2J') }}`, "{{ \x1b }}", `{{ data['\x1b'].a }}`, `{{ [1]|map('\x1b')|list }}`} {
		f.Add(source)
	}
	variables := read(f, "variables.json")
	f.Fuzz(func(t *testing.T, source string) {
		if _, err := render(t, source, variables); err != nil && strings.ContainsAny(err.Error(), "\x1b\n\r") {
			t.Errorf("the error is %q", err)
		}
	})
}
