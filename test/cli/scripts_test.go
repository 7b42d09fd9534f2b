package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

func TestScripts(t *testing.T) { t.Parallel(); testScripts(t, cluster.Zooid) }

func testScripts(t *testing.T, kind cluster.Kind) {
	u := start(t, cluster.Options{Voters: kind.Times(1)})
	for name, test := range map[string]func(user){
		"wait": testWait, "set": testSetCreate, "txn": testTxn, "saved": testTxnAsSaved, "malformed": testMalformedTxn,
		"holder": testHolderIsNamed, "minhold": testMinHold, "hard": testHardQuotaWarns,
	} {
		t.Run(name, func(t *testing.T) {
			u := u
			u.t = t
			u.ok("create /" + name)
			test(u.with("ZOOID_SERVER=" + u.servers.ConnectString() + "/" + name))
		})
	}
	t.Run("tenant", func(t *testing.T) { u.t = t; testTenantCannotLiftItsQuota(u) })
}

func testWait(u user) {
	u.fails("wait /n --timeout 50ms", 11, "does not exist")
	u.ok("wait /n --gone")
	exists, ready := u.background("wait", "/n"), u.background("wait", "/n", "--value", "ready", "--json")
	u.ok("create /n starting")
	exists.exits(0)
	u.fails("wait /n --value ready --timeout 50ms", 11, "another value")
	u.fails("wait /n --value= --timeout 50ms", 11, "another value")
	u.fails("wait /n --gone --timeout 50ms", 11, "still exists")
	gone := u.background("wait", "/n", "--gone")
	u.ok("set /n ready")
	harness.WantContains(u.t, ready.rest(), `{"path":"/n"}`)
	ready.exits(0)
	u.ok("rm /n")
	gone.exits(0)

	u.ok("create /closed x --acl world:anyone:a")
	u.fails("wait /closed --value x --timeout 1m", 7, "denied")
	u.fails("wait /n --gone --value x", 2, "--gone")
	u.fails("wait /n --timeout -1s", 2, "--timeout")
	u.fails("wait n", 2, "slash")
}

func awaitWatches(t *testing.T, s *cluster.Server, n int64) {
	t.Helper()
	harness.Eventually(t, "the watches are set", func() bool {
		count, err := s.Metric("zk_watch_count")
		return err == nil && count == n
	})
}

func TestWaitOutlastsItsSessionAndItsServer(t *testing.T) {
	t.Parallel()
	u := standalone(t)
	server := u.servers.Servers[0]
	w := u.background("wait", "/n", "--value", "ready", "--session-timeout", "2s", "--connect-timeout", "0")
	awaitWatches(t, server, 1)
	harness.Check(t, w.Process.Signal(syscall.SIGSTOP))
	awaitWatches(t, server, 0) // The watch ends with the session.
	u.ok("create /n starting")
	harness.Check(t, w.Process.Signal(syscall.SIGCONT))
	awaitWatches(t, server, 1)
	server.Kill()
	harness.Check(t, server.Start())
	harness.AwaitLeader(t, u.servers)
	u.ok("set /n ready")
	w.exits(0)
}

func TestWaitThatCannotAskDoesNotSayTimedOut(t *testing.T) {
	t.Parallel()
	u := standalone(t)
	server := u.servers.Servers[0]
	w := u.background("wait", "/n", "--timeout", "1m", "--connect-timeout", "2s")
	awaitWatches(t, server, 1)
	server.Kill()
	u.fails("wait /n --gone --timeout 50ms --connect-timeout 0", 8, "could not ask")
	w.exits(8)
}

func testSetCreate(u user) {
	u.fails("set /a/b v --create", 5, "-p creates")
	u.fails("set /a/b v -p", 2, "--create")
	u.fails("set /a v --create --if-version 0", 2, "--if-version")
	var racers sync.WaitGroup
	for range 6 {
		racers.Go(func() {
			if _, errs, code := u.run("set", "--create", "-p", "/a/b/c", "v"); code != 0 {
				u.t.Errorf("exit %d: %s", code, errs)
			}
		})
	}
	racers.Wait()
	u.matches("get /a/b/c --json", `"data":"v".*"version":5,`)
	u.feed("piped").matches("set --create /d - --json", `"path":"/d".*"version":0,.*"dataLength":5,`)
}

