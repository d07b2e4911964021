package grammar_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models/grammar"
	"github.com/heed/heed/models/tokenizer"
)

func compile(t *testing.T, schema string) *grammar.Grammar {
	t.Helper()
	g, err := grammar.Schema([]byte(schema))
	testkit.Must(t, err)
	return g
}

var cases = []struct{ schema, fit, unfit string }{
	{`{"type":"object","properties":{"b":{"type":"integer"},"a":{"type":["string","null"],"maxLength":3},"c":{"type":"boolean"}},"required":["a"],"additionalProperties":false}`,
		`{"a":null}|{"b": -3, "a": "é\n😀"}|{"a":"","c":true}`, `{}|{"b":1}|{"a":"four"}|{"a":null,}|{"a":null,"d":1}|{"b":01,"a":null}|{  "a":null}`},
	{`{"type":"string","minLength":18,"maxLength":20}`, `"123456789012345678"`, `"12345678901234567"|"123456789012345678901"`},
	{`{"type":"string","pattern":"^[a-c\"]+\\u00e9?$","minLength":2,"maxLength":4}`, `"a\""|"abcé"`, `"a"|"abcab"|"ad"|"a""`},
	{`{"type":"string","pattern":"\\d-","maxLength":5}`, `"x1-y"|"1-"`, `"x-1"|""`},
	{`{"type":"array","items":{"enum":["x<",1.0,null,{"a": [1]}]},"minItems":1,"maxItems":2}`, `["x<"]|[1, {"a":[1]}]`, `[]|[1,1,1]|["y"]`},
	{`{"type":"array","prefixItems":[{"const":1},{"type":"null"}],"items":false}`, `[]|[1]|[1,null]`, `[null]|[1,null,1]`},
	{`{"type":"string","enum":["a","bb",3],"minLength":2}`, `"bb"`, `"a"|3`},
	{`{"$defs":{"n":{"anyOf":[{"type":"null"},{"type":"object","properties":{"k":{"$ref":"#/$defs/n"}},"required":["k"]}]}},"$ref":"#/$defs/n"}`, `null|{"k":{"k":null}}`, `{"k":{}}`},
	{`{"type":"object","additionalProperties":{"type":"number","exclusiveMinimum":-0.5,"maximum":12.25}}`, `{}|{"x":-0.49,"y":12.250}`, `{"x":-0.5}|{"x":12.251}|{"x":1.}`},
	{`{"anyOf":[{"type":"array","items":false,"minItems":1},{"type":"integer","minimum":1e20}]}`, `100000000000000000000`, `[|99`},
}

func TestSchemas(t *testing.T) {
	for _, c := range append(cases[:len(cases):len(cases)], []struct{ schema, fit, unfit string }{
		{`{"format":"date-time"}`, `"2024-02-29T23:59:59.5+01:00"`, `"2023-02-29T00:00:00Z"|"2024-04-31T00:00:00Z"`},
		{`{"format":"ipv4","maxLength":8}`, `"10.0.0.1"`, `"10.0.0.10"|"10.0.0"`},
		{`{"const":2,"enum":[1,2]}`, `2`, `1`},
		{`{"type":"integer","maximum":-3,"multipleOf":2}`, `-4|-1000`, `-2|-5|4`},
		{`{"pattern":"^a.b$"}`, `"a b"|"a\tb"`, `"a\nb"|"a\rb"|"a\u2028b"`},
		{`{"type":["array","string","null"],"minItems":2,"maxItems":1,"minLength":2,"maxLength":1}`, `null`, `[1]|[1,1]|"a"|"aa"`},
		{`{"format":"email"}`, `"a.b@c-d.org"`, `"a@b"|"a..b@c.d"`},
		{`{"format":"ipv4"}`, `"10.0.255.1"`, `"256.0.0.1"`},
		{`{"format":"ipv6"}`, `"::1"|"fe80::1:2"`, `"1::2::3"`},
		{`{"format":"duration"}`, `"P1DT2H"`, `"P"`},
		{`{}`, `[{"a":[1e5,"\\"]}]|-0.5`, `[|nul`},
	}...) {
		g := compile(t, c.schema)
		for want, texts := range map[bool]string{true: c.fit, false: c.unfit} {
			for text := range strings.SplitSeq(texts, "|") {
				if g.Matches(text) != want {
					t.Errorf("%s: that %s fits should be %v", c.schema, text, want)
				}
			}
		}
	}
}

