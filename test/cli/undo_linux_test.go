package cli

import "testing"

func TestUndoAsksAndSparesWhatChangedMeanwhile(t *testing.T) {
	t.Parallel()
	u := standalone(t)
	u.ok("create /app good")
	u.ok("set /app mistake")
	u.ok("create /app/new")
	undo := []string{"undo", "/app", "--source", u.servers.Servers[0].DataDir(), "--before", u.first("setData", "/app").Zxid}
	answer := func(keys, reply string, code int, meanwhile ...string) {
		t.Helper()
		term := u.onTerminal(undo...)
		term.shows("", "- /app/new")
		term.shows("", "[y/N]")
		for _, line := range meanwhile {
			u.ok(line)
		}
		term.shows(keys, reply)
		term.exits(code)
	}
	answer("\n", "nothing was written", 1)
	answer("y\n", "has changed since", 6, "set /app fixed")
	// The new node has the same version as the one in the plan.
	answer("y\n", "has changed since", 6, "rm /app/new", "create /app/new precious")
	u.prints("get /app", "fixed")
	u.prints("get /app/new", "precious")
	answer("y\n", "1 deleted", 0)
	u.prints("get /app", "good")
}