func testTxn(u user) {
	out, errs, code := u.run("txn", "create /a 'two words'", "create -s /a/n-", "set /a --if-version 0 -- -1", "check /a --if-version 1")
	if code != 0 || out != "/a\n/a/n-0000000000\n" {
		u.t.Fatalf("exit %d: %q, %s", code, out, errs)
	}
	for last, code := range map[string]int{"check /a --if-version 0": 6, "delete /a": 6, "create /a": 6, "set /none x": 5, "check a": 2} {
		u.feed("set /a changed\n\ncreate /b\n"+last).fails("txn", code, "line 4 ("+strings.Join(strings.Fields(last)[:2], ` "`)+`")`)
	}
	u.feed("create /closed --acl world:anyone:r\nset /closed x").fails("txn -", 7, "line 2")
	out, errs, code = u.run("txn", "--json", "create /b", "rm /none")
	if code != 5 || out != `{"entry":2,"op":"delete","path":"/none","error":"no such node"}`+"\n" || !strings.Contains(errs, "argument 2") {
		u.t.Errorf("exit %d: %q, %s", code, out, errs)
	}
	u.prints("get /a", "-1")
	u.prints("ls /", "a\n")

	u.feed(`{"op":"set","path":"/a","base64":"AP8K","ifVersion":1}`+"\n"+`{"op":"delete","path":"/a/n-0000000000"}`).
		matches("txn --json", `^{"entry":1,"op":"set","path":"/a","zxid":"0x\w+","stat":.*"version":2,.*\n{"entry":2,"op":"delete",.*\n$`)
	u.prints("get /a", "\x00\xff\n")
}

func testTxnAsSaved(u user) {
	const plain = "# a comment\ncreate /a 'é b'\n{\"op\":\"create\",\"path\":\"/a/b\",\"data\":\"x\"}\nset /a/b last\n"
	utf16 := "\xff\xfe"
	for _, r := range plain {
		utf16 += string([]byte{byte(r), byte(r >> 8)})
	}
	for _, text := range []string{
		plain, "\ufeff" + plain, utf16, strings.TrimSpace(plain), strings.ReplaceAll(plain, "\n", "\r\n"),
		strings.ReplaceAll(plain, "\n", "\r"), strings.ReplaceAll(plain, "\n", " \t\n\n  "),
	} {
		u.feed(text).prints("txn", "/a\n/a/b\n")
		u.prints("get /a", "é b")
		u.prints("get /a/b", "last")
		u.ok("rm -r /a")
	}
}

func testMalformedTxn(u user) {
	for entry, cause := range map[string]string{
		"move /a /b": "create, set, delete or check", "set /a": "needs a value", "set /a two words": "quotes", "set /a 'open": "closing",
		"check /a 3": "--if-version", "create /b --if-version 1": "version", "set /a x -s": "create", "set /a caf\xe9": "UTF-8",
		"set /a -": "JSON", "delete": "path",
		`{"op":"set","path":"/a","data":"x","version":1}`: "version", `{"op":"check","path":"/a","ifVersion":null}`: "ifVersion",
		`{"op":"set","path":"/a","data":"x","base64":"eA=="}`: "both", `{"op":"check","path":"/a"} {}`: "one JSON object",
	} {
		u.feed("create /a\n"+entry).fails("txn", 2, cause)
	}
	u.feed("\n# nothing\n").fails("txn", 2, "no entries")
	u.feed(strings.Repeat("create /a\n", 1000)).fails("txn --max-request 1000", 1, "too large")
	u.prints("ls /", "")
}

