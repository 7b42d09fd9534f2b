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

// settings is the base zoo.cfg of every server. The tick is short so that sessions expire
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
admin.enableServer=false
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
	// end stops the server and waits for it. It is nil while the server is stopped.
	end func() error
	// inEventLoop runs a function in the server's event loop, where it may use the Replica.
	// It is nil while the server is stopped.
	inEventLoop func(func(*replica.Replica))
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
		p, err := openPort()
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
	s.sources = config.Sources{File: filepath.Join(dir, "zoo.cfg"), Defines: []string{
		"znode.container.checkIntervalMs=50", "znode.container.maxPerMinute=10000000",
	}}
	lines := []string{settings + "dataDir=" + filepath.ToSlash(dir), "clientPortAddress=127.0.0.1", fmt.Sprint("clientPort=", s.ports[0].number())}
	if members := s.ensemble.Servers; len(members) > 1 {
		for _, m := range members {
			lines = append(lines, fmt.Sprintf("server.%d=%s:%d;%s", m.id, m.ports[1].addr(), m.ports[2].number(), m.Addr()))
		}
	}
	for _, line := range extra {
		if define, ok := strings.CutPrefix(line, "-D"); ok {
			s.sources.Defines = append(s.sources.Defines, define)
		} else {
			lines = append(lines, line)
		}
	}
	return errors.Join(os.Mkdir(dir, 0o700),
		os.WriteFile(filepath.Join(dir, "myid"), fmt.Appendln(nil, s.id), 0o600),
		os.WriteFile(s.sources.File, []byte(strings.Join(lines, "\n")), 0o600))
}

func (s *Server) start() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return errors.New("the ensemble is closed")
	} else if s.end != nil {
		return nil
	}
	// Load the configuration at every start, because a reconfig rewrites it.
	report, err := config.Load(s.sources)
	if err != nil {
		return err
	}
	for _, setting := range report.Settings {
		if setting.Treatment == config.Ignored {
			return fmt.Errorf("%s: %s", setting.Key, setting.Reason)
		}
	}
	started, ended := make(chan struct{}), make(chan error, 1)
	host := server.Host{Listen: s.listen, Dial: s.dial, FS: s.disk, Started: func(turn func(func(*replica.Replica))) {
		s.inEventLoop = turn
		close(started)
	}}
	ctx, cancel := context.WithCancel(context.Background())
	go func() { ended <- host.Run(ctx, report.Config, s.log) }()
	s.end = func() error {
		cancel()
		return <-ended
	}
	select {
	case <-started:
		return nil
	case err := <-ended:
		cancel()
		s.end, s.inEventLoop = nil, nil
		return fmt.Errorf("server %d: %w", s.id, err)
	}
}

func (s *Server) stop() (err error) {
	if s.end != nil {
		err = s.end()
	}
	s.end, s.inEventLoop = nil, nil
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
	if s.inEventLoop != nil {
		s.inEventLoop(func(r *replica.Replica) { yes = question(r) })
	}
	return yes
}

func (s *Server) listen(network, address string) (net.Listener, error) {
	if p := s.portAt(address); p != nil {
		return p.listen(), nil
	}
	return net.Listen(network, address)
}
