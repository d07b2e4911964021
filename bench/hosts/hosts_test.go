package main

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/gomlx/compute"
	"github.com/gomlx/go-huggingface/hub"
	"github.com/gomlx/go-huggingface/models/transformer"
	"github.com/gomlx/gomlx/core/autodiff"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"
	"github.com/gomlx/gomlx/ml/model"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

// agree runs a job on both backends, and bounds each result's error by a share of its length.
func agree(t *testing.T, share float64, run func(compute.Backend) []*tensors.Tensor) {
	t.Helper()
	want, got := run(must(compute.NewWithConfig("go"))), run(must(compute.NewWithConfig("heed")))
	for i := range want {
		if !got[i].Shape().Equal(want[i].Shape()) {
			t.Fatalf("result %d has the shape %s, want %s", i, got[i].Shape(), want[i].Shape())
		}
		ours, errors, squares := tensors.MustCopyFlatData[float32](got[i]), 0.0, 0.0
		for j, w := range tensors.MustCopyFlatData[float32](want[i]) {
			errors, squares = errors+math.Pow(float64(ours[j]-w), 2), squares+math.Pow(float64(w), 2)
		}
		if off := math.Sqrt(errors / squares); !(off <= share) {
			t.Errorf("result %d is off by %.2g of its length", i, off)
		}
	}
}

func TestMiniLMThroughONNX(t *testing.T) {
	for _, dynamic := range []bool{false, true} {
		agree(t, 1e-5, func(backend compute.Backend) []*tensors.Tensor {
			exec, padded := must(models["minilm-float32"].load(backend, dynamic)), tokens(2, 4)
			padded[1] = [][]int64{{1, 1, 1, 1}, {1, 1, 0, 0}}
			return []*tensors.Tensor{must(exec.Call1(tokens(1, 19)...)), must(exec.Call1(padded...))}
		})
	}
}

// A last bit that differs can change a code, and with it the result by a tenth. That also happens between ONNX Runtime's own
// levels of optimisation, so only most texts can agree. The stock backend is no reference here: it is that far off on every text.
func TestInt8MiniLMGivesONNXRuntimesAnswers(t *testing.T) {
	lastValues := map[int][]float32{ // by the text's length, from bench/models/hosts.py --answers
		3:  {-0.394332, -0.833229, -0.750711},
		4:  {-0.533149, 0.351289, 0.239600},
		5:  {-0.801893, 0.129387, -0.647375},
		6:  {-0.727997, -1.092224, -0.039057},
		7:  {0.072600, -0.358073, 0.130893},
		8:  {-0.833830, 0.532887, -0.055993},
		9:  {-0.401453, -0.063007, 0.790130},
		10: {0.316365, 0.459999, -0.333673},
	}
	for _, dynamic := range []bool{false, true} {
		exec, others := must(models["minilm-int8"].load(must(compute.NewWithConfig("heed")), dynamic)), []int(nil)
		for length, want := range lastValues {
			got := tensors.MustCopyFlatData[float32](must(exec.Call1(tokens(1, length)...)))
			if !slices.EqualFunc(got[len(got)-len(want):], want, func(a, b float32) bool { return math.Abs(float64(a-b)) < 2e-5 }) {
				others = append(others, length)
			}
		}
		if t.Log("lengths that differ:", others); 2*len(others) >= len(lastValues) {
			t.Errorf("with dynamic axes %v, most differ", dynamic)
		}
	}
}

func TestWhisperThroughONNX(t *testing.T) {
	agree(t, 1e-3, func(backend compute.Backend) []*tensors.Tensor {
		return must(must(models["whisper"].load(backend, false)).Call(spectrum(0, 0)...))
	})
}

func TestMiniLMThroughHuggingFace(t *testing.T) {
	agree(t, 1e-5, func(backend compute.Backend) []*tensors.Tensor {
		encoder, store := must(transformer.LoadModel(hub.New("sentence-transformers/all-MiniLM-L6-v2"))), model.NewStore()
		if err := encoder.LoadStore(backend, store); err != nil {
			t.Fatal(err)
		}
		exec := must(encoder.SingleSentenceEmbeddingExec(backend, store.RootScope())).DonateStore()
		return must(exec.Call([]int32{101, 2023, 2003, 2019, 2742, 6251, 102}))
	})
}

func TestConvolutionsAndTheirGradients(t *testing.T) {
	wave := func(dims ...int) *tensors.Tensor {
		size := 1
		for _, n := range dims {
			size *= n
		}
		return tensors.FromFlatDataAndDimensions(sines(size), dims...)
	}
	for _, test := range []struct{ stride, dilation, groups int }{{1, 1, 1}, {2, 1, 1}, {3, 1, 1}, {1, 2, 1}, {1, 1, 2}} {
		t.Run(fmt.Sprintf("%+v", test), func(t *testing.T) {
			agree(t, 1e-5, func(backend compute.Backend) []*tensors.Tensor {
				exec := must(graph.NewExec(backend, func(x, weights *graph.Node) []*graph.Node {
					y := graph.Convolve(x, weights).Strides(test.stride).Dilations(test.dilation).ChannelGroupCount(test.groups).PadSame().Done()
					return append(autodiff.Gradient(graph.ReduceAllSum(graph.Square(y)), x, weights), y)
				}))
				return must(exec.Call(wave(2, 11, 13, 6), wave(3, 3, 6/test.groups, 8)))
			})
		})
	}
}
