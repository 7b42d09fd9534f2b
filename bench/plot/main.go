// Command plot draws one of the benchmark's plots. It reads a chart.Chart as JSON
// from standard input, and writes SVG to standard output. The benchmark runs it
// when it is given the flag -plots.
//
// The command is a module of its own, so that programs that import zooid's client
// do not get the plotting library in their module graph.
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image/color"
	"io"
	"os"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/plotter"
	"gonum.org/v1/plot/plotutil"
	"gonum.org/v1/plot/vg"
	"gonum.org/v1/plot/vg/draw"
	"gonum.org/v1/plot/vg/vgsvg"

	"github.com/zooid/zooid/bench/internal/chart"
)

func main() {
	if err := run(os.Stdin, os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "plot:", err)
		os.Exit(1)
	}
}

func run(in io.Reader, out io.Writer) error {
	var c chart.Chart
	if err := json.NewDecoder(in).Decode(&c); err != nil {
		return fmt.Errorf("reading the chart: %w", err)
	}
	p := plot.New()
	p.Add(plotter.NewGrid())
	if err := addBars(p, c.Bars); err != nil {
		return err
	}
	if err := addLines(p, c.Lines); err != nil {
		return err
	}
	layOut(p, c)
	const margin = 3 * vg.Millimeter
	canvas := vgsvg.New(22*vg.Centimeter, 11*vg.Centimeter)
	page := draw.New(canvas)
	page.SetColor(color.White)
	page.Fill(page.Path())
	p.Draw(draw.Crop(page, margin, -margin, margin, -margin))
	var svg bytes.Buffer
	if _, err := canvas.WriteTo(&svg); err != nil {
		return err
	}
	_, err := out.Write(fixTextWidths(svg.Bytes()))
	return err
}

func addBars(p *plot.Plot, series []chart.Bars) error {
	const width = 8 * vg.Millimeter
	for _, s := range series {
		bars, err := plotter.NewBarChart(plotter.Values(s.Values), width)
		if err != nil {
			return err
		}
		bars.Color, bars.Offset, bars.LineStyle.Width = s.Color, vg.Length(s.Offset)*width, 0
		p.Add(bars)
		p.Legend.Add(s.Label, bars)
		p.NominalX(s.Groups...)
	}
	return nil
}

func addLines(p *plot.Plot, series []chart.Line) error {
	for _, s := range series {
		var points plotter.XYs
		for _, point := range s.Points {
			points = append(points, plotter.XY(point))
		}
		line, err := plotter.NewLine(points)
		if err != nil {
			return err
		}
		line.Color, line.Dashes, line.Width = s.Color, plotutil.Dashes(s.Dashes), 1.3
		p.Add(line)
		p.Legend.Add(s.Label, line)
	}
	return nil
}

// layOut sets the title, the legend's position and the axes. It must be called after
// the series are added, because they determine the range of each axis.
func layOut(p *plot.Plot, c chart.Chart) {
	p.Title.Text, p.X.Label.Text, p.Y.Label.Text = c.Title, c.XLabel, c.YLabel
	p.Legend.Top, p.Legend.Left = true, c.LegendLeft
	if len(c.Bars) > 0 {
		// Leave room for the outer bars of the first and the last group.
		p.X.Min, p.X.Max = p.X.Min-0.5, p.X.Max+0.5
	}
	if c.LogY {
		p.Y.Scale, p.Y.Tick.Marker = plot.LogScale{}, plot.LogTicks{Prec: -1}
	}
	if c.RoomForLegend {
		p.Y.Min, p.Y.Max = 0, p.Y.Max*1.2
	}
	if len(c.XTicks) > 0 {
		var ticks plot.ConstantTicks
		for _, tick := range c.XTicks {
			ticks = append(ticks, plot.Tick(tick))
		}
		p.X.Tick.Marker = ticks
	}
}
