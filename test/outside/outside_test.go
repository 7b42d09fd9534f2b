// Package outside uses the public packages as another module does.
package outside

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/zooid/zooid/internal/testkit/harness"
)

const module = "github.com/zooid/zooid"

// newModule makes a module of the programs in testdata, and returns a function that runs the go
// command in it. The module takes the checkout's requirements, so nothing needs downloading.
func newModule(t *testing.T) (goTool func(args ...string) string) {
	dir, checkout := t.TempDir(), harness.Must(filepath.Abs("../.."))
	harness.Check(t, os.CopyFS(dir, os.DirFS("testdata")))
	for _, name := range []string{"go.mod", "go.sum"} {
		harness.WriteFile(t, filepath.Join(dir, name), harness.ReadFile(t, filepath.Join(checkout, name)))
	}
	goTool = func(args ...string) string {
		cmd := harness.Command(t, "go", args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "GOPROXY=off", "GOWORK=off", "GOFLAGS=-buildvcs=false")
		return harness.Run(t, cmd)
	}
	goTool("mod", "edit", "-module=example.com/user", "-require="+module+"@v0.0.0", "-replace="+module+"="+checkout)
	return goTool
}

func TestProgramUsesEveryPublicPackage(t *testing.T) {
	if got, want := newModule(t)("run", "./all", t.TempDir()), "leader: outsider\nresigned: <nil>\nunknown: true\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

// Kerberos and S3 come from other modules, so a list of what is allowed keeps them out too.
func TestClientLinksNoServerKerberosOrS3(t *testing.T) {
	allowed := []string{"example.com/user/clientonly"}
	for _, pkg := range []string{"client", "internal/protocol/wire", "internal/auth/sasl", "internal/pace"} {
		allowed = append(allowed, module+"/"+pkg)
	}
	linked := strings.Fields(newModule(t)("list", "-deps", "-f", "{{if not .Standard}}{{.ImportPath}}{{end}}", "./clientonly"))
	if !slices.Contains(linked, module+"/client") {
		t.Fatalf("the client is not among %v", linked)
	}
	for _, pkg := range linked {
		if !slices.Contains(allowed, pkg) {
			t.Errorf("a program that imports only the client links %s", pkg)
		}
	}
}
