// Command bench runs the same loads against zooid and Apache ZooKeeper, one after the
// other on this machine. It prints their results side by side, and draws plots.
//
//	go run ./bench
//	go run ./bench -servers zooid -cases throughput -runs 1
//
// It builds zooid from the working tree, and needs Java and Maven for Apache. The
// servers keep their data under $TMPDIR, which must be on a real disk, or fsync will
// cost nothing. Any wrong reply fails the run.
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/zooid/zooid/internal/testkit/cluster"
)

func main() {
	actAsQuietClients()
	opts, err := parseOptions(os.Args[1:], os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(2)
	}
	if err := run(opts, os.Stdout, os.Stderr); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// run runs the selected cases. It writes each case's rows to the writer `out` as soon as the
// case ends. Progress messages go to the writer `log`. If a case fails, the other cases still
// run.
func run(opts options, out, log io.Writer) error {
	if opts.binary == "" {
		binary, err := cluster.Build()
		if err != nil {
			return err
		}
		defer binary.Remove()
		opts.binary = binary.Path
	}
	if slices.ContainsFunc(opts.contenders, func(c contender) bool { return c != zooid }) {
		// Download Apache's jars first, so that no case counts the download as start-up
		// time.
		if _, err := opts.release.ClassPath(); err != nil {
			return err
		}
	}
	if !opts.verbose {
		log = io.Discard
	}
	printHeading(out, opts)
	var failures error
	for _, c := range opts.cases {
		r := results{}
		for _, who := range c.contenders {
			if !slices.Contains(opts.contenders, who) {
				continue
			}
			measurements, err := measure(c, trial{options: opts, contender: who, log: log})
			if err != nil {
				fmt.Fprintln(log, err)
				failures = errors.Join(failures, fmt.Errorf("%s on %s: %w", c.name, who, err))
				continue
			}
			r[who] = measurements
		}
		printRows(out, c.name, r)
		if c.plot != nil && opts.plots != "" && len(r) > 0 {
			failures = errors.Join(failures, c.plot(opts.plots, r))
		}
	}
	return failures
}

func measure(c benchCase, t trial) ([]measurement, error) {
	if c.once {
		return runTrial(c, t)
	}
	return medians(t.runs, t.log, func() ([]measurement, error) { return runTrial(c, t) })
}

// medians calls the function `run` n times, and returns the median of each measurement.
func medians(n int, log io.Writer, run func() ([]measurement, error)) ([]measurement, error) {
	runs := make([][]measurement, n)
	for i := range runs {
		var err error
		if runs[i], err = run(); err != nil {
			return nil, err
		}
		fmt.Fprintln(log, runs[i])
	}
	measurements := slices.Clone(runs[0])
	for i := range measurements {
		var values []float64
		for _, run := range runs {
			values = append(values, run[i].value)
		}
		measurements[i].value = median(values)
	}
	return measurements, nil
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
