package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"strings"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// A contender is a kind of server and its settings.
type contender string

const (
	zooid  contender = "zooid"
	apache contender = "apache"
	tuned  contender = "tuned"
)

func everyone() []contender { return []contender{zooid, apache, tuned} }

// jvmFlags returns the JVM flags for Apache: the fastest known flags for the contender
// "tuned", and otherwise the default of Apache's zkServer.sh.
func (c contender) jvmFlags() []string {
	if c != tuned {
		return []string{"-Xmx1000m"}
	}
	return strings.Fields(`-Xms2g -Xmx2g -XX:+UseParallelGC -Dzookeeper.globalOutstandingLimit=10000
		-Dzookeeper.maxResponseCacheSize=2000 -Dzookeeper.nio.numWorkerThreads=0 -Dzookeeper.commitProcessor.numWorkerThreads=0
		-Dzookeeper.digest.enabled=false -Dzookeeper.snapCount=1000000`)
}

// sessionTimeout is the longest timeout that a server grants with tickTime=2000.
const sessionTimeout = 40 * time.Second

// A trial is one run of a benchmark case on one contender, which is a kind of server with its
// settings.
type trial struct {
	options
	contender contender
	log       io.Writer
	ctx       context.Context // cancelled when the cluster is stopped
	end       func()
	cluster   *cluster.Cluster
	// The field `written` counts the load generators' writes that the current cluster has
	// acknowledged.
	written int64
}

// runTrial runs the case and removes whatever servers it started.
func runTrial(c benchCase, t trial) ([]measurement, error) {
	fmt.Fprintf(t.log, "%s %s on %s\n", time.Now().Format(time.TimeOnly), c.name, t.contender)
	measurements, err := c.run(&t)
	if err != nil && t.cluster != nil {
		err = fmt.Errorf("%w\n%s", err, t.cluster.LogTails())
	}
	return measurements, errors.Join(err, t.stop())
}

func (t *trial) stop() error {
	if t.cluster == nil {
		return nil
	}
	c := t.cluster
	defer c.Close()
	t.cluster, t.written = nil, 0
	t.end()
	return c.Crashes()
}

func (t *trial) shrink(d dataset) dataset { return dataset{t.scaled(d.nodes), d.size} }
func (t *trial) scaled(n int) int         { return max(1, n/t.divisor) }

// A layout gives the number of servers in a cluster, and the zoo.cfg settings that they
// have in addition to the defaults.
type layout struct {
	voters, observers int
	settings          map[string]string
	admin             bool
	each              func(*cluster.Server, map[string]string)
}

// launch stops the trial's previous cluster and starts a new one, without waiting for it
// to serve. The servers have tickTime=2000, syncLimit=5 and no limit on connections.
func (t *trial) launch(l layout) (*cluster.Cluster, error) {
	if err := t.stop(); err != nil {
		return nil, err
	}
	kind, settings := cluster.Apache, map[string]string{"maxClientCnxns": "0"}
	maps.Copy(settings, l.settings)
	if t.contender == zooid {
		kind = cluster.Zooid
	}
	c, err := cluster.Start(cluster.Options{
		Voters: kind.Times(l.voters), Observers: kind.Times(l.observers), Settings: settings, Each: l.each, Admin: l.admin,
		Switches: t.switches, JVMFlags: t.contender.jvmFlags(), Binary: t.binary, Apache: t.release,
	})
	t.cluster = c
	if err == nil {
		t.ctx, t.end = context.WithCancel(context.Background())
	}
	return c, err
}

// start launches a cluster, creates the dataset d in it, and waits until every server
// has the dataset.
func (t *trial) start(l layout, d dataset) (*cluster.Cluster, error) {
	c, err := t.launch(l)
	if err != nil {
		return nil, err
	}
	leader, err := c.AwaitLeader()
	if err != nil {
		return nil, err
	}
	for _, s := range c.Servers {
		fmt.Fprintf(t.log, "%v: pid %d, leads: %t\n", s, s.Pid(), s == leader)
	}
	if err := c.Nudge(t.ctx); err != nil {
		return nil, err
	}
	if err := d.create(leader.Addr()); err != nil {
		return nil, fmt.Errorf("creating the nodes: %w", err)
	}
	return c, d.await(c.Addrs())
}

// warm puts load on the servers until Apache's JVMs have compiled their hot code, or until the
// time given by -warmup has passed. Under steady load the JIT compiler would get too little
// CPU time for minutes, so the load comes in bursts. The JVMs count as warm once several
// bursts in a row have each left them idle, with nothing more to compile.
func (t *trial) warm(addrs []string, d dataset) error {
	const burst, glance, calmBursts = 600 * time.Millisecond, 200 * time.Millisecond, 6
	shapes := []shape{pipelined(70), pipelined(100), pipelined(0), {90, 120, 1}, pipelined(90), {0, 1, 1}}
	began := time.Now()
	for n, calm := 0, 0; t.contender != zooid && calm < calmBursts && time.Since(began) < t.warmup; n++ {
		_, err := t.load(addrs, d, shapes[n%len(shapes)], 0, burst)
		glances := 0
		for busy := true; busy && err == nil && time.Since(began) < t.warmup; glances++ {
			before, err1 := totalProcessorTime(t.cluster.Servers)
			time.Sleep(glance)
			after, err2 := totalProcessorTime(t.cluster.Servers)
			busy, err = after-before > glance*3/4, errors.Join(err1, err2)
		}
		if err != nil {
			return err
		}
		calm++
		if glances > 1 {
			calm = 0
		}
	}
	fmt.Fprintf(t.log, "warmed up for %v\n", time.Since(began).Round(time.Second))
	return nil
}

// totalProcessorTime returns the CPU time that the servers have used together.
func totalProcessorTime(servers []*cluster.Server) (total time.Duration, err error) {
	for _, s := range servers {
		own, failed := s.ProcessorTime()
		total, err = total+own, errors.Join(err, failed)
	}
	return total, err
}

func addrsOf(servers []*cluster.Server) (addrs []string) {
	for _, s := range servers {
		addrs = append(addrs, s.Addr())
	}
	return addrs
}

func connect(addr string) (*rawclient.Conn, error) {
	return rawclient.Dial(addr, rawclient.NewSession(sessionTimeout))
}

// clients connects n of zooid's Go clients. They are closed when the cluster is stopped.
func (t *trial) clients(servers string, n int) ([]*client.Client, error) {
	ctx, cancel := context.WithTimeout(t.ctx, time.Minute)
	defer cancel()
	all := make([]*client.Client, n)
	for i := range all {
		c, err := client.Connect(ctx, servers, client.Options{SessionTimeout: sessionTimeout})
		if err != nil {
			return nil, err
		}
		context.AfterFunc(t.ctx, func() { c.Close() })
		all[i] = c
	}
	return all, nil
}
