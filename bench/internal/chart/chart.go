// Package chart defines the description of a plot that the benchmark sends, as JSON,
// to the program in bench/plot. It holds only data, and imports no plotting library.
package chart

import "image/color"

// A Chart is one plot. It has either bars or lines.
type Chart struct {
	Title, XLabel, YLabel string
	Bars                  []Bars
	Lines                 []Line
	// LogY makes the Y axis logarithmic. Every Y value must then be positive.
	LogY bool
	// LegendLeft moves the legend from the top right corner to the top left corner.
	LegendLeft bool
	// RoomForLegend makes the Y axis run from zero to a fifth above the highest value.
	RoomForLegend bool
	// XTicks, if there are any, replace the automatic ticks of the X axis.
	XTicks []Tick
}

// Bars is one series of a bar chart, with one bar in each group.
type Bars struct {
	Label string
	Color color.RGBA
	// Offset is the distance of each bar from the middle of its group, in bar widths.
	Offset int
	// Groups names the groups along the X axis, in the order of Values.
	Groups []string
	Values []float64
}

// A Line is one series of a line chart.
type Line struct {
	Label string
	Color color.RGBA
	// Dashes selects a dash pattern by number. Zero is a solid line.
	Dashes int
	Points []Point
}

// A Point is a position in the units of the axes.
type Point struct{ X, Y float64 }

// A Tick is a labelled position on an axis.
type Tick struct {
	Value float64
	Label string
}
