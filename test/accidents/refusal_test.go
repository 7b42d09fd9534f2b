package accidents

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

// These are phrases that a server prints for its operator, in its log or on /readyz.
const (
	staysOut = "stays out"
	damaged  = "the data is damaged"
	noData   = "has no data"
	rescue   = "zooid rescue"
	discard  = "zooid discard"
)

// logged returns the log lines of the server's latest process that contain all the phrases.
func logged(s *cluster.Server, phrases ...string) []string {
	lines := strings.Split(s.LatestLog(), "\n")
	return slices.DeleteFunc(lines, func(line string) bool { return !harness.ContainsAll(line, phrases...) })
}

// awaitVerdict waits until a server that has just started logs one of the given phrases,
// and returns that phrase. It returns "" if the server serves without having logged any
// of them.
func (e *ensemble) awaitVerdict(s *cluster.Server, refusals ...string) (verdict string) {
	e.T.Helper()
	e.Eventually(fmt.Sprintf("%v serves or logs one of %q", s, refusals), func() bool {
		harness.Check(e.T, e.Crashes())
		// Ask whether the server serves before reading its log. In the other order, the
		// server could log its damage and be repaired between the two steps, and the line
		// would be missed.
		serves := s.Serves()
		for _, refusal := range refusals {
			if len(logged(s, refusal)) > 0 {
				verdict = refusal
				return true
			}
		}
		return serves
	})
	return verdict
}

func (e *ensemble) wantVerdict(s *cluster.Server, refusal string) {
	e.T.Helper()
	if e.awaitVerdict(s, refusal) == "" {
		e.T.Fatalf("%v serves, and has not logged %q", s, refusal)
	}
}

// wantNotReady waits until the server's /readyz answers 503 with a reason that contains
// all the phrases.
func (e *ensemble) wantNotReady(s *cluster.Server, phrases ...string) {
	e.T.Helper()
	var code int
	var body string
	err := cluster.Await("/readyz gives the reason", func() bool {
		code, body, _ = s.Get("/readyz") // The port may not be open yet.
		return code == http.StatusOK || code != 0 && harness.ContainsAll(body, phrases...)
	})
	if err != nil || code != http.StatusServiceUnavailable {
		e.T.Fatalf("/readyz of %v gives %d %q, want 503 with %q", s, code, body, phrases)
	}
}

// wantNoService checks that no running server serves. It does not wait, so call it only
// once a server has shown that it refuses to serve.
func (e *ensemble) wantNoService() {
	e.T.Helper()
	if serving := e.serving(); len(serving) > 0 {
		e.T.Fatalf("%v serve", serving)
	}
}

func (e *ensemble) wantStaysOutMetric(s *cluster.Server, want int) {
	e.T.Helper()
	_, metrics, err := s.Get("/metrics")
	harness.Check(e.T, err)
	if sample := fmt.Sprint("zooid_stays_out ", want); !slices.Contains(strings.Split(metrics, "\n"), sample) {
		e.T.Fatalf("the metrics of %v lack %q", s, sample)
	}
}

// wantStaysOut checks that a server keeps running, does not serve, and leaves its files
// unchanged. Its log, /readyz and "zooid status" must each name the operator's two
// options: zooid rescue and zooid discard.
func (e *ensemble) wantStaysOut(s *cluster.Server, before files) {
	e.T.Helper()
	phrases := []string{staysOut, rescue, discard}
	e.wantVerdict(s, staysOut)
	if len(logged(s, phrases...)) == 0 {
		e.T.Fatalf("no line in the log of %v has all of %q", s, phrases)
	}
	e.wantNotReady(s, phrases...)
	e.wantStaysOutMetric(s, 1)
	if out, _ := e.Zooid("status", "--server", e.ConnectString()); !harness.ContainsAll(out, phrases...) {
		e.T.Errorf("zooid status lacks one of %q:\n%s", phrases, out)
	}
	if s.Serves() {
		e.T.Fatalf("%v serves although it stays out", s)
	}
	e.wantUnchanged(s, before)
	harness.Check(e.T, e.Crashes())
}

// wantRefusedOrRepaired accepts either of two reactions to the harm done to a server's data:
// the server reports damaged data and is repaired, or it reports a conflicting history and
// refuses to join the ensemble. No acknowledged write may be lost in either case.
func (e *ensemble) wantRefusedOrRepaired(s *cluster.Server, before files) {
	e.T.Helper()
	switch e.awaitVerdict(s, damaged, staysOut) {
	case damaged:
		e.wantNothingLost(e.Servers...)
		e.wantKept(s, before)
	case staysOut:
		e.wantStaysOut(s, before)
		e.wantNothingLost(e.VotersBut(s)...)
	default:
		e.T.Fatalf("%v serves, and has logged neither %q nor %q", s, damaged, staysOut)
	}
}

// wantNoElection checks that the given leader still leads in the given epoch.
func (e *ensemble) wantNoElection(leader *cluster.Server, epoch int64) {
	e.T.Helper()
	if !leader.Leads() || e.epoch(leader) != epoch {
		e.T.Fatalf("%v no longer leads in epoch %d", leader, epoch)
	}
}

// wantRefusalToStart starts a damaged standalone server, and checks that it exits with
// code 3, recommends zooid rescue, and leaves its snapshots and logs unchanged.
func (e *ensemble) wantRefusalToStart(s *cluster.Server) {
	e.T.Helper()
	before := e.history(s)
	e.start(s)
	var code int
	var exited bool
	e.Eventually("the server ends or serves", func() bool {
		code, exited = s.Exited()
		return exited || s.Serves()
	})
	if !exited {
		e.T.Fatalf("%v serves its damaged data", s)
	}
	if code != 3 || len(logged(s, rescue)) == 0 {
		e.T.Fatalf("%v ended with exit code %d, want 3 and a message that names %q", s, code, rescue)
	}
	e.wantUnchanged(s, before)
}
