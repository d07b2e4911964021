package checkpoint_test

import (
	"fmt"
	"log"
	"os"

	"github.com/heed/heed/models/checkpoint"
)

// A program finds out what a part of a model has, and reads it.
func ExampleScope_All() {
	folder := os.DirFS("../testdata/families/llama")
	tensors, err := checkpoint.Load(folder, checkpoint.Options{}, func(c *checkpoint.Checkpoint) map[string][]float32 {
		root, tensors := c.Root("model"), map[string][]float32{}
		root.Ignore("layers.*")
		mlp := root.In("layers.0.mlp")
		for name, shape := range mlp.All() {
			tensors[name] = mlp.Floats(name, shape...)
			fmt.Println(name, len(shape))
		}
		return tensors
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(len(tensors), "tensors")
	// Output:
	// down_proj.bias 1
	// down_proj.weight 2
	// gate_proj.bias 1
	// gate_proj.weight 2
	// up_proj.bias 1
	// up_proj.weight 2
	// 6 tensors
}
