// Package server runs a replica as a real server. It owns everything that the deterministic core
// leaves out: listeners, goroutines, the clock, disk jobs, startup and shutdown.
//
// The replica's event loop is a mutex: a goroutine locks it, has the replica handle one input, and
// unlocks it. That is called a turn. The package guarantees that turns never overlap, and that no
// turn waits for a disk or a socket. The caller supplies a validated configuration and a logger,
// and stops the server by cancelling a context.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/conn"
	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/core/replica"
	"github.com/zooid/zooid/internal/pace"
	"github.com/zooid/zooid/internal/server/admin"
	"github.com/zooid/zooid/internal/server/peer"
	"github.com/zooid/zooid/internal/storage/authors"
	"github.com/zooid/zooid/internal/storage/vfs"
	"github.com/zooid/zooid/internal/version"
)

// ErrDataDir is wrapped by the error that Run returns when it cannot open or load the data directory.
var ErrDataDir = errors.New("cannot use the data directory")

// ErrCredentials is wrapped by the error that Run returns for a bad key store, JAAS file or keytab.
var ErrCredentials = errors.New("cannot load the credentials")

func (s *server) loadCredentials() (err error) {
	if s.encryption, err = loadEncryption(s.cfg, s.log); err == nil {
		s.network.Encryption = s.encryption.peers
		s.noteMembers(s.cfg.Membership(), s.cfg.Reconfig.Next)
		s.auth, s.network.Auth, err = loadAuth(s.cfg, func() []quorum.Member { return *s.members.Load() }, s.log)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrCredentials, err)
	}
	return nil
}

const (
	// stopLimit is how long a stopping server waits for its disk writes. A txn that has not
	// reached the log has not been acknowledged either, so giving up loses nothing.
	stopLimit = 5 * time.Second
	// clientDrainLimit is how long a stopping server waits for clients to read their last replies.
	clientDrainLimit = 200 * time.Millisecond
)

type server struct {
	cfg     *config.Config
	host    Host
	log     *slog.Logger
	started time.Time
	refusals
	admission
	monitoring
	ownAddresses ownAddresses
	// clientAddrs holds the address that each of the two client ports last had.
	clientAddrs [forSecureClients + 1]atomic.Pointer[net.TCPAddr]
	encryption  *encryption
	auth        conn.Auth

	// loop makes the replica single-threaded, and so serves as its event loop. No goroutine is
	// dedicated to the replica: whichever goroutine has input locks this mutex and calls the
	// replica itself. So a request moves to another goroutine only when it must wait for a disk or
	// a socket.
	loop    sync.Mutex
	replica *replica.Replica
	// ended is set at shutdown, after which the method `turn` skips the function that it is given.
	// It is guarded by the mutex `loop`.
	ended bool
	// woken lists the clients whose output is to be written as soon as the mutex `loop` is
	// released. It is guarded by that mutex.
	woken []*client
	// stats holds the time spent in loading the data and in the event loop, and the count of fatal errors.
	// It is guarded by the mutex `loop`.
	stats admin.ProcessStats
	// turnBegan is the result of s.now when the event loop began to handle its current input, or 0
	// while the loop is idle.
	turnBegan atomic.Int64

	// heavyWork admits the connections that have more than a little work for the processor.
	heavyWork gate

	network peer.Network
	disk    *disk
	files   *retryingFS
	// diskStuck is set if the server has stopped without waiting for a disk job.
	diskStuck bool
	// failed receives the error that ends the server.
	failed chan error
	// newSelf holds this server's entry in the newest membership, until the goroutine that
	// manages the listeners takes the entry and moves them to its addresses.
	newSelf chan quorum.Member
	// members lists the servers of the committed membership and of the proposed one, if any.
	members atomic.Pointer[[]quorum.Member]
	// clients counts the reader goroutines of client connections.
	clients sync.WaitGroup
}

