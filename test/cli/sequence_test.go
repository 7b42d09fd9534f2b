package cli

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/testkit/harness"
)

func TestImportKeepsTheNextSequentialName(t *testing.T) {
	t.Parallel()
	u := standalone(t)
	u.ok("create /chroot")
	u = u.with("ZOOID_SERVER=" + u.servers.ConnectString() + "/chroot")
	testNextName(u)
	testSample(u)

	// Twice this counter does not fit in the Cversion of a Stat.
	u.feed(withCounter(2147483000)).ok("import /high")
	u.matches("export /high", `"sequence":2147483000`)
	u.prints("create -s /high/n-", "/high/n-2147483000\n")
	u.feed(withCounter(5)).warns("import /high --overwrite", "gets 2147483001, not 5; that is safe")
	u.feed(withCounter(2147483647)).prints("import /high --overwrite --dry-run", "~ /high  (sequence)\ndry run: 0 created, 1 changed, 0 unchanged\n")

	u.ok("create /closed --acl world:anyone:r")
	u.feed(withCounter(5)).warns("import /closed --overwrite", "gets 0, not 5, so a name may repeat", "permission denied")
}

func withCounter(n int) string {
	return fmt.Sprintf(`{"format":"zooid-export","version":2}
{"path":"/","data":"","sequence":%d}
{"end":true,"nodes":1}`, n)
}

// asVersion1 returns an export of ordinary nodes as version 1 has it.
func asVersion1(text string) string {
	return regexp.MustCompile(`,"sequence":\d+`).ReplaceAllString(strings.Replace(text, `"version":2`, `"version":1`, 1), "")
}

// warns runs a command line that must succeed, and print all the phrases on standard error.
func (u user) warns(line string, phrases ...string) {
	u.t.Helper()
	if _, errs, code := u.run(strings.Fields(line)...); code != 0 || !harness.ContainsAll(errs, phrases...) {
		u.t.Errorf("%s: exit %d: %q; want %q", line, code, errs, phrases)
	}
}

func testNextName(u user) {
	u.ok("create /r")
	for range 4 {
		u.ok("create -s /r/n-")
	}
	u.ok("rm /r/n-0000000000")
	saved := u.ok("export /r")
	u.ok("rm -r /r")
	u.feed(saved).ok("import /r")
	u.prints("export /r", saved)
	u.prints("create -s /r/n-", "/r/n-0000000004\n")

	// Version 1 has only the names to go by, and Unix times in seconds or ms are not counters.
	for _, name := range []string{"at-1767225600", "at-1700000000123", "n-0000000041"} {
		u.ok("create /r/" + name)
	}
	u.feed(asVersion1(u.ok("export /r"))).ok("import /old")
	u.prints("create -s /old/n-", "/old/n-0000000042\n")
}

func sampleOfVersion2(t *testing.T) string {
	return harness.ReadFile(t, "../../internal/tools/export/testdata/version2.jsonl")
}

// testSample imports the sample of version 2 to servers that do not allow TTL nodes.
func testSample(u user) {
	sample := sampleOfVersion2(u.t)
	u.feed(sample).warns("import /app", `"/app/lease": it is an ordinary node without its TTL of 1h`)
	u.prints("export /app", strings.NewReplacer(`,"container":true`, "", `,"ttlMs":3600000`, "").Replace(sample))
}
