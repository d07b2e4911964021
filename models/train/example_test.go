package train_test

import (
	"fmt"
	"log"

	"github.com/heed/heed/kernels"
	"github.com/heed/heed/models/train"
)

// A loop of one's own teaches a model what follows the ids 5 and 6.
func ExampleModel_Backward() {
	model, err := train.Load("../testdata/families/llama", train.LoadOptions{})
	if err != nil {
		log.Fatal(err)
	}
	batch := []train.Example{{IDs: []int{5, 6}, Labels: []int{train.Ignored, 7}}}
	for step := range uint64(50) {
		if _, err := model.Backward(batch, train.PassOptions{Seed: step}); err != nil {
			log.Fatal(err)
		}
		if _, err := model.Update(0.01, 1, kernels.AdamWOptions{WeightDecay: 0.01}); err != nil {
			log.Fatal(err)
		}
	}
	score, err := model.Evaluate(batch, train.PassOptions{})
	fmt.Printf("%.1f %v\n", score.Loss, err)
	// Output: 0.0 <nil>
}
