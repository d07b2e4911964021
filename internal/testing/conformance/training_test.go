package conformance

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models/train"
)

func init() { runners["model_backward"] = runModelBackward }

func runModelBackward(t *testing.T, c *testCase) {
	model, err := train.Load(filepath.Dir(c.path), train.LoadOptions{})
	testkit.Must(t, err)
	examples := make([]train.Example, c.shape("input_ids")[0])
	for i := range examples {
		row := func(name string) []int {
			if !c.has(name) {
				return nil
			}
			return c.ints(name)[i*c.shape(name)[1]:][:c.shape(name)[1]]
		}
		unpadded := func(name string) (kept []int) {
			for j, mask := 0, row("attention_mask"); j < len(row(name)); j++ {
				if mask == nil || mask[j] != 0 {
					kept = append(kept, row(name)[j])
				}
			}
			return kept
		}
		examples[i] = train.Example{IDs: unpadded("input_ids"), Types: unpadded("token_type_ids"), Target: row("decoder_input_ids"), Labels: row("labels")}
		if examples[i].Target == nil {
			examples[i].Labels = unpadded("labels")
		}
	}
	loss, err := model.Backward(examples, train.PassOptions{NoDropout: true, Smoothing: setting[float32](c, "label_smoothing", 0)})
	testkit.Must(t, err)
	c.expect("loss", []float32{float32(loss)})
	checked := map[string]bool{}
	for tensor := range model.Tensors() {
		if checked["grad."+tensor.Name] = true; tensor.Gradient != nil {
			c.expect("grad."+tensor.Name, tensor.Gradient)
		}
	}
	for name := range c.tensors {
		if strings.HasPrefix(name, "grad.") && !checked[name] {
			t.Errorf("the model has no %s", name)
		}
	}
}
