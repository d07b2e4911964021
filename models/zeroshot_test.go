package models_test

import (
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models"
)

type zeroShot struct {
	Text           string
	Labels         []string
	Together, Each []float32
}

func (a *answers) checkZeroShot(t *testing.T, model *models.Model) {
	z := a.ZeroShot
	for multi, want := range map[bool][]float32{false: z.Together, true: z.Each} {
		got, err := model.ZeroShot([]string{z.Text}, z.Labels, models.ZeroShotOptions{MultiLabel: multi})
		testkit.Must(t, err)
		testkit.Close(t, "the labels' scores", got[0].Scores, want, a.logitTolerance, 0)
	}
}

func TestZeroShotRefusals(t *testing.T) {
	for _, c := range []struct {
		model, template string
		labels          []string
		message         string
	}{
		{"roberta-classify", "", []string{"a"}, "entailment"}, {"bart-classify", "It is.", []string{"a"}, "needs {}"},
		{"bart-classify", "", nil, "no labels"}, {"bart-classify", "", []string{"a", "a"}, "twice"},
	} {
		_, err := load(t, families+c.model).ZeroShot([]string{"the cat"}, c.labels, models.ZeroShotOptions{Template: c.template})
		testkit.Refused(t, err, c.message)
	}
	_, err := load(t, families+"bart-classify").Classify([]models.Input{models.IDs([]int{5, 6})}, models.Options{})
	testkit.Refused(t, err, "end token")
}
