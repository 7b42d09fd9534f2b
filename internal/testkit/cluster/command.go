package cluster

import (
	"errors"
	"os/exec"
)

// ConfigFile returns the path of the server's zoo.cfg.
func (s *Server) ConfigFile() string { return s.path("zoo.cfg") }

// Zooid runs a zooid command to its end, and returns all its output and its exit code.
func (c *Cluster) Zooid(args ...string) (output string, code int) { return Run(c.opts.Binary, args...) }

// Run runs a program to its end, and returns all its output and its exit code. If the
// program cannot be started, Run returns the error's text and -1.
func Run(binary string, args ...string) (output string, code int) {
	out, err := exec.Command(binary, args...).CombinedOutput()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return string(out), exit.ExitCode()
	} else if err != nil {
		return err.Error(), -1
	}
	return string(out), 0
}

// Binary returns the path of the zooid that the cluster runs.
func (c *Cluster) Binary() string { return c.opts.Binary }
