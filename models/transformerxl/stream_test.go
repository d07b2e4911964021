package transformerxl_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/modelkit"
	"github.com/heed/heed/internal/testing/reference"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models/transformerxl"
	"github.com/heed/heed/tensor"
)

var none transformerxl.Options

func adaptive(t *testing.T) *modelkit.Folder {
	return modelkit.Read(t, "../../testdata/models/transformer_xl_adaptive")
}

// oneTable has clusters that share a table, which is narrower than the model.
func oneTable() *modelkit.Folder {
	f := modelkit.TransformerXL(2, 2, 4, 30)
	f.Config["d_embed"], f.Config["cutoffs"], f.Config["tie_projs"] = 6, []int{7, 20}, []bool{false, true, false}
	f.Random("word_emb.emb_layers.0.weight", 30, 6)
	for _, name := range []string{"word_emb.emb_projs.0", "crit.out_projs.0", "crit.out_projs.2"} {
		f.Random(name, 8, 6)
	}
	f.Tensors["crit.out_projs.1"] = f.Tensors["word_emb.emb_projs.0"]
	f.Random("crit.cluster_weight", 2, 6)
	f.Random("crit.cluster_bias", 2)
	return f
}

func open(t *testing.T, folder *modelkit.Folder, cfg transformerxl.StreamConfig) (*transformerxl.Model, *transformerxl.Stream) {
	t.Helper()
	model, err := transformerxl.Load(folder.Write(t))
	testkit.Must(t, err)
	stream, err := model.NewStream(cfg)
	testkit.Must(t, err)
	return model, stream
}

// states reads ids in segments of the given length.
func states(t *testing.T, stream *transformerxl.Stream, ids []int, length int) (all []float32) {
	t.Helper()
	for segment := range slices.Chunk(ids, length) {
		x, err := stream.Segment(segment, none)
		testkit.Must(t, err)
		all = append(all, x.Data...)
	}
	return all
}

func TestScoresAreThoseOfLogProbs(t *testing.T) {
	for _, folder := range []*modelkit.Folder{adaptive(t), oneTable(), modelkit.TransformerXL(1, 2, 4, 30)} {
		for _, length := range []int{7, 130} {
			model, stream := open(t, folder, transformerxl.StreamConfig{SegmentLength: length})
			ids := modelkit.IDs(150, model.VocabSize())
			logProbs, err := model.LogProbs(tensor.RowMajor(states(t, stream, ids, length), len(ids), model.Width()), none)
			testkit.Must(t, err)
			want := []float32{0}
			for i, id := range ids[1:] {
				want = append(want, logProbs.Row(i)[id])
			}
			stream.Reset()
			var got []float32
			for part := range slices.Chunk(ids, 3*length) {
				scores, err := stream.Score(part, none)
				testkit.Must(t, err)
				got = append(got, scores...)
			}
			testkit.Close(t, "scores", got, want, 1e-5, 1e-5)
		}
	}
}

func TestClustersOfOneTable(t *testing.T) {
	folder := oneTable()
	model, stream := open(t, folder, transformerxl.StreamConfig{})
	values := func(name string) []float64 { return reference.Widen(folder.Tensors[name].Values) }
	table, bias := values("word_emb.emb_layers.0.weight"), values("crit.out_layers.0.bias")
	const id = 22
	embedded := make([]float64, 8)
	for i, p := range values("word_emb.emb_projs.0") {
		embedded[i/6] += math.Sqrt(8) * p * table[id*6+i%6]
	}
	x, err := stream.Segment([]int{id}, none)
	testkit.Must(t, err)
	testkit.Close(t, "embedding", stream.Memory()[0].Row(0), embedded, 1e-5, 1e-5)

	logSoftmax := func(cluster int, weights, bias []float64) []float64 {
		scores := slices.Clone(bias)
		for i, p := range values(fmt.Sprint("crit.out_projs.", cluster)) {
			for row := range scores {
				scores[row] += float64(x.Data[i/6]) * p * weights[row*6+i%6]
			}
		}
		logs, _ := reference.LogSoftmax(scores, 1)
		return logs
	}
	head := logSoftmax(0, slices.Concat(table[:7*6], values("crit.cluster_weight")), slices.Concat(bias[:7], values("crit.cluster_bias")))
	want := slices.Clone(head[:7])
	for i, ids := range [][2]int{{7, 20}, {20, 30}} {
		for _, within := range logSoftmax(i+1, table[ids[0]*6:], bias[ids[0]:ids[1]]) {
			want = append(want, head[8-i]+within)
		}
	}
	got, err := model.LogProbs(x, none)
	testkit.Must(t, err)
	testkit.Close(t, "log-probabilities", got.Data, want, 1e-5, 1e-5)
}

