package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/zooid/zooid/internal/testkit/cluster"
)

type options struct {
	cases      []benchCase
	contenders []contender

	warmup, duration, churn time.Duration
	runs, divisor, crowd    int
	loads                   string

	release       cluster.ApacheRelease
	binary, plots string
	switches      []string
	verbose       bool
}

func parseOptions(args []string, usage io.Writer) (options, error) {
	var o options
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	cases := flags.String("cases", "*", "the cases to run: `names` or patterns, with commas between")
	servers := flags.String("servers", "zooid,apache,tuned", "the `servers` to measure; tuned is Apache with its best flags")
	flags.StringVar(&o.loads, "loads", "*", "a `pattern` for the loads of the cases throughput and neighbours")
	flags.DurationVar(&o.warmup, "warmup", 75*time.Second, "the most time for Apache's JVMs to compile their code under load")
	flags.DurationVar(&o.duration, "duration", 6*time.Second, "how long each load is measured")
	flags.DurationVar(&o.churn, "churn", 20*time.Second, "how long the case churn runs")
	flags.IntVar(&o.runs, "runs", 3, "runs of a case, of which the median counts")
	flags.IntVar(&o.divisor, "shrink", 1, "divide the numbers of nodes, watches and sessions by this, for a quick try")
	flags.IntVar(&o.crowd, "crowd", 1, "multiply the number of unfriendly clients in the case neighbours by this")
	flags.StringVar(&o.binary, "binary", "", "`path` of a zooid to use, in place of building one")
	flags.StringVar((*string)(&o.release), "apache", string(cluster.NewestApache), "the `release` of Apache ZooKeeper, which Maven fetches")
	flags.StringVar(&o.plots, "plots", "", "the `directory` for SVG plots; the published ones are in docs")
	flags.Func("D", "a `key=value` switch for all servers; may be repeated", func(s string) error {
		o.switches = append(o.switches, "-D"+s)
		return nil
	})
	flags.BoolVar(&o.verbose, "v", false, "show progress, each run's figures, and each server's pid and role")

	flags.SetOutput(io.Discard)
	err := flags.Parse(args)
	if errors.Is(err, flag.ErrHelp) {
		printUsage(usage, flags)
	}
	switch {
	case err != nil:
		return o, err
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q; choose cases with -cases", flags.Arg(0))
	case min(o.runs, o.divisor, o.crowd) < 1 || min(o.duration, o.churn) <= 0:
		return o, errors.New("-runs, -shrink, -crowd, -duration and -churn must be positive")
	}
	for name := range strings.SplitSeq(*servers, ",") {
		if !slices.Contains(everyone(), contender(name)) {
			return o, fmt.Errorf("unknown server %q; use zooid, apache or tuned", name)
		}
		o.contenders = append(o.contenders, contender(name))
	}
	o.cases, err = selectCases(*cases)
	return o, err
}

func printUsage(w io.Writer, flags *flag.FlagSet) {
	fmt.Fprint(w, "usage: go run ./bench [flags]\n\nCases:\n")
	for _, c := range allCases() {
		fmt.Fprintf(w, "  %-20s %s\n", c.name, c.about)
	}
	fmt.Fprint(w, "\nFlags:\n")
	flags.SetOutput(w)
	flags.PrintDefaults()
}

func selectCases(list string) ([]benchCase, error) {
	var cases []benchCase
	for pattern := range strings.SplitSeq(list, ",") {
		before := len(cases)
		for _, c := range allCases() {
			if matches, _ := path.Match(pattern, c.name); matches {
				cases = append(cases, c)
			}
		}
		if len(cases) == before {
			return nil, fmt.Errorf("no case matches %q; -h lists them", pattern)
		}
	}
	return cases, nil
}
