package main

import (
	"fmt"
	"slices"
	"strings"

	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"

	"github.com/heed/heed/bench/peers/internal/chart"
)

// A table has a value for each seed in each cell.
type table struct {
	title, across string // what the cells are, and the columns
	decimals      int
	rows, columns []string
	cells         map[[2]string][]float64
}

func (t *table) add(row, column string, value float64) {
	if t.cells == nil {
		t.cells = map[[2]string][]float64{}
	}
	if !slices.Contains(t.rows, row) {
		t.rows = append(t.rows, row)
	}
	if !slices.Contains(t.columns, column) {
		t.columns = append(t.columns, column)
	}
	t.cells[[2]string{row, column}] = append(t.cells[[2]string{row, column}], value)
}

// markdown shows each seed's value, since so few have no spread worth the name.
func (t *table) markdown() string {
	text := fmt.Sprintf("| %s, by %s | %s |\n| --- |%s\n", t.title, t.across, strings.Join(t.columns, " | "), strings.Repeat(" ---: |", len(t.columns)))
	for _, row := range t.rows {
		text += "| " + row + " |"
		for _, column := range t.columns {
			var values []string
			for _, value := range t.cells[[2]string{row, column}] {
				values = append(values, fmt.Sprintf("%.*f", t.decimals, value))
			}
			text += " " + strings.Join(values, ", ") + " |"
		}
		text += "\n"
	}
	return text
}

// draw gives each row a line through its means.
func (t *table) draw(file string) error {
	p := chart.New(t.title, t.across, "")
	p.NominalX(t.columns...)
	for i, row := range t.rows {
		var means plotter.XYs
		for x, column := range t.columns {
			means = append(means, plotter.XY{X: float64(x), Y: stat.Mean(t.cells[[2]string{row, column}], nil)})
		}
		line, marks, err := plotter.NewLinePoints(means)
		if err != nil {
			return err
		}
		line.Color, line.Width, marks.Color, marks.Shape, marks.Radius = chart.Colour(i), 1.5, chart.Colour(i), plotutil.Shape(i), 3.5
		p.Add(line, marks)
		p.Legend.Add(row, line, marks)
	}
	p.X.Max *= 1.4 // room for the legend
	return chart.Save(p, 240, file)
}
