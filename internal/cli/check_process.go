package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zooid/zooid/internal/config"
)

// readJavaProcess returns the configuration sources and the working directory of a running
// Apache server. It changes to that directory, so that relative paths resolve as they do for
// the server. If the parameter `given` names a zoo.cfg or has -D switches, they override the
// server's.
func readJavaProcess(pid int, given config.Sources) (src config.Sources, dir string, err error) {
	proc := fmt.Sprintf("/proc/%d/", pid)
	cmdline, err1 := os.ReadFile(proc + "cmdline")
	environ, err2 := os.ReadFile(proc + "environ")
	dir, err3 := os.Readlink(proc + "cwd")
	if err := cmp.Or(err1, err2, err3); err != nil {
		return src, "", fmt.Errorf("cannot look at process %d; run this on Linux, as its user or as root: %w", pid, err)
	}
	if given.File != "" {
		if given.File, err = filepath.Abs(given.File); err != nil {
			return src, "", err
		}
	}
	if err := os.Chdir(dir); err != nil {
		return src, "", err
	}
	args, variables := strings.Split(string(cmdline), "\x00"), strings.Split(string(environ), "\x00")
	main := slices.IndexFunc(args, func(arg string) bool {
		return strings.HasSuffix(arg, ".QuorumPeerMain") || strings.HasSuffix(arg, ".ZooKeeperServerMain")
	})
	if main < 0 || main+1 == len(args) || args[main+1] == "" {
		return src, "", fmt.Errorf("process %d: it is not a ZooKeeper server with a zoo.cfg; give the id of the java process itself", pid)
	}
	defines, err := config.JavaSwitches(args[:main], func(name string) string {
		for _, entry := range variables {
			if value, ok := strings.CutPrefix(entry, name+"="); ok {
				return value
			}
		}
		return ""
	})
	if err != nil {
		return src, "", fmt.Errorf("process %d: %w", pid, err)
	}
	src = config.Sources{File: cmp.Or(given.File, args[main+1]), Defines: append(defines, given.Defines...), DefinesFrom: fmt.Sprint("process ", pid)}
	return src, dir, nil
}
