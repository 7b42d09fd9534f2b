package zooidtest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"

	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/replica"
	"github.com/zooid/zooid/internal/server"
	"github.com/zooid/zooid/internal/storage/vfs"
	"github.com/zooid/zooid/internal/storage/vfs/memfs"
)

// settings holds the defaults of every server. The tick is short so that sessions expire
// promptly. initLimit and syncLimit are many ticks long so that a busy machine does not
// break the quorum.
const settings = `tickTime=50
initLimit=400
syncLimit=40
zooid.silenceLimit=2000
minSessionTimeout=300
maxSessionTimeout=600000
maxClientCnxns=0
forceSync=no
preAllocSize=64
extendedTypesEnabled=true
4lw.commands.whitelist=*
`

// A Server is one member of an Ensemble.
type Server struct {
	ensemble *Ensemble
	id       int
	log      *slog.Logger
	// ports holds the client port. A member of an ensemble also has a quorum port and an
	// election port, in that order.
	ports   []*port
	sources config.Sources
	disk    vfs.FS

	mu     sync.Mutex
	closed bool
	// running is nil while the server is stopped.
	running *server.Running
}

// newDisk keeps the data in memory on Windows, which cannot rename or remove an open file.
func newDisk() vfs.FS {
	if runtime.GOOS == "windows" {
		return memfs.New()
	}
	return vfs.OS()
}

// Addr returns the host:port for clients, which never changes.
func (s *Server) Addr() string { return s.ports[0].addr() }

// Stop stops the server, if it is running. The server keeps its data. Its port stays bound,
// and every connection to it is closed at once.
func (s *Server) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ensemble.must(s.stop())
}

// Start starts the server, if it is stopped. It does not wait for an election.
func (s *Server) Start() { s.ensemble.must(s.start()) }

// Isolate cuts the server off from the others, both ways, until Rejoin. Clients
// can still reach it.
func (s *Server) Isolate() { s.ensemble.links.set(s, true) }

// Rejoin undoes Isolate. It does not wait for the server to catch up.
func (s *Server) Rejoin() { s.ensemble.links.set(s, false) }

func (s *Server) openPorts(member bool) error {
	for len(s.ports) == 0 || member && len(s.ports) < 3 {
		p, err := openPort(anyPort)
		if err != nil {
			return err
		}
		s.ports = append(s.ports, p)
	}
	return nil
}

func (s *Server) portAt(address string) *port {
	for _, p := range s.ports {
		if p.addr() == address {
			return p
		}
	}
	return nil
}

func (s *Server) configure(extra []string) error {
	dir := filepath.Join(s.ensemble.dir, strconv.Itoa(s.id))
	lines, switches := config.SplitSwitches(extra)
	s.sources = config.Sources{
		File: filepath.Join(dir, "zoo.cfg"), DefinesFrom: "zooidtest",
		Defines: append([]string{"znode.container.checkIntervalMs=50", "znode.container.maxPerMinute=10000000"}, switches...),
		Guest:   &config.Guest{Defaults: settings},
	}
	data := config.EscapeValue(dir)
	chosen := []string{"dataDir=" + data, "clientPortAddress=127.0.0.1", fmt.Sprint("clientPort=", s.ports[0].number())}
	if members := s.ensemble.Servers; len(members) > 1 {
		for _, m := range members {
			chosen = append(chosen, fmt.Sprintf("server.%d=%s:%d;%s", m.id, m.ports[1].addr(), m.ports[2].number(), m.Addr()))
		}
		if key := config.Contradiction(append(chosen, "dataLogDir="+data, "peerType=participant"), lines); key != "" {
			return fmt.Errorf("%s cannot be set for several servers, because zooidtest chooses it for each; remove it", key)
		}
	}
	err := errors.Join(os.Mkdir(dir, 0o700),
		os.WriteFile(filepath.Join(dir, "myid"), fmt.Appendln(nil, s.id), 0o600),
		os.WriteFile(s.sources.File, []byte(strings.Join(append(chosen, lines...), "\n")), 0o600))
	if err != nil || len(s.ensemble.Servers) > 1 {
		return err
	}
	return s.moveClientPort()
}

// moveClientPort moves the client port of a lone server to the address that the caller's settings
// give it, if they do, so that Addr is where the server listens.
func (s *Server) moveClientPort() error {
	cfg, err := s.load()
	if err != nil || cfg.ClientAddr == s.Addr() {
		return err
	}
	s.ports[0].close()
	p, err := openPort(cfg.ClientAddr)
	if err != nil {
		return fmt.Errorf("cannot open the address that clientPort and clientPortAddress give: %w", err)
	}
	s.ports[0] = p
	return nil
}

func (s *Server) load() (*config.Config, error) {
	report, err := config.Load(s.sources)
	if err != nil {
		return nil, err
	}
	return report.Config, report.Ineffective()
}

func (s *Server) start() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errClosed
	} else if s.running != nil {
		return nil
	}
	// Load the configuration at every start, because a reconfig rewrites it.
	cfg, err := s.load()
	if err != nil {
		return err
	}
	if len(s.ensemble.Servers) == 1 {
		// The settings may give a host name or port 0, and the port is already bound.
		cfg.ClientAddr = s.Addr()
	}
	host := server.Host{Listen: s.listen, Dial: s.dial, FS: s.disk, BindLimit: waitTimeout}
	if s.running, err = host.Start(context.Background(), cfg, s.log); err != nil {
		return fmt.Errorf("server %d: %w", s.id, err)
	}
	return nil
}

func (s *Server) stop() (err error) {
	if s.running != nil {
		err = s.running.Stop()
	}
	s.running = nil
	return err
}

func (s *Server) close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	err := s.stop()
	for _, p := range s.ports {
		p.close()
	}
	return err
}

// ask runs the callback `question` in the server's event loop and returns its result. It
// returns false if the server is stopped.
func (s *Server) ask(question func(*replica.Replica) bool) (yes bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running != nil {
		s.running.Turn(func(r *replica.Replica) { yes = question(r) })
	}
	return yes
}

func (s *Server) listen(network, address string) (net.Listener, error) {
	// Compare only the numbers, because one wildcard address has several spellings.
	for _, p := range s.ports {
		if strings.HasSuffix(address, fmt.Sprint(":", p.number())) {
			return p.listen(), nil
		}
	}
	return net.Listen(network, address)
}
