// Package chart gives the manual's charts one look.
package chart

import (
	"bytes"
	"fmt"
	"image/color"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
)

const (
	width  = 520 // points
	margin = 10
)

// colours differ in lightness too, for readers who cannot tell hues apart.
var colours = []color.Color{
	color.RGBA{0x1f, 0x5f, 0xa8, 0xff}, color.RGBA{0xf0, 0xa8, 0x48, 0xff},
	color.RGBA{0x2e, 0x8b, 0x6b, 0xff}, color.RGBA{0xd0, 0xa0, 0xc8, 0xff}, color.RGBA{0x70, 0x18, 0x18, 0xff},
}

// Colour returns that of a series, counted from 0.
func Colour(series int) color.Color { return colours[series%len(colours)] }

func format(name string) string {
	return strings.ToLower(strings.TrimPrefix(filepath.Ext(name), "."))
}

// CheckName refuses a file that [Save] cannot write. The empty name, for no chart, passes.
func CheckName(name string) error {
	if name != "" && !slices.Contains([]string{"svg", "png"}, format(name)) {
		return fmt.Errorf("the chart's name is %q, but must end in .svg or .png", name)
	}
	return nil
}

// New returns an empty plot.
func New(title, xLabel, yLabel string) *plot.Plot {
	plot.DefaultFont.Variant, plotter.DefaultFont.Variant = "Sans", "Sans"
	p := plot.New()
	p.Title.Text, p.Title.Padding = title, 8
	p.X.Label.Text, p.Y.Label.Text = xLabel, yLabel
	p.X.Label.TextStyle.Font.Size, p.Y.Label.TextStyle.Font.Size, p.Legend.TextStyle.Font.Size = 10, 10, 10
	p.Legend.Top, p.Legend.Padding = true, 3
	return p
}

// Save adds a white margin, which plot.Save does not leave.
func Save(p *plot.Plot, height vg.Length, file string) error {
	image, err := draw.NewFormattedCanvas(width, height, format(file))
	if err != nil {
		return err
	}
	canvas := draw.New(image)
	canvas.SetColor(color.White)
	canvas.Fill(canvas.Path())
	p.Draw(draw.Crop(canvas, margin, -margin, margin, -margin))
	var encoded bytes.Buffer
	if _, err := image.WriteTo(&encoded); err != nil {
		return err
	}
	return os.WriteFile(file, encoded.Bytes(), 0o644)
}
