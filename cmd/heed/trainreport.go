package main

import (
	"fmt"
	"io"
	"time"

	"github.com/heed/heed/models/train"
)

func printScore(out io.Writer, result train.Result) error {
	score := fmt.Sprintf("held-out examples\t%d\n", result.HeldOut)
	before := figures(result.Objective, result.Before)
	for i, f := range figures(result.Objective, result.Score) {
		if f.shown && result.Before != (train.Score{}) {
			score += fmt.Sprintf("%s before\t%.4f\n", f.name, before[i].value)
		}
		if f.shown {
			score += fmt.Sprintf("%s\t%.4f\n", f.name, f.value)
		}
	}
	_, err := io.WriteString(out, score)
	return err
}

type figure struct {
	name  string
	value float64
	shown bool
}

func figures(objective string, s train.Score) []figure {
	return []figure{
		{"loss", s.Loss, true},
		{"perplexity", s.Perplexity, s.Perplexity > 0},
		{"accuracy", s.Accuracy, objective == train.Classify || s.Accuracy > 0},
		{"recall@10", s.Recall, objective == train.Pairs},
		{"MRR", s.MRR, objective == train.Pairs},
		{"correlation", s.Correlation, objective == train.Similarity || objective == train.Rerank},
		{"NDCG@10", s.NDCG, s.NDCG > 0},
		{"F1", s.F1, objective == train.Tagging},
	}
}

// A progressLine rewrites itself on a terminal, and is repeated now and then in a log.
type progressLine struct {
	out      io.Writer
	steps    int
	terminal bool

	first        train.Step // the rates count from its end
	began, shown time.Time
	tokens       int64
}

func (p *progressLine) show(step train.Step) {
	if p.began.IsZero() {
		p.first, p.began = step, time.Now()
	} else {
		p.tokens += int64(step.Tokens)
	}
	format, pause := "%s\n", 10*time.Second
	if p.terminal {
		format, pause = "\r%-79s", 100*time.Millisecond
	}
	if step.Number < p.steps && time.Since(p.shown) < pause {
		return
	}
	text := fmt.Sprintf("step %d of %d, loss %.4f", step.Number, p.steps, step.Loss)
	if taken, spent := step.Number-p.first.Number, time.Since(p.began); taken > 0 {
		left := spent / time.Duration(taken) * time.Duration(p.steps-step.Number)
		text += fmt.Sprintf(", %.0f tokens a second, %v left", float64(p.tokens)/spent.Seconds(), left.Round(time.Second))
	}
	fmt.Fprintf(p.out, format, text)
	p.shown = time.Now()
}

func (p *progressLine) end() {
	if p.terminal && !p.began.IsZero() {
		fmt.Fprintln(p.out)
	}
}