func TestRangesOfNumbers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 20 {
		low, step := random.IntN(300)-200, 1+random.IntN(30) // in tenths
		high, integer := low+300+random.IntN(900), random.IntN(2) == 0
		schema := fmt.Sprintf(`{"type":%q,"exclusiveMinimum":%v,"maximum":%v,"multipleOf":%v}`,
			map[bool]string{true: "integer", false: "number"}[integer], float64(low)/10, float64(high)/10, float64(step)/10)
		g := compile(t, schema)
		for x := low - 20; x < high+20; x += 1 + int(math.Abs(float64((x-low)*(x-high))))/20000 {
			if want := low < x && x <= high && x%step == 0 && (!integer || x%10 == 0); g.Matches(fmt.Sprint(float64(x)/10)) != want {
				t.Fatalf("%s: that %v fits should be %v", schema, float64(x)/10, want)
			}
		}
	}
}

// wander writes a text of random allowed tokens.
func wander(t *testing.T, g *grammar.Grammar, words *tokenizer.Tokenizer, random *rand.Rand) (text string) {
	for m := g.Start(words); ; {
		mask, complete, err := m.Allowed()
		testkit.Must(t, err)
		var allowed, closing []int
		for id := range words.Size() {
			if mask[id/64]>>(id%64)&1 == 0 {
				continue
			}
			if allowed = append(allowed, id); strings.ContainsAny(words.Bytes(id), `"]}`) {
				closing = append(closing, id)
			}
		}
		if complete && (allowed == nil || random.IntN(4) == 0) {
			return text
		} else if allowed == nil {
			t.Fatalf("%q is a dead end", text)
		}
		if closing != nil && random.IntN(4) == 0 {
			allowed = closing
		}
		id := allowed[random.IntN(len(allowed))]
		m.Accept(id)
		text += words.Bytes(id)
	}
}

func TestMasksLeadOnlyToTextsThatFit(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for _, name := range []string{"llama3", "byte_fallback"} {
		words, err := tokenizer.Load("../../testdata/tokenizers/" + name)
		testkit.Must(t, err)
		for _, c := range cases {
			var schema jsonschema.Schema
			testkit.Must(t, json.Unmarshal([]byte(strings.ReplaceAll(c.schema, `\\u00e9`, "é")), &schema))
			validator, err := schema.Resolve(nil)
			testkit.Must(t, err)
			g := compile(t, c.schema)
			for range 15 {
				var value any
				text := wander(t, g, words, random)
				testkit.Must(t, json.Unmarshal([]byte(text), &value))
				if err := validator.Validate(value); err != nil {
					t.Errorf("%s: %s: %v", c.schema, text, err)
				}
			}
		}
		const pattern = `(?i:straße) [\x{7f0}-\x{10020}]{2}|\pL\d?`
		g, err := grammar.Regexp(pattern)
		testkit.Must(t, err)
		whole := regexp.MustCompile(`^(` + pattern + `)$`)
		for range 20 {
			if text := wander(t, g, words, random); !whole.MatchString(text) {
				t.Errorf("%q does not match", text)
			}
		}
	}
}

func TestGoTypes(t *testing.T) {
	g, err := grammar.For[struct {
		Name string
		Age  uint8 `json:"age,omitempty"`
		Tags []string
	}]()
	testkit.Must(t, err)
	if !g.Matches(`{"Name":"a","age":255,"Tags":["b"]}`) || !g.Matches(`{"Name":"a","Tags":[]}`) || g.Matches(`{"Name":"a","age":256,"Tags":[]}`) {
		t.Error("the grammar is not the type's")
	}
}

type mood int

func (*mood) UnmarshalText([]byte) error { return nil }

