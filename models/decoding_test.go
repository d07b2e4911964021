package models_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/heed/heed/internal/testing/testkit"
	"github.com/heed/heed/models"
	"github.com/heed/heed/models/rnope"
	"github.com/heed/heed/models/transformer"
)

// decoding is a text's scores, and what follows its first few tokens.
type decoding struct {
	Text         []int
	Prompt, New  int
	Scores       []float32
	Greedy       []int
	TargetScores []float32 // of the rest of the text, with the prompt as its source
	Beams        []struct {
		Width   int     `json:"num_beams"`
		Penalty float64 `json:"length_penalty"`
		IDs     []int
		Score   float32
	}
}

func (a *answers) checkDecoding(t *testing.T, model *models.Model) {
	d := a.Decoding
	if d.Scores != nil {
		_, scores, err := model.Score(models.IDs(d.Text), models.ScoreOptions{})
		testkit.Must(t, err)
		testkit.Close(t, "scores", scores[1:], d.Scores, a.logitTolerance, 0)
	}
	prompt := models.IDs(d.Text[:d.Prompt])
	if got := idsOf(generate(t, model, prompt, models.Writing{MaxNew: d.New})); !slices.Equal(got, d.Greedy) {
		t.Errorf("the model writes %v, want %v", got, d.Greedy)
	}
	for _, want := range d.Beams {
		replies, err := model.Search(prompt, models.SearchOptions{Beams: want.Width, LengthPenalty: want.Penalty, NoLengthPenalty: want.Penalty == 0, MaxNew: d.New})
		testkit.Must(t, err)
		if near(t, "the best beam's score", replies[0].Score, want.Score, a.logitTolerance); !slices.Equal(replies[0].IDs, want.IDs) {
			t.Errorf("%d beams find %v, want %v", want.Width, replies[0].IDs, want.IDs)
		}
	}
	if d.TargetScores != nil {
		_, scores, err := model.Score(models.IDs(d.Text[d.Prompt:]), models.ScoreOptions{Source: &prompt})
		testkit.Must(t, err)
		testkit.Close(t, "the target's scores", scores[1:], d.TargetScores, a.logitTolerance, 0)
	}
	if strings.HasPrefix(a.Model, families) && (!model.Translates() || model.Type() == "marian") {
		a.checkInReleasedPackages(t, model.Type() == "marian")
	}
}

func (a *answers) checkInReleasedPackages(t *testing.T, translates bool) {
	d := *a.Decoding
	var got []int
	if translates {
		model, err := transformer.Load(a.Model)
		testkit.Must(t, err)
		// Translate has no limit of length, so it forces no end there.
		got, d.Greedy = take(t, model.Translate(d.Text[:d.Prompt], transformer.Options{}), d.New-1, nil), d.Greedy[:min(len(d.Greedy), d.New-1)]
	} else {
		model, err := rnope.Load(a.Model)
		testkit.Must(t, err)
		state, err := rnope.NewState[float32](model)
		testkit.Must(t, err)
		scores, err := state.Score(d.Text, rnope.Options{})
		testkit.Must(t, err)
		testkit.Close(t, "scores", scores[1:], d.Scores, a.logitTolerance, 0)
		state.Reset()
		testkit.Must(t, state.Feed(d.Text[:d.Prompt], rnope.Options{}))
		got = take(t, state.Generate(rnope.Options{}), d.New, model.EndIDs())
	}
	if !slices.Equal(got, d.Greedy) {
		t.Errorf("the released package writes %v, want %v", got, d.Greedy)
	}
}

func take(t *testing.T, tokens func(func(int, error) bool), limit int, end []int) (ids []int) {
	for id, err := range tokens {
		testkit.Must(t, err)
		if ids = append(ids, id); len(ids) == limit || slices.Contains(end, id) {
			break
		}
	}
	return ids
}
