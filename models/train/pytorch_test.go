package train

import (
	"encoding/json"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
)

// scripts/golden/training.py writes the cases.
func TestStepsFollowPyTorch(t *testing.T) {
	var cases []struct {
		Folder        string
		Labels        []string
		Plan          Plan
		Examples      []Example // used in this order, over and over
		Losses, Norms []float64
	}
	data, err := os.ReadFile("testdata/pytorch.json")
	testkit.Must(t, err)
	if testkit.Must(t, json.Unmarshal(data, &cases)); len(cases) != 4 {
		t.Fatalf("there are %d cases", len(cases))
	}
	for _, c := range cases {
		m, err := Load("../../"+c.Folder, LoadOptions{Labels: c.Labels})
		testkit.Must(t, err)
		testkit.Must(t, c.Plan.settle(m))
		used := 0
		r := run{job: &job{model: m, plan: c.Plan, train: Corpus{c.Examples, func(int, *rand.Rand) (Example, error) {
			used++
			return c.Examples[(used-1)%len(c.Examples)], nil
		}}}}
		var losses, norms []float32
		for step := range c.Plan.Steps {
			testkit.Must(t, r.step())
			losses, norms = append(losses, r.history[step].Loss), append(norms, r.history[step].Norm)
		}
		testkit.Close(t, c.Folder+"'s losses", losses, c.Losses, 1e-4, 0)
		testkit.Close(t, c.Folder+"'s gradient norms", norms, c.Norms, 0, 1e-3)
	}
}
