package accidents

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

// These are what a server tells its operator.
const (
	staysOut = "stays out"
	damaged  = "the data is damaged"
	noData   = "has no data"
	rescue   = "zooid rescue"
	discard  = "zooid discard"
)

// logged returns the lines of the server's latest process that have all the phrases.
func logged(s *cluster.Server, phrases ...string) []string {
	lines := strings.Split(s.LatestLog(), "\n")
	return slices.DeleteFunc(lines, func(line string) bool { return !harness.ContainsAll(line, phrases...) })
}

// awaitVerdict waits until a server that has just started logs one of the
// refusals, and returns it. It returns "" if the server serves without one.
func (e *ensemble) awaitVerdict(s *cluster.Server, refusals ...string) (verdict string) {
	e.T.Helper()
	e.Eventually(fmt.Sprintf("%v serves or logs one of %q", s, refusals), func() bool {
		harness.Check(e.T, e.Crashes())
		// The log is read second, because a repair can follow its line at once.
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

// wantNotReady waits until /readyz gives a reason with all the phrases.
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

// wantNoService demands that no running server serves. Call it after the sign of a refusal.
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

// wantStaysOut demands that a server keeps running with its files as they were,
// does not serve, and names the two ways on wherever an operator looks.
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

// wantRefusedOrRepaired is for an accident that a server may take either for
// damage or for another history.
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

// wantNoElection demands that a leader still leads in the same epoch.
func (e *ensemble) wantNoElection(leader *cluster.Server, epoch int64) {
	e.T.Helper()
	if !leader.Leads() || e.epoch(leader) != epoch {
		e.T.Fatalf("%v no longer leads in epoch %d", leader, epoch)
	}
}

// wantRefusalToStart demands that a damaged standalone server ends, says what to
// do, and changes nothing.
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
