package embedded

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/zooid/zooid/internal/config"
)

// A Config describes one server. Set either DataDir or File.
type Config struct {
	// DataDir is the directory for the server's data. It is created if it is missing.
	DataDir string
	// ClientAddr is the host:port on which clients connect. The default is "127.0.0.1:0", where
	// port 0 means any free port. An empty host means 127.0.0.1, and 0.0.0.0 means every interface.
	ClientAddr string

	// Members lists the whole ensemble, this server included, and must be the same on every
	// member. It is empty for a standalone server.
	Members []Member
	// ID says which of Members this server is. It is recorded in DataDir, and cannot change.
	ID int64

	// File is the path of a zoo.cfg, which takes the place of all the fields above. A member then
	// reads its id from the file myid in its data directory.
	File string

	// Settings holds further lines of zoo.cfg, such as "enforceQuota=true", and switches, such as
	// "-Djute.maxbuffer=4194304". With File, it can hold only switches.
	Settings []string
	// Log, unless nil, receives the server's log. The server waits while the handler runs, so the
	// handler must not block, or call the Server.
	Log *slog.Logger
}

// A Member is one voting server of an ensemble.
type Member struct {
	// ID is a number above 0 that no other member has.
	ID int64
	// Host is the name or IP address at which the other members reach this one. The default is
	// 127.0.0.1.
	Host string
	// QuorumPort and ElectionPort are the two ports on which members talk to each other.
	QuorumPort, ElectionPort int
}

const (
	loopback = "127.0.0.1"
	// purging keeps the log and the snapshots from filling the disk.
	purging = "autopurge.purgeInterval=1\n"
	// timing is for a Config without a File. It allows sessions of 1 s to 60 s.
	timing = "tickTime=500\ninitLimit=120\nsyncLimit=20\nmaxSessionTimeout=60000\n"
)

// load turns c into the server's settings, and logs the warnings about them.
func (c Config) load(log *slog.Logger) (*config.Config, error) {
	lines, switches := config.SplitSwitches(c.Settings)
	guest := &config.Guest{Defaults: purging, Lines: lines, ID: c.ID}
	if c.File == "" {
		chosen, err := c.lines()
		if err != nil {
			return nil, err
		}
		if key := config.Contradiction(chosen, lines); key != "" {
			return nil, fmt.Errorf("%s in Settings contradicts the other fields; remove it, or use File", key)
		}
		guest.Defaults += timing
		for _, line := range chosen {
			guest.Defaults += line + "\n"
		}
	} else if c.DataDir != "" || c.ClientAddr != "" || c.ID != 0 || len(c.Members) > 0 || len(lines) > 0 {
		return nil, errors.New("with File, leave DataDir, ClientAddr, ID and Members empty, and put only switches in Settings")
	}
	report, err := config.Load(config.Sources{File: c.File, Defines: switches, DefinesFrom: "embedded.Config", Guest: guest})
	if err != nil {
		return nil, err
	}
	for _, w := range report.Warnings {
		log.Warn(w.Text, "at", w.Origin.String())
	}
	if c.File != "" {
		// A file that was written for Apache has settings that zooid safely ignores.
		return report.Config, nil
	}
	if report.Config.Reconfig.Enabled || slices.ContainsFunc(report.Settings, func(s config.Setting) bool { return s.Key == "dynamicConfigFile" }) {
		return nil, errors.New("reconfigEnabled and dynamicConfigFile need File, because a change of members rewrites zoo.cfg")
	}
	return report.Config, report.Ineffective()
}

// lines returns the lines of zoo.cfg that c's typed fields stand for.
func (c Config) lines() ([]string, error) {
	if c.DataDir == "" {
		return nil, errors.New("set DataDir or File")
	}
	// The program may change its working directory while the server runs.
	dir, err := filepath.Abs(c.DataDir)
	if err != nil {
		return nil, err
	}
	host, port, err := net.SplitHostPort(cmp.Or(c.ClientAddr, ":0"))
	if err != nil {
		return nil, fmt.Errorf("write ClientAddr as host:port: %w", err)
	}
	var lines []string
	add := func(key, value string) { lines = append(lines, key+"="+config.EscapeValue(value)) }
	add("dataDir", dir)
	add("clientPortAddress", cmp.Or(host, loopback))
	add("clientPort", port)
	add("standaloneEnabled", strconv.FormatBool(len(c.Members) == 0))
	listed := map[int64]bool{}
	for _, m := range c.Members {
		if m.ID < 1 || listed[m.ID] {
			return nil, fmt.Errorf("a member has the ID %d; give each its own, above 0", m.ID)
		}
		if min(m.QuorumPort, m.ElectionPort) < 1 {
			return nil, fmt.Errorf("member %d needs a QuorumPort and an ElectionPort, which the others must know beforehand", m.ID)
		}
		listed[m.ID] = true
		quorum := net.JoinHostPort(cmp.Or(m.Host, loopback), strconv.Itoa(m.QuorumPort))
		add(fmt.Sprint("server.", m.ID), fmt.Sprint(quorum, ":", m.ElectionPort))
	}
	if !listed[c.ID] && (c.ID != 0 || len(c.Members) > 0) {
		return nil, fmt.Errorf("none of Members has this server's ID, %d", c.ID)
	}
	return lines, nil
}
