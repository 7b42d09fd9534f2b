//go:build interop

package auth

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/client/kerberos"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

// kinit writes a ticket cache with the given name, and returns its path.
func (k *kdc) kinit(cache, principal, lifetime string) string {
	harness.Require(k.t, "/usr/bin/kinit", "krb5-user")
	cmd := exec.Command("/usr/bin/kinit", "-k", "-t", k.path(principal+".keytab"), "-l", lifetime, "-c", "FILE:"+k.path(cache), principal)
	cmd.Env = append(os.Environ(), "KRB5_CONFIG="+k.path("krb5.conf"))
	harness.Run(k.t, cmd)
	return k.path(cache)
}

func TestKerberosInTheGoClientAndTheCommands(t *testing.T) {
	for name, kind := range map[string]cluster.Kind{"zooid": cluster.Zooid, "apache": cluster.Apache} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testKerberosClients(t, kind)
		})
	}
}

func testKerberosClients(t *testing.T, kind cluster.Kind) {
	k := startKDC(t)
	conf, keytab := k.path("krb5.conf"), k.add("alice", "")
	k.add("bob", "")
	k.add("other/localhost", "")
	jaas := kerberosSection("Server", "zookeeper/localhost@"+realm, k.add("zookeeper/localhost", ""))
	servers, s := start(t, cluster.Options{
		Voters: kind.Times(1), Settings: map[string]string{"authProvider.1": saslProvider},
		Switches: []string{jaasSwitch(t, jaas), "-Djava.security.krb5.conf=" + conf},
	})
	const service = "zookeeper/localhost"
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	sockets := make(chan net.Conn, 1000)
	connect := func(opts kerberos.Options) (*client.Client, error) {
		opts.Config = conf
		login, err := kerberos.New(opts)
		if err != nil {
			return nil, err
		}
		// The connect string gives the host for _HOST.
		return client.Connect(ctx, "LocalHost", client.Options{
			SASLMechanism: login, SessionTimeout: harness.LongSession,
			Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
				conn, err := new(net.Dialer).DialContext(ctx, network, s.Addr())
				if err == nil {
					sockets <- conn
				}
				return conn, err
			},
		})
	}
	cut := func() {
		for len(sockets) > 0 {
			(<-sockets).Close()
		}
	}
	isAlice := func(c *client.Client) {
		t.Helper()
		harness.Eventually(t, "the client is alice", func() bool {
			ids, _ := c.WhoAmI(ctx)
			return slices.ContainsFunc(ids, func(id client.Identity) bool { return id.Scheme == "sasl" && strings.HasPrefix(id.ID, "alice") })
		})
	}

	brief, cache := k.kinit("brief", "alice", "2s"), k.kinit("cache", "alice", "1h")
	for _, opts := range []kerberos.Options{{Keytab: keytab, Principal: "alice"}, {Cache: "FILE:" + cache, Service: service + "@" + realm}} {
		c, err := connect(opts)
		harness.Check(t, err)
		isAlice(c)
		session := c.Status().Session
		cut()
		isAlice(c)
		if len(sockets) == 0 || c.Status().Session != session {
			t.Errorf("%+v did not resume its session on a new connection", opts)
		}
		harness.Check(t, c.Close())
	}

	// A client that needs a new ticket reads the cache again, and so finds what kinit has left since.
	renewed := k.kinit("renewed", "alice", "2s")
	login, err := kerberos.New(kerberos.Options{Cache: renewed, Config: conf, Service: service})
	for err != nil && ctx.Err() == nil { // The ticket may have expired already on a slow machine.
		login, err = kerberos.New(kerberos.Options{Cache: k.kinit("renewed", "alice", "2s"), Config: conf, Service: service})
	}
	harness.Check(t, err)
	harness.Eventually(t, "the first ticket has expired", func() bool {
		_, err := kerberos.New(kerberos.Options{Cache: renewed, Config: conf})
		return err != nil
	})
	for _, step := range []struct{ owner, want string }{{"", "expired at"}, {"bob", "is that of bob@"}, {"alice", ""}} {
		if step.owner != "" {
			k.kinit("renewed", step.owner, "1h")
		}
		c, err := client.Connect(ctx, s.Addr(), client.Options{SASLMechanism: login, SessionTimeout: harness.LongSession})
		if step.want == "" {
			harness.Check(t, err)
			isAlice(c)
			harness.Check(t, c.Close())
		} else if !errors.Is(err, client.ErrAuthFailed) || !strings.Contains(err.Error(), step.want) {
			t.Errorf("got %v, want %q", err, step.want)
		}
	}

	harness.Eventually(t, "the brief ticket has expired", func() bool {
		_, err := kerberos.New(kerberos.Options{Cache: brief, Config: conf})
		return err != nil
	})
	cutShort := harness.TempFile(t, "cut", harness.ReadFile(t, cache)[:100])
	for _, tc := range []struct {
		opts kerberos.Options
		is   error
		text string
	}{
		{kerberos.Options{Cache: brief}, client.ErrAuthFailed, "expired at"},
		{kerberos.Options{Cache: k.path("absent")}, client.ErrAuthFailed, "run kinit"},
		{kerberos.Options{Cache: "KEYRING:persistent:1"}, client.ErrAuthFailed, "is not a file"},
		{kerberos.Options{Cache: keytab}, client.ErrAuthFailed, "is not a ticket cache"},
		{kerberos.Options{Cache: cutShort}, client.ErrAuthFailed, "malformed"},
		{kerberos.Options{Cache: cache, Principal: "bob"}, client.ErrAuthFailed, "is that of alice@"},
		{kerberos.Options{Cache: cache, Service: "nobody/_HOST"}, client.ErrAuthFailed, "no Kerberos ticket for nobody/localhost"},
		{kerberos.Options{Cache: cache, Service: "other/_HOST"}, client.ErrAuthFailed, "its principal is other/localhost"},
		{kerberos.Options{Keytab: keytab, Principal: "bob"}, client.ErrBadArguments, "no AES key for bob@"},
		{kerberos.Options{Keytab: keytab}, client.ErrBadArguments, "needs the principal"},
	} {
		if _, err := connect(tc.opts); !errors.Is(err, tc.is) || !strings.Contains(err.Error(), tc.text) {
			t.Errorf("%+v gave %v, want %v with %q", tc.opts, err, tc.is, tc.text)
		}
	}

	run := func(command string, code int, phrases ...string) {
		t.Helper()
		args := append(strings.Fields(command), "--server", s.Addr())
		if strings.Contains(command, "--kerberos") {
			args = append(args, "--kerberos-config", conf, "--kerberos-service", service)
		}
		harness.Zooid(t, servers, args, code, phrases...)
	}
	run("create /mine hers --acl auth::cdrwa --kerberos-keytab "+keytab+" --kerberos-principal alice", 0)
	run("get /mine --kerberos-cache "+cache, 0, "hers")
	run("get /mine", 7)
	run("get /mine --kerberos-cache "+k.kinit("bobs", "bob", "1h"), 7)
	run("get /mine --kerberos-cache "+brief, 7, "expired at", "run kinit")
	run("console --listen 127.0.0.1:0 --kerberos-cache "+brief, 7, "expired at")
	run("get /mine --kerberos-cache "+cache+" --sasl-file "+harness.TempFile(t, "sasl", "a:b"), 2, "one user")
	run("status --kerberos-cache "+cache, 0)

	console := harness.Command(t, servers.Binary(), "console", "--listen", "127.0.0.1:0", "--server", s.Addr(),
		"--kerberos-cache", cache, "--kerberos-config", conf, "--kerberos-service", service)
	out, err := console.StdoutPipe()
	harness.Check(t, err)
	harness.Check(t, console.Start())
	t.Cleanup(func() { _, _ = console.Process.Kill(), console.Wait() }) // Wait reports the kill.
	var page string
	_, err = fmt.Fscanf(out, "Console: %s", &page)
	harness.Check(t, err)
	resp, err := http.Get(page + "api/node?path=/mine")
	harness.Check(t, err)
	defer resp.Body.Close()
	harness.WantContains(t, string(harness.Must(io.ReadAll(resp.Body))), base64.StdEncoding.EncodeToString([]byte("hers")))

	silent, err := net.ListenPacket("udp", "127.0.0.1:0")
	harness.Check(t, err)
	defer silent.Close()
	silentConf := harness.TempFile(t, "krb5.conf", fmt.Sprintf("[libdefaults]\nudp_preference_limit = 32000\n[realms]\n%s = {\nkdc = %s\n}\n", realm, silent.LocalAddr()))
	login, err = kerberos.New(kerberos.Options{Cache: cache, Config: silentConf})
	harness.Check(t, err)
	soon, stop := context.WithTimeout(ctx, 50*time.Millisecond)
	defer stop()
	harness.WantContains(t, fmt.Sprint(login(soon, "localhost", nil)), "no KDC of "+realm+" answered")

	k.stop()
	run("get /mine --kerberos-cache "+cache, 7, "no Kerberos ticket for "+service)
}