// A Host gives a server its network and its file system. zooidtest supplies its own.
type Host struct {
	// Listen opens each of the server's ports.
	Listen func(network, address string) (net.Listener, error)
	// Dial connects to a peer.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)
	// FS holds the data directory.
	FS vfs.FS
	// LogLinesLost returns how many lines the server's text log has dropped. It may be nil.
	LogLinesLost func() int64
	// BindLimit is how long the start waits for a peer port that is in use. 0 means for ever.
	BindLimit time.Duration
}

// OS returns the Host that uses the operating system's network and files.
func OS() Host { return Host{Listen: net.Listen, Dial: new(net.Dialer).DialContext, FS: vfs.OS()} }

// Run runs one server until ctx is cancelled, which is not an error, or until its disk fails. It
// calls the callback `listening` once the data is loaded and the ports accept connections,
// whether or not there is a quorum yet.
func Run(ctx context.Context, cfg *config.Config, log *slog.Logger, logLinesLost func() int64, listening func()) error {
	h := OS()
	h.LogLinesLost = logLinesLost
	return h.newServer(cfg).run(ctx, log, listening)
}

func (h Host) newServer(cfg *config.Config) *server {
	return &server{cfg: cfg, host: h, started: time.Now(), failed: make(chan error, 1), newSelf: make(chan quorum.Member, 1)}
}

// run is the whole life of a server, as described at Run.
func (s *server) run(ctx context.Context, log *slog.Logger, listening func()) error {
	h, cfg := s.host, s.cfg
	log = s.events.Tap(log)
	s.log, s.refusals.log, s.heavyWork = log, log, newGate()
	s.network = peer.Network{Turn: s.turn, Connect: s.dialPeer, DialLimit: cfg.CnxTimeout, Refused: s.refused}
	if err := s.loadCredentials(); err != nil {
		return err
	}

	// Bind the ports before touching any file. An Apache server may still be running on this
	// data directory, and Apache takes no lock. Finding its ports in use is the only way to
	// notice it.
	ports, err := s.awaitPorts(ctx)
	if ports == nil {
		return err
	}
	defer ports.close()
	defer s.closeMonitoring()
	if err := s.bindHTTP(); err != nil {
		return err
	}
	loading := s.now()
	retrying, giveUp := context.WithCancel(context.Background())
	defer giveUp()
	s.files = &retryingFS{FS: h.FS, ended: retrying, log: log}
	s.disk = newDisk(s.turn, cfg.FsyncWarning, s.files.waits.Load, log)
	defer s.disk.stop()
	// While the data loads, cancelling ctx ends any wait for a file descriptor at once. After
	// the load, such a wait ends only once the server has handed over any leadership and left
	// the ensemble.
	opened := context.AfterFunc(ctx, giveUp)
	record := authors.NewWriter(h.FS, filepath.Join(cmp.Or(cfg.DataLogDir, cfg.DataDir), "version-2"), log)
	defer record.Close()
	supply, endSupply := supplyMemory()
	s.replica, err = replica.Open(cfg, replica.Env{
		FS: s.files, Disk: s.disk, Network: &s.network, Log: log, Limits: replica.DefaultLimits(), Pool: true, Supply: supply,
		Reconfigured:   s.reconfigured,
		SaveMembership: s.saveMembership,
		Auth:           s.auth, Refused: s.refused, Fail: s.fail, Admin: s.adminAddress(), Author: record.Add,
	})
	opened()
	endSupply()
	if lacksDescriptor(err) {
		return fmt.Errorf("%w: %w", errNoDescriptor, err)
	} else if err != nil {
		return fmt.Errorf("%w: %w", ErrDataDir, err)
	}
	s.stats.Load.Add(s.now()-loading, 1)
	if err := s.openMonitor(); err != nil {
		return errors.Join(err, s.replica.Close())
	}
	s.turn(func() {
		loaded := s.replica.Status()
		log.Info("started", "version", version.Full, "id", cfg.ID, "clients", ports.describe(),
			"data", cfg.DataDir, "nodes", loaded.Tree.Nodes, "zxid", loaded.Zxid, "event", "start")
		s.replica.Start()
	})

	running, stop := context.WithCancel(context.Background())
	var tasks sync.WaitGroup
	tasks.Go(func() { s.tick(running) })
	tasks.Go(func() { s.signalLongTurns(running) })
	s.accept(running, ports, &tasks)
	s.serveHTTP(running, &tasks)
	listening()

	select {
	case err = <-s.failed:
	case <-ctx.Done():
		err = s.leave()
	}
	stop()
	giveUp()
	ports.close()
	tasks.Wait()
	return errors.Join(err, s.close())
}

