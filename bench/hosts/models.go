package main

import (
	"fmt"
	"math"

	"github.com/gomlx/compute"
	"github.com/gomlx/go-huggingface/hub"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/core/tensors"
	"github.com/gomlx/gomlx/ml/model"
	"github.com/gomlx/onnx-gomlx/onnx/parser"

	_ "github.com/heed/heed/backend/gomlx"
)

// A published is an ONNX file on Hugging Face, and how to feed it.
type published struct {
	repo, file string
	axes       []string // of each input, with a name if it can be dynamic
	inputs     func(batch, length int) []any
}

var models = map[string]published{
	"minilm-float32": {"Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", []string{"batch", "length"}, tokens},
	"minilm-int8":    {"Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx", []string{"batch", "length"}, tokens},
	"whisper":        {"Xenova/whisper-tiny", "onnx/encoder_model.onnx", []string{"batch", "", ""}, spectrum},
}

// tokens returns ids, a mask and token types, as bench/models/hosts.py does.
func tokens(batch, length int) []any {
	ids, mask, types := make([]int64, batch*length), make([]int64, batch*length), make([]int64, batch*length)
	for i := range ids {
		ids[i], mask[i] = int64(1000+i*7919%20000), 1
	}
	var inputs []any
	for _, flat := range [][]int64{ids, mask, types} {
		inputs = append(inputs, tensors.FromFlatDataAndDimensions(flat, batch, length))
	}
	return inputs
}

// spectrum returns one window of 30 seconds, the only length that Whisper takes.
func spectrum(_, _ int) []any {
	const bands, frames = 80, 3000
	return []any{tensors.FromFlatDataAndDimensions(sines(bands*frames), 1, bands, frames)}
}

func sines(n int) []float32 {
	flat := make([]float32, n)
	for i := range flat {
		flat[i] = float32(math.Sin(float64(i) / 37))
	}
	return flat
}

// load is ./recipe for any of the files.
func (p published) load(backend compute.Backend, dynamic bool) (*model.Exec, error) {
	path, err := hub.New(p.repo).DownloadFile(p.file)
	if err != nil {
		return nil, err
	}
	onnx, err := parser.ParseFile(path)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", p.file, err)
	}
	store := model.NewStore()
	if err := onnx.VariablesToScope(store.RootScope()); err != nil {
		return nil, err
	}
	names, _ := onnx.Inputs()
	exec, err := model.NewExec(backend, store, func(scope *model.Scope, nodes []*graph.Node) *graph.Node {
		inputs := map[string]*graph.Node{}
		for i, name := range names {
			inputs[name] = nodes[i]
		}
		return onnx.CallGraph(scope, nodes[0].Graph(), inputs)[0]
	})
	if err != nil {
		return nil, err
	}
	if dynamic {
		axes := make([][]string, len(names))
		for i := range axes {
			axes[i] = p.axes
		}
		exec.WithDynamicAxes(axes...)
	}
	return exec.DonateStore(), nil
}
