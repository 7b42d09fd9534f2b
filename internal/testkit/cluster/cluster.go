// Package cluster runs real zooid and Apache ZooKeeper servers as processes on loopback,
// for black-box tests and the benchmark.
//
// Both kinds of server get the same zoo.cfg and the same directory, so any server can be
// stopped as one kind and started as the other. No process and no file outlives Close,
// or the death of the process that called Start.
//
// Only one goroutine at a time may start and stop a cluster's servers. Any goroutine may
// read their addresses and send them four-letter words.
package cluster

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Kind is an implementation of the server.
type Kind string

// The two server implementations: zooid and Apache ZooKeeper.
const (
	Zooid  Kind = "zooid"
	Apache Kind = "apache"
)

// Times returns a list of n servers of kind k.
func (k Kind) Times(n int) []Kind { return slices.Repeat([]Kind{k}, n) }

// Options describes a cluster.
type Options struct {
	// Voters and Observers give the kind of each server. The voters get the ids from 1
	// upwards, and the observers get the following ids. A cluster of one voter and no
	// observer is a standalone server.
	Voters, Observers []Kind
	// Settings are added to every server's zoo.cfg, and override this package's defaults.
	Settings map[string]string
	// Each is an optional function that is called for every server, and may change that server's
	// zoo.cfg settings. It runs after the field Settings has been applied.
	Each func(s *Server, settings map[string]string)
	// Switches are -Dkey=value arguments, which are passed to zooid and Apache servers
	// alike.
	Switches []string
	// Apache is the release that Apache servers run. The default is TestedApache.
	Apache ApacheRelease
	// JVMFlags are passed only to Apache servers.
	JVMFlags []string
	// Binary is the path of the zooid executable, which Build can produce.
	Binary string
	// Proxied sends all traffic between servers through Cluster.Network.
	Proxied bool
	// Admin turns on each server's AdminServer, on SparePort(0).
	Admin bool
	// SeparateLogDir gives each server a dataLogDir beside its dataDir.
	SeparateLogDir bool
	// If Stopped is true, the function Start writes each server's configuration without starting
	// the servers.
	Stopped bool

	// If apacheOnly is true, every server runs Apache, even if its Kind is Zooid.
	apacheOnly bool
}

// patience is the time limit for waiting on a server. It is long enough for several JVMs
// to start on a busy machine.
const patience = 60 * time.Second

// A Cluster is a standalone server or an ensemble.
type Cluster struct {
	// Servers lists the servers in the order of their ids.
	Servers []*Server
	// Network carries the traffic between the servers. It is nil unless Options.Proxied is set.
	Network *Network

	opts    Options
	janitor *janitor
}

// Start launches every server. Call AwaitLeader to wait until they serve.
func Start(opts Options) (*Cluster, error) {
	j, err := newJanitor()
	if err != nil {
		return nil, err
	}
	c := &Cluster{opts: opts, janitor: j}
	if err := c.launch(); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) launch() error {
	for i, kind := range slices.Concat(c.opts.Voters, c.opts.Observers) {
		p, err := claimPorts()
		if err != nil {
			return err
		}
		c.Servers = append(c.Servers, &Server{
			ID: i + 1, Observer: i >= len(c.opts.Voters), kind: kind, binary: c.opts.Binary, cluster: c, ports: p,
		})
	}
	if c.opts.Proxied {
		c.Network = &Network{}
		if err := c.Network.open(c.Servers); err != nil {
			return err
		}
	}
	for _, s := range c.Servers {
		if err := s.writeConfig(); err != nil {
			return err
		}
	}
	if c.opts.Stopped {
		return nil
	}
	for _, s := range c.Servers {
		if err := s.Start(); err != nil {
			return err
		}
	}
	return nil
}

// Close kills the servers and removes their files.
func (c *Cluster) Close() {
	for _, s := range c.Servers {
		s.Kill()
		s.ports.release()
	}
	if c.Network != nil {
		c.Network.close()
	}
	c.janitor.close()
}

// Addrs returns the client address of every server.
func (c *Cluster) Addrs() []string {
	var addrs []string
	for _, s := range c.Servers {
		addrs = append(addrs, s.Addr())
	}
	return addrs
}

// ConnectString returns Addrs in the form that clients take.
func (c *Cluster) ConnectString() string { return strings.Join(c.Addrs(), ",") }

// VotersBut returns the voters other than s.
func (c *Cluster) VotersBut(s *Server) []*Server {
	return slices.DeleteFunc(slices.Clone(c.Servers), func(o *Server) bool { return o == s || o.Observer })
}

// AwaitLeader waits until every server that is neither stopped nor paused serves clients, and
// returns the leader or the standalone server.
func (c *Cluster) AwaitLeader() (*Server, error) {
	deadline := time.Now().Add(patience)
	for {
		if err := c.Crashes(); err != nil {
			return nil, err
		}
		leader, err := c.leader()
		if err == nil {
			return leader, nil
		}
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("no leader after %v: %w", patience, err)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

func (c *Cluster) leader() (*Server, error) {
	var leaders []*Server
	for _, s := range c.Servers {
		if s.proc == nil || s.proc.paused {
			continue
		}
		status, err := s.Status()
		if err != nil {
			return nil, err
		}
		if status.Mode == Leader || status.Mode == Standalone {
			leaders = append(leaders, s)
		}
	}
	if len(leaders) != 1 {
		return nil, fmt.Errorf("the servers that lead are %v", leaders)
	}
	return leaders[0], nil
}

// Crashes returns an error that names each server whose process has ended unexpectedly,
// or nil if none has.
func (c *Cluster) Crashes() error {
	var errs []error
	for _, s := range c.Servers {
		errs = append(errs, s.crash())
	}
	return errors.Join(errs...)
}

// LogTails returns the end of every server's log, to show after a failure.
func (c *Cluster) LogTails() string {
	const keep = 40
	// Leave out the lines that the test's own polling causes. Apache logs every srvr
	// command, and a stack trace for every connection that arrives before it serves.
	noise := regexp.MustCompile(`^\tat |Processing srvr command|Close of session 0x0$|ZooKeeperServer not running`)
	var b strings.Builder
	for _, s := range c.Servers {
		lines := strings.Split(strings.TrimSpace(s.Log()), "\n")
		lines = slices.DeleteFunc(lines, noise.MatchString)
		fmt.Fprintf(&b, "--- log of %v\n%s\n", s, strings.Join(lines[max(0, len(lines)-keep):], "\n"))
	}
	return b.String()
}
