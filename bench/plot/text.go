package main

import (
	"fmt"
	"html"
	"regexp"
	"strconv"

	"gonum.org/v1/plot"
	"gonum.org/v1/plot/font"
)

// fixTextWidths makes each text of an SVG as wide as it was when the plot was laid out. A viewer
// that lacks the plot's font draws in another, whose wider letters would overlap or be cut off.
func fixTextWidths(svg []byte) []byte {
	element := regexp.MustCompile(`(font-size:([0-9.]+)px")>([^<]*)</text>`)
	return element.ReplaceAllFunc(svg, func(found []byte) []byte {
		parts := element.FindSubmatch(found)
		size, _ := strconv.ParseFloat(string(parts[2]), 64)
		face := font.DefaultCache.Lookup(plot.DefaultFont, font.Points(size))
		width := face.Width(html.UnescapeString(string(parts[3])))
		return fmt.Appendf(nil, `%s textLength="%.1f" lengthAdjust="spacingAndGlyphs">%s</text>`, parts[1], width.Points(), parts[3])
	})
}
