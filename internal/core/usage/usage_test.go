package usage

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestAnyNumberOfPathsFitsAndTheTotalsStayRight(t *testing.T) {
	tally, one := Tally{By: ByPath}, Usage{Requests: 1, Work: time.Microsecond}
	const n = 100_000
	for i := range n {
		tally.Add(Client{}, fmt.Appendf(nil, "/jobs/job-%d/state", i), one, 1)
		if i%10 == 0 {
			tally.Add(Client{}, []byte("/hot"), one, 1)
		}
	}
	tally.Add(Client{}, []byte("/"+strings.Repeat("x", 1<<20)), one, 1)
	rows, total := tally.Rows(), int64(0)
	for _, r := range rows {
		total += r.Requests
		if len(r.Name) > maxName+len(below) {
			t.Errorf("a name has %d bytes", len(r.Name))
		}
	}
	if len(rows) > maxRows || total != n+n/10+1 {
		t.Errorf("%d rows with %d requests", len(rows), total)
	}
	if rows[0].Name != "/jobs/*" || rows[0].Requests < n-maxRows || rows[1].Name != "/hot" || rows[1].Requests != n/10 {
		t.Errorf("the first rows are %+v", rows[:2])
	}
}

func TestDepthCutsPaths(t *testing.T) {
	for path, want := range map[string]string{"/": "/", "/a": "/a", "/a/b": "/a/b", "/a/b/c/d": "/a/b", "": noPath, "a/b": noPath} {
		tally := Tally{By: ByPath, Depth: 2}
		if tally.Add(Client{}, []byte(path), Usage{}, 1); tally.Rows()[0].Name != want {
			t.Errorf("%q counts as %q, want %q", path, tally.Rows()[0].Name, want)
		}
	}
}

func TestSamplesAreFewAndFairToEachStepOfALoop(t *testing.T) {
	const n, steps = 1_000_000, 4
	var s Sampler
	var counted [steps]int64
	samples, total := 0, int64(0)
	for i := range n {
		if times := s.Next(&Usage{}); times > 0 {
			counted[i%steps] += times
			samples, total = samples+1, total+times
		} else if i < precision {
			t.Fatalf("request %d was not counted", i)
		}
	}
	if samples > n/500 || total > n || total < n*98/100 {
		t.Errorf("%d samples stand for %d of %d requests", samples, total, n)
	}
	for _, got := range counted {
		if got < n/steps*7/10 || got > n/steps*13/10 {
			t.Errorf("the steps count as %v", counted)
		}
	}
}
