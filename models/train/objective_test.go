package train_test

import (
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models/checkpoint"
	"github.com/heed/heed/models/train"
	"github.com/heed/heed/models/train/data"
)

// answers has a decoder learn the answer to a question, and not the question.
type answers struct{}

func (answers) Spec() train.Spec {
	return train.Spec{Columns: []data.Column{{Role: "question", Names: []string{"question"}}, {Role: "answer", Names: []string{"answer"}}}}
}

func (answers) Loss(p *train.Pass) { p.AddLabelLoss() }

func (answers) Examples(r *train.Reader, rows []data.Row) (train.Corpus, error) {
	return r.EachRow(rows, func(cells []string) ([]train.Example, error) {
		question, err := r.Text(cells[0])
		if err != nil {
			return nil, err
		}
		answer, err := r.Text(cells[1])
		ids, labels := slices.Concat(question, answer), slices.Concat(slices.Repeat([]int{train.Ignored}, len(question)), answer)
		return []train.Example{{IDs: ids[:len(ids)-1], Labels: labels[1:]}}, err
	})
}

func ExampleObjective() {
	out, err := os.MkdirTemp("", "answers")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(out)
	plan := train.DefaultPlan(40)
	plan.Objective, plan.IDs, plan.Rate, plan.HeldOut = answers{}, true, 0.01, 0.25
	rows := strings.Repeat(`{"question": [5, 6], "answer": [7, 8]}`+"\n", 4)
	result, err := train.Run("../testdata/families/llama", strings.NewReader(rows), out, plan, train.RunOptions{})
	fmt.Println(result.Loss < 0.5, err)
	// Output: true <nil>
}

// A wrong role changes a tensor's first values and its decay. Published names tell the right one.
func TestRolesAgreeWithNames(t *testing.T) {
	folders := []string{}
	for _, k := range tasks {
		folders = append(folders, k.folder(t))
	}
	published, err := os.ReadDir(families)
	testkit.Must(t, err)
	for _, entry := range published {
		folders = append(folders, families+entry.Name())
	}
	checked := 0
	for _, folder := range folders {
		m, err := train.Load(folder, train.LoadOptions{NewHead: true})
		if err != nil {
			continue // not every family trains
		}
		checked++
		for tensor := range m.Tensors() {
			name := strings.ToLower(tensor.Name)
			bias := strings.HasSuffix(name, "bias")
			norm := !bias && (strings.Contains(name, "norm") || strings.Contains(name, "ln_"))
			frozen := strings.HasSuffix(name, "embed_positions.weight") && !strings.Contains(folder, "bart") || name == "final_logits_bias"
			if bias != (tensor.Role == checkpoint.Bias) || norm != (tensor.Role == checkpoint.Norm) || frozen != (tensor.Gradient == nil) {
				t.Errorf("%s in %s has role %d and a gradient of %d", tensor.Name, folder, tensor.Role, len(tensor.Gradient))
			}
		}
	}
	if checked < len(tasks)+10 {
		t.Errorf("only %d folders load", checked)
	}
}
