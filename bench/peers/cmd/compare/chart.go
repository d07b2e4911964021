package main

import (
	"fmt"
	"image/color"
	"slices"

	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"

	"github.com/heed/heed/bench/peers/internal/chart"
)

const (
	barWidth = 7
	rowGap   = 3
)

// drawChart draws a row for each workload, with a bar for each thread count.
func drawChart(file string, times results) error {
	p := chart.New("heed's speed against the fastest native peer", "the peer's time ÷ heed's: right of the line, heed is faster", "")

	workloads, threads := times.compared()
	slices.Reverse(workloads) // the axis runs upwards
	var names []string
	for _, w := range workloads {
		names = append(names, w.Name)
	}
	p.NominalY(names...)

	bottom, top := -0.5, float64(len(names))-0.5
	parity, err := plotter.NewLine(plotter.XYs{{X: 1, Y: bottom}, {X: 1, Y: top}})
	if err != nil {
		return err
	}
	parity.Color, parity.Dashes = color.Gray{Y: 0x50}, []vg.Length{3, 2}
	for i, n := range threads {
		ratios := make(plotter.Values, len(names))
		for row, name := range names {
			if r := times[setting{name, n}]; r.peer != "" {
				ratios[row] = r.ratio()
			}
		}
		bars, labels, err := labelledBars(ratios, vg.Length(len(threads)-1-2*i)*barWidth/2)
		if err != nil {
			return err
		}
		bars.Color = chart.Colour(i)
		p.Add(bars, labels)
		p.Legend.Add(threadCount(n), bars)
	}
	p.Add(parity)
	p.X.Min, p.X.Max = 0, 1.3*p.X.Max // room for the legend beside the longest bar
	return chart.Save(p, vg.Length(85+len(names)*(barWidth*len(threads)+rowGap)), file)
}

// labelledBars leaves out a ratio of zero. The label of a loss stands past the line at 1, so that the two never cross.
func labelledBars(ratios plotter.Values, offset vg.Length) (*plotter.BarChart, *plotter.Labels, error) {
	bars, err := plotter.NewBarChart(ratios, barWidth)
	if err != nil {
		return nil, nil, err
	}
	bars.Horizontal, bars.Offset, bars.LineStyle.Width = true, offset, 0

	var ends plotter.XYLabels
	for row, ratio := range ratios {
		if ratio > 0 {
			ends.XYs = append(ends.XYs, plotter.XY{X: max(ratio, 1), Y: float64(row)})
			ends.Labels = append(ends.Labels, fmt.Sprintf("%.2f", ratio))
		}
	}
	labels, err := plotter.NewLabels(ends)
	if err != nil {
		return nil, nil, err
	}
	labels.Offset = vg.Point{X: 3, Y: offset + 1}
	for i := range labels.TextStyle {
		labels.TextStyle[i].Font.Size, labels.TextStyle[i].YAlign = 7, draw.YCenter
	}
	return bars, labels, nil
}
