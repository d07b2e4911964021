package tokenizer

import (
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"unicode/utf8"
)

func fixture(tb testing.TB, name string) *Tokenizer {
	tb.Helper()
	tok, err := Load("../../testdata/tokenizers/" + name)
	if err != nil {
		tb.Fatal(err)
	}
	return tok
}

func TestBadInput(t *testing.T) {
	tok := byteLevelFiles.mustLoad(t)
	_, errUTF8 := tok.Encode("ab\xE6\x97")
	_, errPair := tok.EncodePair("a", "\xFF")
	_, errLow := tok.Decode([]int{-1}, DecodeOptions{})
	_, errLimit := tok.Tokenize("a", Options{MaxTokens: -1})
	_, errUnknown := unigramFiles.edit(`"unk_id": 1`, `"unk_id": null`).mustLoad(t).Encode("z")
	doubling := strings.Repeat(`, {"type": "Replace", "pattern": {"String": "a"}, "content": "aa"}`, 50)
	_, errGrowth := llamaFiles.edit(newerSpelling, `"normalizer": {"type": "Sequence", "normalizers": [`+doubling[1:]+`]}`).mustLoad(t).Encode("a")
	for cause, err := range map[string]error{
		"UTF-8: byte 0xE6 at offset 2": errUTF8, "text 2 of the pair": errPair, "id -1": errLow,
		"below 0": errLimit, "cannot spell": errUnknown, "32 times": errGrowth,
	} {
		if err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("error %v, want one naming %s", err, cause)
		}
	}
}

// mergeSlowly is the definition of BPE: join the best pair, leftmost first.
func mergeSlowly(ids []int, table mergeTable) []int {
	for {
		at, best := -1, merge{}
		for i := range len(ids) - 1 {
			if m, ok := table[pairKey(int32(ids[i]), int32(ids[i+1]))]; ok && (at < 0 || m.rank < best.rank) {
				at, best = i, m
			}
		}
		if at < 0 {
			return ids
		}
		ids = slices.Replace(ids, at, at+2, int(best.id))
	}
}

func TestMergeMatchesDefinition(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var w word
		table := mergeTable{}
		for i, rank := range random.Perm(20) {
			id := int32(3 + i)
			table[pairKey(random.Int32N(min(id, 7)), random.Int32N(min(id, 7)))] = merge{rank: int32(rank), id: id}
		}
		ids := make([]int, random.IntN(60))
		for i := range ids {
			ids[i] = random.IntN(3)
			w.add(int32(ids[i]), i, i+1)
		}
		var got []int
		for _, s := range w.merge(table, func(int32) bool { return true }) {
			got = append(got, int(s.id))
		}
		if want := mergeSlowly(slices.Clone(ids), table); !slices.Equal(got, want) {
			t.Fatalf("%v merges to %v, want %v", ids, got, want)
		}
	}
}

func TestWindowsMergeAsTheWholeWordDoes(t *testing.T) {
	random, unknown := rand.New(rand.NewPCG(3, 4)), "?"
	enough, tooShort := 0, 0
	for range 500 {
		pieces, _ := newVocabulary([]item{{"a", 0}, {"b", 1}, {"<0xC3>", 2}, {"<0xA9>", 3}, {unknown, 4}})
		b := &bpe{pieces: pieces.pieces, fallback: newByteIDs(pieces.pieces, fallbackTokens), unknown: 4}
		b.merges, b.UnknownToken, b.FuseUnknown = mergeTable{}, &unknown, true
		for i, rank := range random.Perm(60) {
			b.merges[pairKey(random.Int32N(9), random.Int32N(9))] = merge{rank: int32(rank), id: int32(5 + i%6)}
		}
		var text strings.Builder
		for range 60 {
			text.WriteString(strings.Repeat([]string{"a", "b", "é", "☃"}[random.IntN(4)], 1+random.IntN(3)))
		}
		whole, parts := &encoder{offsets: true, vocab: pieces}, &encoder{offsets: true, vocab: pieces}
		b.mergeInWindows(whole, piece{text: text.String()}, text.Len())
		if !b.mergeInWindows(parts, piece{text: text.String()}, 16+random.IntN(32)) {
			tooShort++
		} else if enough++; !reflect.DeepEqual(parts.tokens, whole.tokens) {
			t.Fatalf("%s merges to %v, want %v", &text, parts.tokens, whole.tokens)
		}
	}
	if min(enough, tooShort) < 20 {
		t.Errorf("the window was long enough %d times, and too short %d times", enough, tooShort)
	}
}