func TestGoTypesThatDecodeThemselves(t *testing.T) {
	g, err := grammar.For[struct {
		When   []*time.Time    `json:",omitempty"`
		Mood   mood            `json:",omitempty"`
		Rest   json.RawMessage `json:",omitempty"`
		Hidden big.Int         `json:"-"`
	}]()
	testkit.Must(t, err)
	for text, want := range map[string]bool{
		`{"When":["2024-02-28T10:00:00Z",null]}`: true, `{"When":["tomorrow"]}`: false, `{"Mood":"glad"}`: true, `{"Mood":1}`: false, `{"Rest":{"a":[true]}}`: true,
	} {
		if g.Matches(text) != want {
			t.Errorf("%s matches: %v", text, !want)
		}
	}
	_, err = grammar.For[map[string]big.Int]()
	testkit.Refused(t, err, "big.Int")
	_, err = grammar.For[struct {
		N int `json:"n,string"`
	}]()
	testkit.Refused(t, err, "field N")
	type Inner struct{ A int }
	_, err = grammar.For[struct {
		Inner `json:"inner"`
	}]()
	testkit.Refused(t, err, "field Inner")
}

func TestRefusals(t *testing.T) {
	for schema, cause := range map[string]string{
		`{"properties":{"a":{"not":{}}}}`: `#/properties/a: the keyword "not"`, `{"uniqueItems":true}`: "uniqueItems", `{"format":"iri"}`: "iri",
		`{"$ref":"other.json"}`: "$ref", `{"$ref":"#"}`: "no text", `{"minimum":2,"maximum":1}`: "no text", `{"pattern":"\\bx"}`: `\b`, `{`: "JSON",
		`{"minLength":-1}`: "minLength", `{"minimum":"1"}`: "minimum", `{"pattern":"a","maxLength":1000000}`: "states", `{"type":"text"}`: "text",
		`{"pattern":"a","format":"date"}`: "beside pattern", `{"pattern":1}`: "must be a string", `{"enum":1}`: "must be a list", `{"items":1}`: "must be an object",
		`{"allOf":[{},{}]}`: "one schema", `{"anyOf":{}}`: "list of schemas", `{"anyOf":[{}],"minimum":1}`: `"minimum" is not supported beside`,
		`{"type":"integer","multipleOf":0}`: "above 0", `{"required":"a"}`: "required", `{"$ref":"#/$defs/absent"}`: "absent", "\"\xff\"": "UTF-8",
		strings.Repeat(`{"items":`, 200) + "{}" + strings.Repeat("}", 200): "deep",
	} {
		_, err := grammar.Schema([]byte(schema))
		testkit.Refused(t, err, cause)
	}
}

// A multilingual vocabulary reaches each range of a large class, at each place in a token.
func TestLargeClassesOnAManyScriptVocabulary(t *testing.T) {
	tokens, letters := []string{"<unk>", `"`}, []string(nil)
	for r := range rune(0x20000) {
		if unicode.IsLetter(r) && (r%16 == 0 || !unicode.IsLetter(r+1)) {
			letters = append(letters, string(r))
		}
	}
	for before := range 12 {
		for _, letter := range letters {
			tokens = append(tokens, strings.Repeat("a", before)+letter)
		}
	}
	words, err := tokenizer.FromGGUF(map[string]any{
		"tokenizer.ggml.model": "llama", "tokenizer.ggml.tokens": tokens, "tokenizer.ggml.scores": make([]float32, len(tokens)),
	})
	testkit.Must(t, err)
	for _, pattern := range []string{`^\\p{L}{3,30}$`, `\\p{L}{20}`} {
		m := compile(t, `{"pattern":"`+pattern+`"}`).Start(words)
		m.Accept(1)
		mask, _, err := m.Allowed()
		testkit.Must(t, err)
		if last := len(tokens) - 1; mask[last/64]>>(last%64)&1 == 0 {
			t.Errorf("%s does not allow %q", pattern, tokens[last])
		}
	}
}

// Each length is a state of its own, so the grammar must forget old ones in the middle of the list.
func TestALongListIsStillCounted(t *testing.T) {
	g := compile(t, `{"type":"array","items":{"const":1},"minItems":3000,"maxItems":3000}`)
	for length, want := range map[int]bool{2999: false, 3000: true, 3001: false} {
		if g.Matches("[1"+strings.Repeat(",1", length-1)+"]") != want {
			t.Errorf("that %d items fit should be %v", length, want)
		}
	}
}
