//go:build interop

package auth

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/testkit/harness"
)

const realm = "ZOOID.TEST"

// A kdc is an MIT Kerberos key distribution center that runs on loopback, with its files
// in a temporary directory.
type kdc struct {
	t    *testing.T
	dir  string
	stop func()
}

func startKDC(t *testing.T) *kdc {
	harness.Require(t, "/usr/sbin/krb5kdc", "krb5-kdc")
	harness.Require(t, "/usr/sbin/kadmin.local", "krb5-admin-server")
	free, err := net.Listen("tcp", "127.0.0.1:0")
	harness.Check(t, err)
	addr := free.Addr().String()
	k := &kdc{t: t, dir: t.TempDir()}
	harness.Check(t, os.WriteFile(k.path("krb5.conf"), fmt.Appendf(nil, `[libdefaults]
  default_realm = %[1]s
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_canonicalize_hostname = false
[kdcdefaults]
  kdc_listen = %[2]s
  kdc_tcp_listen = %[2]s
[realms]
  %[1]s = {
    kdc = %[2]s
    database_name = %[3]s/db
    key_stash_file = %[3]s/stash
  }
[logging]
  kdc = FILE:%[3]s/log
`, realm, addr, k.dir), 0o600))
	k.run("kdb5_util", "create", "-s", "-P", "master")
	free.Close()
	server := k.command("krb5kdc", "-n")
	harness.Check(t, server.Start())
	k.stop = func() {
		// The errors do not matter: the KDC may have been stopped already, and Wait reports
		// the kill.
		_ = server.Process.Kill()
		_ = server.Wait()
	}
	t.Cleanup(k.stop)
	harness.Eventually(t, "the KDC serves", func() bool { return k.logged("commencing operation") > 0 })
	return k
}

func (k *kdc) path(name string) string { return filepath.Join(k.dir, name) }

func (k *kdc) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command("/usr/sbin/"+program, args...)
	cmd.Env = append(os.Environ(), "KRB5_CONFIG="+k.path("krb5.conf"), "KRB5_KDC_PROFILE="+k.path("krb5.conf"))
	return cmd
}

func (k *kdc) run(program string, args ...string) {
	k.t.Helper()
	harness.Run(k.t, k.command(program, args...))
}

func (k *kdc) admin(command string) { k.run("kadmin.local", strings.Fields(command)...) }

// add creates a principal, and returns the path of its keytab.
func (k *kdc) add(principal, options string) string {
	keytab := k.path(strings.ReplaceAll(principal, "/", "_") + ".keytab")
	k.admin("addprinc -randkey +requires_preauth " + options + " " + principal)
	k.admin("ktadd -k " + keytab + " " + principal)
	return keytab
}

func (k *kdc) logged(text string) int {
	log, _ := os.ReadFile(k.path("log")) // A log that does not exist yet counts as empty.
	return strings.Count(string(log), text)
}

func kerberosSection(name, principal, keytab string) string {
	return fmt.Sprintf("%s { com.sun.security.auth.module.Krb5LoginModule required useKeyTab=true keyTab=%q storeKey=true "+
		"useTicketCache=false principal=%q; };\n", name, keytab, principal)
}
