package ponet_test

import (
	"runtime"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/modelkit"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models/ponet"
)

const smallModel = "../../testdata/models/ponet"

var pair = []int{101, 7, 8, 9, 102, 10, 11, 102}

// embed returns the last sequence's vector.
func embed(t *testing.T, dir string, pooling ponet.Pooling, batch ...ponet.Sequence) []float32 {
	t.Helper()
	m, err := ponet.Load(dir)
	testkit.Must(t, err)
	vectors, err := m.Embed(batch, pooling, ponet.Options{})
	testkit.Must(t, err)
	return vectors.Row(len(batch) - 1)
}

func TestSpellingsOfOneInput(t *testing.T) {
	want, special := embed(t, smallModel, ponet.Mean, ponet.Sequence{IDs: pair}), make([]bool, len(pair))
	special[0], special[4], special[7] = true, true, true
	for name, batch := range map[string][]ponet.Sequence{
		"given segments": {{IDs: pair, Segments: []int{9, 1 << 30, 1 << 30, 1 << 30, 0, 3, 3, 2}}},
		"given special":  {{IDs: pair, Special: special}},
		"padded":         {{IDs: append(pair[:8:8], 0), Mask: append(slices.Repeat([]bool{true}, 8), false)}},
		"in a batch":     {{IDs: pair[:5]}, {IDs: pair}},
	} {
		testkit.SameBits(t, name, embed(t, smallModel, ponet.Mean, batch...), want)
	}
	if slices.Equal(embed(t, smallModel, ponet.Mean, ponet.Sequence{IDs: pair, Special: make([]bool, 8)}), want) {
		t.Error("Special makes no difference")
	}
}

func TestPaddingOnTheLeftTakesPositions(t *testing.T) {
	f := modelkit.Read(t, smallModel)
	table := f.Tensors["embeddings.position_embeddings.weight"].Values
	copy(table, table[2*64:])
	padded := ponet.Sequence{IDs: append([]int{0, 0}, pair...), Mask: append([]bool{false, false}, slices.Repeat([]bool{true}, 8)...)}
	testkit.SameBits(t, "first", embed(t, smallModel, ponet.First, padded), embed(t, f.Write(t), ponet.First, ponet.Sequence{IDs: pair}))
}

func TestWithoutClsgsepgSpecialTokensOnlyCutSegments(t *testing.T) {
	f := modelkit.Read(t, smallModel)
	f.Config["clsgsepg"] = false
	plain := ponet.Sequence{IDs: pair, Special: make([]bool, 8), Segments: []int{0, 1, 1, 1, 2, 3, 3, 4}}
	testkit.SameBits(t, "mean", embed(t, f.Write(t), ponet.Mean, ponet.Sequence{IDs: pair}), embed(t, smallModel, ponet.Mean, plain))
}

func TestMemoryIsLinear(t *testing.T) {
	const tokens, width = 8192, 16
	m, err := ponet.Load(modelkit.PoNet(modelkit.EncoderShape{Layers: 1, Width: width, Heads: 2, Inner: 16, Vocab: 4, Positions: tokens}).Write(t))
	testkit.Must(t, err)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	_, err = m.Embed([]ponet.Sequence{{IDs: make([]int, tokens)}}, ponet.Mean, ponet.Options{Threads: 1})
	runtime.ReadMemStats(&after)
	testkit.Must(t, err)
	if perToken := (after.TotalAlloc - before.TotalAlloc) / tokens; perToken > 12*4*width {
		t.Errorf("each token takes %d bytes, over 12 hidden states", perToken)
	}
}

func TestBadInput(t *testing.T) {
	f := modelkit.Read(t, smallModel)
	delete(f.Tensors, "pooler.dense.weight")
	delete(f.Tensors, "pooler.dense.bias")
	m, err := ponet.Load(f.Write(t))
	testkit.Must(t, err)
	for phrase, bad := range map[string]ponet.Sequence{
		"token id 120":                {IDs: []int{m.VocabSize()}},
		"65 tokens":                   {IDs: make([]int, m.MaxTokens()+1)},
		"length of Segments":          {IDs: pair, Segments: []int{0}},
		"length of Special":           {IDs: pair, Special: []bool{true}},
		"segment id -1 at position 1": {IDs: pair[:2], Segments: []int{0, -1}},
		"no tokens":                   {},
	} {
		_, err := m.Encode([]ponet.Sequence{bad}, ponet.Options{})
		testkit.Refused(t, err, "ponet: sequence 0", phrase)
	}
	_, err = m.Embed(nil, ponet.Pooler, ponet.Options{})
	testkit.Refused(t, err, "no pooler")
	_, err = m.Embed(nil, 30, ponet.Options{})
	testkit.Refused(t, err, "Pooling is 30")
}