// now returns the replica's clock: the monotonic time since the server started.
func (s *server) now() time.Duration { return time.Since(s.started) }

// turn runs f with the event loop's mutex held, and then sends clients the output that this
// produced. After the server has stopped, f is not run.
func (s *server) turn(f func()) {
	one, more := s.lockedTurn(f)
	if one != nil {
		one.writeFirst(false)
	}
	writeAll(more)
}

// lockedTurn runs f with the event loop locked, and returns the clients whose output the caller
// must write. A single client is returned in the result `one`, which avoids an allocation.
// Several clients are returned in the slice `more`.
func (s *server) lockedTurn(f func()) (one *client, more []*client) {
	s.loop.Lock()
	defer s.loop.Unlock()
	if !s.ended {
		now := time.Now()
		s.turnBegan.Store(int64(now.Sub(s.started)))
		s.replica.Begin(now.Sub(s.started), now.UnixMilli())
		f()
		s.replica.Flush()
		s.turnBegan.Store(0)
		s.stats.Serial += time.Since(now)
	}
	if len(s.woken) == 1 {
		one, s.woken[0], s.woken = s.woken[0], nil, s.woken[:0]
	} else if len(s.woken) > 1 {
		more, s.woken = s.woken, nil
	}
	return one, more
}

func (s *server) tick(ctx context.Context) {
	ticker := time.NewTicker(s.replica.TickInterval())
	defer ticker.Stop()
	for ctx.Err() == nil {
		select {
		case <-ticker.C:
			s.turn(s.replica.Tick)
		case <-ctx.Done():
		}
	}
}

// signalLongTurns watches for long turns, in which the event loop takes long over one input. During
// such a turn it tells the peers that this server is busy but alive, so that they do not drop this
// server as silent. The signals stop once the turn has lasted for the replica's BusyLimit.
func (s *server) signalLongTurns(ctx context.Context) {
	for every := s.cfg.SilenceLimit / 4; pace.Sleep(ctx, every); {
		began := time.Duration(s.turnBegan.Load())
		if took := s.now() - began; began != 0 && took > every && took < s.replica.BusyLimit() {
			s.network.SayBusy()
		}
	}
}

// leave stops the replica in an orderly way: a leader hands over its leadership, and the txn log is
// fsynced. It waits for at most stopLimit.
func (s *server) leave() error {
	left := make(chan struct{})
	s.turn(func() { s.replica.Stop(func() { close(left) }) })
	select {
	case <-left:
		s.log.Info("stopped")
	case err := <-s.failed:
		return err
	case <-time.After(stopLimit):
		s.log.Warn("stopped without waiting for the disk")
	}
	return nil
}

// close waits for every goroutine that uses the replica to end, and then closes the replica.
func (s *server) close() error {
	cutOff := time.AfterFunc(clientDrainLimit, s.closeClients)
	s.clients.Wait()
	cutOff.Stop()
	s.loop.Lock()
	s.replica.Abandon()
	s.ended = true
	s.loop.Unlock()
	s.network.Wait()
	if !s.disk.stop() {
		// A disk job is still using the tree and the files, so they cannot be closed yet. The
		// directory stays locked until then, which keeps a new server away from that job's writes.
		s.diskStuck = true
		go func() {
			<-s.disk.idle
			if err := s.replica.Close(); err != nil {
				s.log.Error("cannot close the data directory", "error", err)
			}
		}()
		return nil
	}
	return s.replica.Close()
}
