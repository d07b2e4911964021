package tokenizer

import (
	"errors"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func mustTokenize(t *testing.T, tok *Tokenizer, text string, opts Options) Encoding {
	t.Helper()
	e, err := tok.Tokenize(text, opts)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestOffsetsAreBytes(t *testing.T) {
	tok := bertFiles.with(configFile, `{"do_lower_case": false}`).mustLoad(t)
	e := mustTokenize(t, tok, "é語 a", Options{Offsets: true})
	if !slices.Equal(e.Offsets, []Span{{}, {0, 2}, {2, 5}, {6, 7}, {}}) || !slices.Equal(e.Words, []int{-1, 0, 1, 2, -1}) ||
		!slices.Equal(e.Special, []bool{true, false, false, false, true}) {
		t.Errorf("got %+v", e)
	}
}

func TestTruncatingPairs(t *testing.T) {
	tok := bertFiles.mustLoad(t)
	for lengths, want := range map[[2]int][2]int{
		{6, 6}: {2, 3}, {7, 6}: {3, 2}, {1, 9}: {1, 4}, {9, 0}: {5, 0}, {2, 3}: {2, 3},
		{2001, 2000}: {3, 2}, {2000, 2000}: {2, 3}, {50001, 50000}: {3, 2},
	} {
		first, second := strings.Repeat("a ", lengths[0]), strings.Repeat("b ", lengths[1])
		e, err := tok.TokenizePair(first, second, Options{MaxTokens: 8, Truncate: true})
		types := slices.Concat(make([]int, want[0]+2), slices.Repeat([]int{1}, want[1]+1))
		if err != nil || !slices.Equal(e.Types, types) || e.Truncated != (lengths != want) {
			t.Errorf("lengths %v: %+v, %v; want lengths %v", lengths, e, err, want)
		}
		if _, err := tok.TokenizePair(first, second, Options{MaxTokens: 8}); errors.Is(err, ErrTooLong) != (lengths != want) {
			t.Errorf("lengths %v, not truncated: %v", lengths, err)
		}
	}
	if _, err := tok.Tokenize("", Options{MaxTokens: 1, Truncate: true}); !errors.Is(err, ErrTooLong) {
		t.Errorf("no room for the special tokens: %v", err)
	}
}

func TestMaxTokens(t *testing.T) {
	for config, want := range map[string]int{`{}`: 0, `{"max_len": 9}`: 9, `{"model_max_length": 512}`: 512, `{"model_max_length": 1e30}`: 0} {
		if got, ok := bertFiles.with(configFile, config).mustLoad(t).MaxTokens(); got != want || ok != (want > 0) {
			t.Errorf("%s: %d, %t", config, got, ok)
		}
	}
}

var families = []string{"bert", "xlm_roberta", "roberta", "modernbert", "llama3", "llama2", "gemma", "marian"}

func TestLiteralTextHasNoSpecialTokens(t *testing.T) {
	for _, name := range families {
		tok := fixture(t, name)
		unknown, hasUnknown := tok.SpecialID(Unknown)
		for _, special := range tok.SpecialIDs() {
			text, _ := tok.Token(special)
			if !slices.Contains(mustTokenize(t, tok, text, Options{Bare: true}).IDs, special) {
				t.Errorf("%s: %s is not found", name, text)
			}
			for _, id := range mustTokenize(t, tok, text, Options{Bare: true, Literal: true}).IDs {
				if slices.Contains(tok.SpecialIDs(), id) && (!hasUnknown || id != unknown) {
					t.Errorf("%s: literal %s gives the special id %d", name, text, id)
				}
			}
		}
	}
}

// Reading only a window of a text must give what reading all of it gives.
func TestLimitKeepsTheTokens(t *testing.T) {
	const size, limit = 3 * minWindow, 40
	gap := strings.Repeat(" ", size)
	texts := []string{strings.Repeat("The séa's 123 ", size/15), "a cat" + gap + "sea", strings.Repeat("thesea海", size/9)}
	for _, name := range []string{"bert", "xlm_roberta", "roberta", "llama2"} {
		tok := fixture(t, name)
		for i, text := range texts {
			whole := mustTokenize(t, tok, text, Options{Bare: true, Offsets: true})
			n := min(limit, len(whole.IDs))
			for left, from := range map[bool]int{false: 0, true: len(whole.IDs) - n} {
				tok.truncateLeft = left
				got := mustTokenize(t, tok, text, Options{Bare: true, Offsets: true, MaxTokens: limit, Truncate: true})
				if left && i == 1 {
					continue // where a run of spaces is cut depends on where it began
				}
				if !slices.Equal(got.IDs, whole.IDs[from:from+n]) || !slices.Equal(got.Offsets[1:], whole.Offsets[from+1:from+n]) {
					t.Errorf("%s, text %d, from the left %t: %v at %v, want %v", name, i, left, got.IDs, got.Offsets, whole.IDs[from:from+n])
				}
			}
		}
	}
}

var hugeUnits = []string{"the sea ", "a", " ", "海", "É", "☃", "\x04", "\u0301", "1"}

func TestLimitBoundsMemory(t *testing.T) {
	const size = 4 << 20
	for name, units := range map[string][]string{"bert": hugeUnits[:5], "xlm_roberta": {"a", "☃"}, "qwen": {" ", "\u0301"}, "llama2": {" "}} {
		tok := fixture(t, name)
		for _, unit := range units {
			text := strings.Repeat(unit, size/len(unit))
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			e := mustTokenize(t, tok, text, Options{MaxTokens: 512, Truncate: true, Offsets: true})
			runtime.ReadMemStats(&after)
			if used := after.TotalAlloc - before.TotalAlloc; used > 10*size || len(e.IDs) > 512 {
				t.Errorf("%s, %+q: %d tokens took %d MB", name, unit, len(e.IDs), used>>20)
			}
		}
	}
}

func TestPatternCannotHang(t *testing.T) {
	t.Parallel()
	_, err := llamaFiles.withPattern("(a+)+b").mustLoad(t).Encode(strings.Repeat("a", 100))
	if err == nil || !strings.Contains(err.Error(), "takes too long") {
		t.Errorf("got %v", err)
	}
}

func BenchmarkTenMegabytesWithLimit(b *testing.B) {
	for _, name := range families {
		for _, unit := range hugeUnits {
			b.Run(name+"/"+unit, func(b *testing.B) {
				tok, text := fixture(b, name), strings.Repeat(unit, 10e6/len(unit))
				b.ReportAllocs()
				for b.Loop() {
					if _, err := tok.Tokenize(text, Options{MaxTokens: 512, Truncate: true, Offsets: true}); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
