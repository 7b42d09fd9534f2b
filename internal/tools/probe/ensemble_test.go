package probe

import (
	"fmt"
	"strings"
	"testing"
)

func TestVerdict(t *testing.T) {
	for _, tc := range []struct {
		// roles lists each server's role. The suffix ! marks a server that lags, ? a server
		// that is not ready, and = a second address of the previous server.
		roles        string
		voters       int // 0 if the membership cannot be read
		quorum, safe bool
		warning      string
	}{
		{"leader follower follower", 3, true, true, ""},
		{"leader follower follower!", 3, true, false, ""},
		{"leader follower follower?", 3, true, false, ""},
		{"leader follower follower follower follower?", 5, true, true, ""},
		{"leader? follower follower follower follower", 5, true, false, ""},
		{"leader follower unreachable observer", 3, true, false, ""},
		{"leader follower follower=", 3, true, false, "only 2 are listed"},
		{"leader follower follower", 5, true, false, "only 3 are listed"},
		{"leader follower follower follower unreachable", 5, true, true, ""},
		{"leader follower follower", 0, true, true, "cannot be read"},
		{"leader unreachable unreachable", 0, false, false, "cannot be read"},
		{"follower follower unreachable", 0, false, false, ""},
		{"standalone", 0, true, false, ""},
		{"unreachable", 0, false, false, ""},
	} {
		var e Ensemble
		for i, role := range strings.Fields(tc.roles) {
			e.Members = append(e.Members, Member{
				Role: strings.Trim(role, "!=?"), Lag: int64(strings.Count(role, "!")), remote: fmt.Sprint(i - strings.Count(role, "=")),
				NotReady: strings.Repeat("the disk is full", strings.Count(role, "?")),
			})
		}
		e.assess(strings.Repeat("server.1=a:1:2:participant\n", tc.voters), tc.voters > 0)
		warnings := strings.Join(e.Warnings, "\n")
		if e.Quorum != tc.quorum || e.SafeToStop != tc.safe || !strings.Contains(warnings, tc.warning) || tc.warning == "" && warnings != "" {
			t.Errorf("%s of %d: %+v", tc.roles, tc.voters, e)
		}
	}
}

func TestNoServerCountsTwice(t *testing.T) {
	// A server is written as its address, with ! if it is down. The server "a" leads.
	members := func(text string) (list []Member) {
		for _, word := range strings.Fields(text) {
			m := Member{Address: word, remote: strings.Trim(word, "!"), Role: "follower", Zxid: "0x1"}
			if word == "a" {
				m.Role = "leader"
			} else if m.remote != word {
				m.Role, m.Zxid = Unreachable, ""
			}
			list = append(list, m)
		}
		return list
	}
	for _, tc := range []struct {
		listed, found string
		up            int
		health        Health
	}{
		{"b", "a b c", 3, Healthy},
		{"b", "a b c!", 2, Degraded},
		{"tunnel", "a b c", 3, Healthy},
		{"tunnel", "a b c!", 2, Degraded},
		{"tunnel other", "a! b! c!", 2, Unknown},
		{"b", "", 1, Unknown},
	} {
		e := Ensemble{Members: members(tc.listed)}
		e.include(members(tc.found))
		e.assess(strings.Repeat("server.1=a:1:2:participant\n", 3), true)
		if e.VotersUp != tc.up || e.Health() != tc.health || e.SafeToStop != (tc.up == 3) {
			t.Errorf("%s, then %s: %s, %+v", tc.listed, tc.found, e.Health(), e)
		}
	}
}

func TestOldApacheServerDrawsAWarning(t *testing.T) {
	for version, old := range map[string]bool{"3.4.14-4c25d48": true, "3.5.10-a055d78": true, "3.6.4-d65253d": false, "3.8.0-${mvngit}": false, "3.10.0-x": false, "3.9.5-zooid-0.1.0": false} {
		e := Ensemble{Members: make([]Member, 1)}
		if err := e.Members[0].parse("Zookeeper version: " + version + ", built on 01/01/2020 00:00 GMT\nZxid: 0x1\nMode: standalone\n"); err != nil {
			t.Fatal(err)
		}
		e.assess("", false)
		if (len(e.Warnings) == 1) != old {
			t.Errorf("%s: %q", version, e.Warnings)
		}
	}
}