func TestMegabyteWord(t *testing.T) {
	const n = 1 << 19
	tok, text := byteLevelFiles.mustLoad(t), strings.Repeat("ab", n)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	ids, err := tok.EncodeBare(text)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; err != nil || !slices.Equal(ids, slices.Repeat([]int{6}, n)) || used > 48*n {
		t.Errorf("%d ids in %d MiB, %v; want %d times ab", len(ids), used>>20, err, n)
	}
}

func TestStream(t *testing.T) {
	tok := fixture(t, "byte_fallback")
	for bytes, want := range map[string][]string{ // a result for each byte, and Flush's
		"😀":            {"", "", "", "😀", ""},
		"  a":          {"", " ", "a", ""},
		"\xE8\xAA":     {"", "", "\uFFFD"},
		"\xE6\x97!":    {"", "", "\uFFFD!", ""},
		"\x80\x80":     {"\uFFFD", "\uFFFD", ""},
		"\xE6\xC3\xA9": {"", "\uFFFD", "é", ""},
	} {
		stream := tok.NewStream(DecodeOptions{})
		var got []string
		for _, b := range []byte(bytes) {
			if text, err := stream.Next(tok.roles[BOS]); text != "" || err != nil {
				t.Fatalf("<s> gives %q, %v", text, err)
			}
			text, err := stream.Next(int(tok.vocab.pieces.find(fallbackTokens[b])))
			if err != nil {
				t.Fatal(err)
			}
			got = append(got, text)
		}
		if got = append(got, stream.Flush()); !slices.Equal(got, want) {
			t.Errorf("%q streams as %q, want %q", bytes, got, want)
		}
	}
}

func TestSpareIDsAreEmpty(t *testing.T) {
	if text, err := byteLevelFiles.mustLoad(t).Decode([]int{3, 11, math.MaxInt, 4}, DecodeOptions{}); text != "ab" || err != nil {
		t.Errorf("got %q, %v", text, err)
	}
}

func TestTidyingStreamMatchesWholeText(t *testing.T) {
	random, parts := rand.New(rand.NewPCG(3, 4)), []string{" ", " ", "'", "n", "t", "s", ".", "v", "e"}
	for range 5000 {
		stream := Stream{decoder: &decoder{tidy: true}}
		var whole, got string
		for range random.IntN(12) {
			part := parts[random.IntN(len(parts))]
			whole, got = whole+part, got+stream.tidy(part, false)
		}
		want := whole
		for _, part := range untidy {
			want = tidy(want, part)
		}
		if got += stream.Flush(); got != want {
			t.Fatalf("%q streams as %q, want %q", whole, got, want)
		}
	}
}

func TestConcurrentUse(t *testing.T) {
	tok := fixture(t, "byte_level")
	var group sync.WaitGroup
	for n := range 64 {
		group.Add(1)
		go func() {
			defer group.Done()
			checkRoundTrip(t, tok, strings.Repeat("the naïve sea ", n))
		}()
	}
	group.Wait()
}

func checkRoundTrip(t *testing.T, tok *Tokenizer, text string) {
	ids, err := tok.Encode(text)
	if (err == nil) != utf8.ValidString(text) {
		t.Errorf("%q: error %v", text, err)
	}
	if err != nil {
		return
	}
	if got, err := tok.Decode(ids, DecodeOptions{}); err != nil || got != text {
		t.Errorf("%q comes back as %q, %v", text, got, err)
	}
}

func FuzzRoundTrip(f *testing.F) {
	for _, seed := range []string{"", " ", "it's  the\r\nsea ", "日本語 😀 e\u0301", "\x00\u0085\uFFFD", "\xFF", "<0x41>Ġ"} {
		f.Add(seed)
	}
	roberta, llama := fixture(f, "byte_level"), fixture(f, "byte_fallback")
	f.Fuzz(func(t *testing.T, text string) {
		// Special tokens are dropped by design, and Llama 2 cannot tell ▁ from
		// a space, nor a leading space from the one that it adds.
		for _, token := range robertaRoles {
			text = strings.ReplaceAll(text, token, "?")
		}
		checkRoundTrip(t, roberta, text)
		checkRoundTrip(t, llama, strings.TrimLeft(strings.ReplaceAll(text, spaceMark, " "), " "))
	})
}

func BenchmarkEncodeMegabyte(b *testing.B) {
	for _, kind := range []string{"byte_level", "byte_fallback", "bert", "xlm_roberta", "llama3"} {
		for name, unit := range map[string]string{"words": "the sea ", "unbroken": "hellothe"} {
			b.Run(kind+"/"+name, func(b *testing.B) {
				tok, text := fixture(b, kind), strings.Repeat(unit, 1<<17)
				b.SetBytes(int64(len(text)))
				for b.Loop() {
					if _, err := tok.Encode(text); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
