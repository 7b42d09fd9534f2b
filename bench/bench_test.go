package main

import (
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/protocol/wire"
)

func TestMain(m *testing.M) {
	actAsQuietClients()
	m.Run()
}

func TestEveryUnfriendlyLoadRuns(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts a server for each load")
	}
	opts, err := parseOptions([]string{"-servers=zooid", "-duration=150ms", "-shrink=100", "-cases=neighbours", "-loads=* on 1"}, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := run(opts, &out, io.Discard); err != nil {
		t.Fatal(err)
	}
	if got := len(regexp.MustCompile(`disconnects and elections +0 `).FindAllString(out.String(), -1)); got != len(unfriendlyLoads())+len(keeperLoads()) {
		t.Errorf("%d loads left the quiet clients connected:\n%s", got, &out)
	}
}

func TestCasesGiveMeasurementsAndPlots(t *testing.T) {
	// Reading the directory makes "go test" discard its cached result when the plot program changes.
	if _, err := os.ReadDir("plot"); err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	opts, err := parseOptions(strings.Fields("-servers zooid -duration 150ms -churn 400ms -runs 1 -shrink 500 -plots "+dir+
		" -cases throughput,idle,million,watchers,failover-kill,cores,client,nodes-1m,thinning,watches-1m,snapshot,churn"), io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	var out strings.Builder
	if err := run(opts, &out, io.Discard); err != nil {
		t.Fatal(err)
	}
	for _, c := range opts.cases {
		if !regexp.MustCompile(`(?m)^` + c.name + ` .* +[\d.]*[1-9][\d.]* +- `).MatchString(out.String()) {
			t.Errorf("%s has no figure:\n%s", c.name, &out)
		}
	}
	if svg, err := os.ReadFile(filepath.Join(dir, "throughput.svg")); !strings.Contains(string(svg), "all writes") {
		t.Errorf("the plot lacks a load (%v)", err)
	}
}

func TestGeneratorRejectsEveryWrongReply(t *testing.T) {
	d := dataset{nodes: 1, size: 16}
	good, damaged := d.value(0), d.value(0)
	damaged[d.size-1]++
	for _, tc := range []struct {
		want   string
		second []byte
	}{
		{"", readReply(good, 2, 9, wire.OK, 5)},
		{"out of turn", readReply(good, 3, 9, wire.OK, 5)},
		{"code -101", readReply(good, 2, 9, wire.NoNode, 5)},
		{"went back", readReply(good, 2, 8, wire.OK, 5)},
		{"wrong data", readReply(damaged, 2, 9, wire.OK, 5)},
		{"wrong data", readReply(d.value(1), 2, 9, wire.OK, 5)},
		{"wrong Stat", readReply(good, 2, 9, wire.OK, 4)},
	} {
		g := newGenerator(nil, d, 100, 2, 0)
		g.appendRequest(g.appendRequest(nil))
		if err := g.check(readReply(good, 1, 9, wire.OK, 5)[4:]); err != nil {
			t.Fatal(err)
		}
		if err := g.check(tc.second[4:]); (err == nil) != (tc.want == "") || err != nil && !strings.Contains(err.Error(), tc.want) {
			t.Errorf("got %v, want %q", err, tc.want)
		}
	}
}

func TestRatioIsZooidOverApache(t *testing.T) {
	var out strings.Builder
	printRows(&out, "c", results{zooid: {{"u", 30}}, apache: {{"u", 4}}, tuned: {{"u", 12345}}})
	if got, want := strings.Join(strings.Fields(out.String()), " "), "c u 30 4 12300 7.5 0.00243"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBadFlagsAreRefused(t *testing.T) {
	for _, args := range []string{"-cases nosuch", "-servers etcd", "-runs 0", "-duration 0", "throughput"} {
		if _, err := parseOptions(strings.Fields(args), io.Discard); err == nil {
			t.Errorf("%q was accepted", args)
		}
	}
}
