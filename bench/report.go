package main

import (
	"fmt"
	"io"
	"math"
	"runtime"
	"strconv"
	"time"
)

const rowFormat = "%-19s %-54s %9s %9s %9s %8s %8s\n"

func printHeading(w io.Writer, o options) {
	fmt.Fprintf(w, "%s/%s, %d cores; the median of %d runs; each load for %v, Apache %s after a warm-up of at most %v\n\n",
		runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), o.runs, o.duration, o.release, o.warmup)
	fmt.Fprintf(w, rowFormat, "case", "figure", "zooid", "Apache", "tuned", "÷Apache", "÷tuned")
}

func printRows(w io.Writer, name string, r results) {
	var rows []measurement
	for _, rows = range r {
		break
	}
	for i, row := range rows {
		cell := func(who contender) string {
			if r[who] == nil || math.IsNaN(r[who][i].value) {
				return "-"
			}
			return rounded(r[who][i].value)
		}
		ratio := func(who contender) string {
			if r[zooid] == nil || r[who] == nil || r[who][i].value == 0 || math.IsNaN(r[who][i].value) {
				return "-"
			}
			return rounded(r[zooid][i].value / r[who][i].value)
		}
		if row.name == "" {
			return
		}
		fmt.Fprintf(w, rowFormat, name, row.name, cell(zooid), cell(apache), cell(tuned), ratio(apache), ratio(tuned))
	}
}

// rounded formats the value with three significant digits.
func rounded(value float64) string {
	value, _ = strconv.ParseFloat(strconv.FormatFloat(value, 'g', 3, 64), 64)
	if math.Abs(value) >= 1000 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'f', -1, 64)
}

func ms(d time.Duration) float64 { return d.Seconds() * 1000 }
func mb(bytes int64) float64     { return float64(bytes) / 1e6 }
