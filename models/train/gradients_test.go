package train

import (
	"math"
	"slices"
	"testing"

	"github.com/heed/heed/internal/testing/modelkit"
	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models/internal/family"
)

func randomExamples(s testkit.Source, m *Model) []Example {
	words, positions := m.vocabulary()
	ids := func(n int) []int {
		list := make([]int, n)
		for i := range list {
			list[i] = s.Between(3, words-2) // no padding, whose gradient is left out on purpose
		}
		return list
	}
	var examples []Example
	for i, length := range []int{min(positions, 21), 1, 9} {
		e := Example{IDs: ids(length), Class: i % 2}
		if m.translates() {
			length += 2
			e.Target = ids(length)
		}
		if m.labels == nil {
			if e.Labels = ids(length); m.net.Kind != family.SegmentDecoder {
				e.Labels[0] = Ignored
			}
		}
		if m.modelType == "ponet" && length > 5 {
			e.IDs[0], e.IDs[5] = 101, 102
		}
		examples = append(examples, e)
	}
	return examples
}

// Each tensor is moved along its gradient, with dropout on, in parts, and for Transformer-XL after a memory.
func TestGradientsAgreeWithFiniteDifferences(t *testing.T) {
	const families, shared = "../testdata/families/", "../../testdata/models/"
	tiedXL := modelkit.TransformerXL(2, 2, 4, 30)
	tiedXL.Config["cutoffs"], tiedXL.Config["mem_len"] = []int{}, 6
	folders := map[string]string{"ponet": shared + "ponet", "xl-adaptive": shared + "transformer_xl_adaptive", "xl": tiedXL.Write(t)}
	for _, name := range []string{
		"bert-mask", "distilbert-mask", "mpnet-mask", "modernbert-mask", "roberta-mask", "marian", "t5", "t5-gated", "bart", "gpt2", "llama", "llama-yarn", "qwen3", "cohere", "cohere2", "smollm3", "phi3", "gemma3",
	} {
		folders[name] = families + name
	}
	for name, folder := range folders {
		for _, labels := range [][]string{nil, {"a", "b"}} {
			m, err := Load(folder, LoadOptions{Labels: labels})
			if labels != nil && err != nil {
				testkit.Refused(t, err, "only an encoder")
				continue
			}
			testkit.Must(t, err)
			t.Run(name, func(t *testing.T) { holdToDifferences(t, m) })
		}
	}
}

func holdToDifferences(t *testing.T, m *Model) {
	s := testkit.Seed(t, 1)
	for site := range m.dropouts {
		m.dropouts[site] = 0.1
	}
	for _, p := range m.parameters { // a fresh head would pass on next to no gradient
		if p.Pieces[0].Fresh && p.decays() {
			for i := range p.Values {
				p.Values[i] *= 10
			}
		}
	}
	testkit.Must(t, m.pack())
	examples, memory := randomExamples(s, m), new(Memory)
	if m.net.Kind == family.SegmentDecoder {
		_, err := m.Evaluate([]Example{{IDs: examples[2].IDs, Labels: examples[2].Labels, Memory: memory}}, PassOptions{})
		testkit.Must(t, err)
	}
	loss := func() float64 {
		testkit.Must(t, m.pack())
		m.clearGradients()
		if m.net.Kind == family.SegmentDecoder {
			examples[0].Memory = &Memory{memory.inputs}
		}
		loss, err := m.Backward(examples, PassOptions{AtOnce: 2, Seed: 3})
		testkit.Must(t, err)
		return loss
	}
	for _, tensor := range m.tensors {
		if loss(); !tensor.trained() {
			continue
		}
		// The direction's random part finds what the gradient lacks.
		start, direction, norm := tensor.gather(values), tensor.gather(gradients), 1e-20
		for _, g := range direction {
			norm += float64(g * g)
		}
		for i, g := range direction {
			direction[i] = float32(float64(g)/math.Sqrt(norm) + s.NormFloat64()/math.Sqrt(float64(len(direction))))
		}
		at := func(step float32) (height, slope float64) {
			moved := slices.Clone(start)
			for i := range moved {
				moved[i] += step * direction[i]
			}
			tensor.scatter(values, moved)
			defer tensor.scatter(values, start)
			height = loss()
			for i, g := range tensor.gather(gradients) {
				slope += float64(g * direction[i])
			}
			return height, slope
		}
		// The mean of the ends' slopes is right even with the kink of a ReLU or a maximum at the centre.
		// A kink elsewhere needs a smaller step, and rounding a larger one.
		var errors []float64
		if !slices.ContainsFunc([]float32{4e-3, 1e-3, 3e-4}, func(step float32) bool {
			high, highSlope := at(step)
			low, lowSlope := at(-step)
			errors = append(errors, (high-low)/float64(2*step)-(highSlope+lowSlope)/2)
			return math.Abs(errors[len(errors)-1]) <= 0.01*math.Sqrt(norm)+3e-4
		}) {
			t.Errorf("%s: a gradient of norm %g differs from the differences by %g", tensor.name, math.Sqrt(norm), errors)
		}
	}
}

// A long text goes through the feed-forward layer in bands, each of which sets only a part of a gradient.
func TestALongTextsGradientAgreesWithFiniteDifferences(t *testing.T) {
	folder := modelkit.Read(t, llama)
	folder.Config["max_position_embeddings"] = 700
	m, err := Load(folder.Write(t), LoadOptions{})
	testkit.Must(t, err)
	words, _ := m.vocabulary()
	examples := predicting(modelkit.IDs(701, words), 700)
	for range 2 { // the second pass gets buffers that have been used
		m.clearGradients()
		_, err = m.Backward(examples, PassOptions{})
		testkit.Must(t, err)
	}
	var squares float64
	for _, p := range m.parameters {
		for _, g := range p.gradient {
			squares += float64(g * g)
		}
	}
	norm := math.Sqrt(squares)
	after := func(step float64) float64 {
		for _, p := range m.parameters {
			for i, g := range p.gradient {
				p.Values[i] += float32(step / norm * float64(g))
			}
		}
		testkit.Must(t, m.pack())
		score, err := m.Evaluate(examples, PassOptions{})
		testkit.Must(t, err)
		return score.Loss
	}
	const step = 4e-3
	high := after(step)
	testkit.Close(t, "the gradient's norm", []float32{float32(norm)}, []float64{(high - after(-2*step)) / (2 * step)}, 0, 0.01)
}
