package cluster

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const mainPackage = "github.com/zooid/zooid/cmd/zooid"

// A Binary is zooid, built in a temporary directory.
type Binary struct {
	Path    string
	janitor *janitor
}

// Build compiles zooid with the given flags of "go build". The working
// directory must be inside the module.
func Build(flags ...string) (*Binary, error) { return BuildIn("", flags...) }

// BuildIn compiles the zooid source tree in dir with the given flags of "go build".
func BuildIn(dir string, flags ...string) (*Binary, error) {
	j, err := newJanitor()
	if err != nil {
		return nil, err
	}
	b := &Binary{Path: filepath.Join(j.dir, "zooid"), janitor: j}
	args := slices.Concat([]string{"build", "-buildvcs=false", "-o", b.Path}, flags, []string{mainPackage})
	build := exec.Command("go", args...)
	build.Dir = dir
	if out, err := build.CombinedOutput(); err != nil {
		b.Remove()
		return nil, fmt.Errorf("building zooid: %w\n%s", err, out)
	}
	return b, nil
}

// Remove deletes the binary. The binary is also deleted when this process ends.
func (b *Binary) Remove() { b.janitor.close() }

// readSourceDirs opens the directory of each of zooid's packages, so that "go test"
// discards a cached result when the server's source changes. The test cache tracks the
// files that a test opens, but not those that a child process compiles.
func readSourceDirs() error {
	const format = "{{if .Module}}{{if .Module.Main}}{{.Dir}}{{end}}{{end}}"
	out, err := exec.Command("go", "list", "-deps", "-f", format, mainPackage).Output()
	if err != nil {
		return fmt.Errorf("listing zooid's packages: %w", err)
	}
	for dir := range strings.Lines(string(out)) {
		f, err := os.Open(strings.TrimSuffix(dir, "\n"))
		if err != nil {
			return err
		}
		f.Close()
	}
	return nil
}
