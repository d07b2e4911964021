// Command recipe runs an int8 ONNX file on heed, through GoMLX, onnx-gomlx and go-huggingface.
package main

import (
	"fmt"
	"log"

	"github.com/gomlx/compute"
	"github.com/gomlx/go-huggingface/hub"
	"github.com/gomlx/gomlx/core/graph"
	"github.com/gomlx/gomlx/ml/model"
	"github.com/gomlx/onnx-gomlx/onnx/parser"

	_ "github.com/heed/heed/backend/gomlx"
)

func main() {
	backend, err := compute.NewWithConfig("heed")
	check(err)
	path, err := hub.New("Xenova/all-MiniLM-L6-v2").WithProgressBar(false).DownloadFile("onnx/model_quantized.onnx")
	check(err)
	onnx, err := parser.ParseFile(path)
	check(err)
	store := model.NewStore()
	check(onnx.VariablesToScope(store.RootScope()))

	exec, err := model.NewExec(backend, store, func(scope *model.Scope, ids, mask *graph.Node) *graph.Node {
		inputs := map[string]*graph.Node{"input_ids": ids, "attention_mask": mask, "token_type_ids": graph.ZerosLike(ids)}
		return onnx.CallGraph(scope, ids.Graph(), inputs)[0]
	})
	check(err)
	exec.DonateStore() // makes the weights constants, which heed packs once

	// The tokens of "hello world", padded to 8. Each new shape is compiled when it is first used.
	states, err := exec.Call1([][]int64{{101, 7592, 2088, 102, 0, 0, 0, 0}}, [][]int64{{1, 1, 1, 1, 0, 0, 0, 0}})
	check(err)
	fmt.Println(states.Shape()) // a vector for each token
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
