package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"image/color"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zooid/zooid/bench/internal/chart"
)

func (c contender) label() string {
	return map[contender]string{zooid: "zooid", apache: "Apache, default", tuned: "Apache, tuned"}[c]
}

func (c contender) color() color.RGBA {
	return map[contender]color.RGBA{zooid: {0, 114, 178, 255}, apache: {170, 170, 170, 255}, tuned: {213, 94, 0, 255}}[c]
}

func newChart(title, xLabel string) chart.Chart {
	return chart.Chart{Title: title, XLabel: xLabel, YLabel: "thousands of requests a second"}
}

// draw writes the chart to the file name.svg in dir. The drawing is done by the
// program in bench/plot, which is a separate module, so the working directory must
// be inside zooid's source tree.
func draw(c chart.Chart, dir, name string) error {
	description, err := json.Marshal(c)
	if err != nil {
		return fmt.Errorf("describing the plot %s: %w", name, err)
	}
	root, err := runGo(nil, "list", "-m", "-f", "{{.Dir}}", "github.com/zooid/zooid")
	if err != nil {
		return err
	}
	svg, err := runGo(description, "run", "-C", filepath.Join(strings.TrimSpace(string(root)), "bench", "plot"), ".")
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, name+".svg"), svg, 0o666)
}

// runGo runs the go command with the given standard input, and returns its standard output.
func runGo(input []byte, args ...string) ([]byte, error) {
	var stderr bytes.Buffer
	cmd := exec.Command("go", args...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("go %s: %w\n%s", strings.Join(args, " "), err, &stderr)
	}
	return out, nil
}

func plotThroughput(dir string, r results) error {
	c := newChart("Three servers on two cores, values of 1 KiB", "")
	for i, who := range everyone() {
		bars := chart.Bars{Label: who.label(), Color: who.color(), Offset: i - 1}
		for _, f := range r[who] {
			if name, ok := strings.CutSuffix(f.name, perSecond); ok && name != "one blocking writer" {
				bars.Values, bars.Groups = append(bars.Values, f.value/1000), append(bars.Groups, name)
			}
		}
		if bars.Values != nil {
			c.Bars = append(c.Bars, bars)
		}
	}
	return draw(c, dir, "throughput")
}

func plotSweep(dir string, r results) error {
	c := newChart("Throughput against the share of reads; the leader serves no clients", "reads, %")
	c.LogY, c.LegendLeft = true, true
	for _, who := range everyone() {
		for i, measurements := range slices.Collect(slices.Chunk(r[who], len(sweepShares()))) {
			line := chart.Line{Label: fmt.Sprintf("%s, %d servers", who.label(), sweepSizes()[i]), Color: who.color(), Dashes: i}
			for j, f := range measurements {
				line.Points = append(line.Points, chart.Point{X: float64(sweepShares()[j]), Y: max(f.value/1000, 0.1)})
			}
			c.Lines = append(c.Lines, line)
		}
	}
	return draw(c, dir, "sweep")
}

func plotTimeline(dir string, r results) error {
	c := newChart("Seven servers, 30% writes, five failures", "")
	c.RoomForLegend = true
	var step float64
	for _, who := range everyone() {
		if r[who] == nil {
			continue
		}
		// The measurements start with the rows of the result table: the median, and one row for
		// each failure. The next measurement is the interval between samples, in seconds. The rest
		// are the samples of the throughput.
		series := r[who][1+failureCount:]
		step = series[0].value
		line := chart.Line{Label: who.label(), Color: who.color()}
		for i, f := range series[1:] {
			line.Points = append(line.Points, chart.Point{X: float64(i+1) * step, Y: f.value / 1000})
		}
		c.Lines = append(c.Lines, line)
	}
	for i, name := range failureNames() {
		at := float64(samplesPerFailure/2+i*samplesPerFailure) * step
		c.XTicks = append(c.XTicks, chart.Tick{Value: at, Label: fmt.Sprintf("%.0f s: %s", at, name)})
	}
	return draw(c, dir, "timeline")
}