func testHolderIsNamed(u user) {
	holder := u.background("lock", "/l", "--", "sh", "-c", "echo started; exec sleep 120")
	holder.line()
	who := fmt.Sprintf(`zooid: lock "/l": held by another: "host %s, process %d, started 20`, harness.Must(os.Hostname()), holder.Process.Pid)
	u.fails("lock /l --try -- true", 6, who)
	u.fails("lock /l --wait 50ms -- true", 6, who)

	// These are the names that kazoo and Curator give to their nodes.
	for i, name := range []string{"1f__lock__", "1f__rlock__", "_c_1f-lock-"} {
		u.ok(fmt.Sprintf("create -p -s /other%d/%s 10.0.0.5\x1b", i, name))
		u.fails(fmt.Sprintf("lock /other%d --try -- true", i), 6, `held by another: "10.0.0.5\x1b"`)
	}
}

func testMinHold(u user) {
	began := time.Now()
	if _, errs, code := u.run("lock", "/l", "--min-hold", "700ms", "--", "sh", "-c", "exit 42"); code != 42 || time.Since(began) < 700*time.Millisecond {
		u.t.Errorf("exit %d after %v: %s", code, time.Since(began), errs)
	}
	u.fails("lock /l --min-hold -1s -- true", 2, "--min-hold")
	for _, end := range []func(running){
		func(holder running) { _ = holder.Process.Signal(syscall.SIGTERM) },
		func(running) { u.ok("rm -r /l") },
	} {
		// The command lives until the test has opened this pipe.
		pipe := filepath.Join(u.t.TempDir(), "go")
		harness.Check(u.t, syscall.Mkfifo(pipe, 0o600))
		holder := u.background("lock", "/l", "--min-hold", "1h", "--", "sh", "-c", `echo $$; : <"$0"; exit 42`, pipe)
		group := harness.Must(syscall.Getpgid(harness.Must(strconv.Atoi(holder.line()))))
		harness.Check(u.t, os.WriteFile(pipe, nil, 0o600))
		// The process group is gone only once zooid has taken the command's exit code.
		harness.Eventually(u.t, "the command has ended", func() bool { return syscall.Kill(-group, 0) != nil })
		u.fails("lock /l --try -- true", 6, "held")
		end(holder)
		holder.exits(42)
		u.ok("lock /l --try -- true")
	}
}

func testHardQuotaWarns(u user) {
	u.ok("create -p /a/b")
	for _, step := range []struct{ line, warning string }{
		{"quota /a --count 1", ""}, {"quota /a --hard-count 5", "enforceQuota"}, {"quota /a --json", "enforceQuota"},
		{"quota /a --hard-count 1", "already above"}, {"quota /a --hard-count -1 --hard-bytes 9", "enforceQuota"}, {"quota /a --remove", ""},
	} {
		_, errs, code := u.run(strings.Fields(step.line)...)
		if code != 0 || !strings.Contains(errs, step.warning) || step.warning == "" && errs != "" {
			u.t.Errorf("%s: exit %d: %q; want %q", step.line, code, errs, step.warning)
		}
	}
}

// This follows the section "Quotas" of docs/security.md.
func testTenantCannotLiftItsQuota(u user) {
	admin, tenant := u.with("ZOOID_DIGEST=admin:s3cret"), u.with("ZOOID_DIGEST=tenant:s3cret")
	for _, node := range []string{"/before", "/teams/after"} {
		u.ok("create -p " + node + "/sub")
	}
	admin.ok("quota /before --hard-count 5")
	admin.ok("acl -R /zookeeper/quota auth::cdrwa,world:anyone:r")
	admin.ok("quota /teams/after --hard-count 5")
	for _, node := range []string{"/before", "/teams/after"} {
		dir := "/zookeeper/quota" + node
		for _, line := range []string{
			"quota " + node + " --remove", "quota " + node + " --hard-count 99", "rm " + dir + "/zookeeper_stats",
			"set " + dir + "/zookeeper_stats count=0,bytes=0", "create " + dir + "/sub", "acl " + dir + " world:anyone:cdrwa",
		} {
			tenant.fails(line, 7, "denied")
		}
		tenant.ok("create " + node + "/more")
		tenant.matches("quota "+node+" --json", `"hardCount":5,.*"usedCount":3,`)
		admin.ok("quota " + node + " --remove")
	}
}