// With same_length every token sees the same keys wherever a segment ends, so one long segment is
// the reference for a memory that has grown and been moved many times.
func TestMemoryStaysRightAndBounded(t *testing.T) {
	model, stream := open(t, adaptive(t), transformerxl.StreamConfig{})
	ids := modelkit.IDs(120, model.VocabSize())
	want := states(t, stream, ids, len(ids))
	for _, length := range []int{1, 3, 20} {
		stream, err := model.NewStream(transformerxl.StreamConfig{})
		testkit.Must(t, err)
		testkit.Close(t, "states", states(t, stream, ids, length), want, 2e-4, 1e-4)
		if memory := stream.Memory()[0]; memory.Rows != 14 || len(memory.Data) > (2*14+length)*model.Width() {
			t.Errorf("the memory has %d rows, in a buffer of %d numbers or more", memory.Rows, len(memory.Data))
		}
	}
}

func TestWithoutMemorySegmentsStandAlone(t *testing.T) {
	folder, ids := oneTable(), modelkit.IDs(12, 30)
	folder.Config["mem_len"] = 0
	_, stream := open(t, folder, transformerxl.StreamConfig{})
	first := states(t, stream, ids, len(ids))
	testkit.SameBits(t, "the same segment again", states(t, stream, ids, len(ids)), first)
}

func TestFailedSegmentsLeaveTheStream(t *testing.T) {
	model, stream := open(t, oneTable(), transformerxl.StreamConfig{})
	ids := modelkit.IDs(40, 30)
	want := states(t, stream, ids, 20)
	stream, err := model.NewStream(transformerxl.StreamConfig{})
	testkit.Must(t, err)
	got := states(t, stream, ids[:20], 20)

	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	opts := transformerxl.Options{Context: ctx, Hidden: func(index int, _ tensor.Matrix[float32]) {
		if index == 1 {
			cancel()
		}
	}}
	if _, err := stream.Segment(ids, opts); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled call returned %v", err)
	}
	_, err = stream.Score(append(slices.Clone(ids), 30), none)
	testkit.Refused(t, err, "transformerxl: token id 30 at position 40")
	testkit.SameBits(t, "states", append(got, states(t, stream, ids[20:], 20)...), want)

	_, err = model.LogProbs(tensor.RowMajor(got, 2, 3), none)
	testkit.Refused(t, err, "3 columns")
	_, err = model.LogProbs(tensor.RowMajor(got, -1, 8), none)
	testkit.Refused(t, err, "negative")
	_, err = model.NewStream(transformerxl.StreamConfig{MemoryLength: -1})
	testkit.Refused(t, err, "memory length -1")
}

func TestRefusedSettings(t *testing.T) {
	for _, c := range []struct {
		key    string
		value  any
		phrase string
	}{
		{"attn_type", 2, "attn_type"}, {"ext_len", 4, "ext_len"}, {"sample_softmax", 100, "sample_softmax"},
		{"mem_len", 0, "same_length"}, {"cutoffs", []int{100, 40}, "cutoffs"}, {"cutoffs", []int{40, 190}, "cutoffs"},
		{"div_val", 100, "emb_layers.1.weight"}, {"tie_projs", []bool{true, true, true}, "differ"},
	} {
		folder := adaptive(t)
		folder.Config[c.key] = c.value
		_, err := transformerxl.Load(folder.Write(t))
		testkit.Refused(t, err, c.phrase)
	}
}
