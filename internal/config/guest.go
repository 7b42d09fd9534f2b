package config

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
)

// A Guest describes a server that runs inside another program. Such a server opens no port that
// the program did not ask for: it has an admin port only if a setting mentions one, and a port
// that is given without a host is on the loopback interface.
type Guest struct {
	// Defaults holds lines of zoo.cfg that every other source overrides.
	Defaults string
	// Lines are read as if they were the end of zoo.cfg. There need be no such file.
	Lines []string
	// ID, unless 0, is the server's id. If the file myid exists, it must agree.
	ID int64
}

// confine applies the rules that are described at Guest.
func (l *loader) confine() {
	c := l.Config
	has := func(key string) bool {
		_, given := l.given(key)
		return given
	}
	if !has("admin.enableServer") && !has("admin.serverPort") && !has("admin.serverAddress") {
		c.Monitoring.AdminAddr = ""
	}
	toLoopback := func(addr *string, hasHost bool) {
		if _, port, err := net.SplitHostPort(*addr); err == nil && !hasHost {
			*addr = net.JoinHostPort("127.0.0.1", port)
		}
	}
	// A client port in a server.N line is part of the membership, and means the same everywhere.
	own := l.memberLines[c.ID]
	toLoopback(&c.ClientAddr, has("clientPortAddress") || own.ClientAddr != "")
	toLoopback(&c.TLS.SecureClientAddr, has("secureClientPortAddress") || own.SecureClientAddr != "")
	toLoopback(&c.Monitoring.AdminAddr, has("admin.serverAddress"))
	toLoopback(&c.Monitoring.MetricsAddr, has("metricsProvider.httpHost"))
}

// SplitSwitches separates lines of zoo.cfg from -D switches, which it returns without the -D.
func SplitSwitches(settings []string) (lines, switches []string) {
	for _, s := range settings {
		if define, ok := strings.CutPrefix(s, "-D"); ok {
			switches = append(switches, define)
		} else {
			lines = append(lines, s)
		}
	}
	return lines, switches
}

// Contradiction returns the first key to which the lines in `extra` give another value than the
// lines in `chosen` do, or "" if there is none.
func Contradiction(chosen, extra []string) string {
	values := map[string]string{}
	for _, p := range parseProperties(strings.Join(chosen, "\n")) {
		values[p.key] = p.value
	}
	for _, p := range parseProperties(strings.Join(extra, "\n")) {
		if value, found := values[trim(p.key)]; found && value != trim(p.value) {
			return trim(p.key)
		}
	}
	return ""
}

// Ineffective returns an error that names the first setting that has no effect, or nil.
func (r *Report) Ineffective() error {
	for _, s := range r.Settings {
		if s.Treatment == Ignored {
			return fmt.Errorf("%s: %s", s.Key, s.Reason)
		}
	}
	return nil
}

// SaveID writes the file myid, unless it exists. The caller must hold the data directory's lock.
func (c *Config) SaveID() error {
	path := filepath.Join(c.DataDir, "myid")
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return replaceFile(path, fmt.Sprintln(c.ID), 0o644)
}
