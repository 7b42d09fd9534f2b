package embedded

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/server"
	"github.com/zooid/zooid/internal/storage/vfs"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/harness"
)

func mustStart(t *testing.T, cfg Config) *Server {
	t.Helper()
	s, err := Start(t.Context(), cfg)
	harness.Check(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func limited(t *testing.T, limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	t.Cleanup(cancel)
	return ctx
}

// write creates a node in a session of its own.
func write(t *testing.T, s *Server, path string, opts client.Options) {
	t.Helper()
	c, err := s.Connect(limited(t, time.Minute), opts)
	harness.Check(t, err)
	defer c.Close()
	_, _, err = c.Create(t.Context(), path, nil)
	harness.Check(t, err)
}

func has(t *testing.T, s *Server, path string) bool {
	t.Helper()
	c, err := s.Connect(limited(t, time.Minute), client.Options{})
	harness.Check(t, err)
	defer c.Close()
	found, _, err := c.Exists(t.Context(), path)
	harness.Check(t, err)
	return found
}

func wantError(t *testing.T, err, kind error, phrases ...string) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got %v, want %v", err, kind)
	}
	harness.WantContains(t, err.Error(), phrases...)
}

func ensemble(t *testing.T) (configs []Config) {
	ports := cluster.ReservePorts(t)
	var members []Member
	for i := range 3 {
		members = append(members, Member{ID: int64(i + 1), QuorumPort: ports[2*i], ElectionPort: ports[2*i+1]})
	}
	for _, m := range members {
		// The silence limit is long so that a busy machine does not break the quorum.
		configs = append(configs, Config{
			DataDir: filepath.Join(t.TempDir(), "new"), ID: m.ID, Members: members, Settings: []string{"zooid.silenceLimit=10000"},
		})
	}
	return configs
}

func damage(t *testing.T, dir string) {
	for _, pattern := range []string{"log.*", "snapshot.*"} {
		for _, file := range harness.Must(filepath.Glob(filepath.Join(dir, "version-2", pattern))) {
			harness.WriteFile(t, file, "this is not what the server wrote here")
		}
	}
}

func TestTwoServersAndARestart(t *testing.T) {
	cfg := Config{DataDir: filepath.Join(t.TempDir(), `é \ #`)}
	ctx, cancel := context.WithCancel(t.Context())
	one, err := Start(ctx, cfg)
	harness.Check(t, err)
	cancel()
	two := mustStart(t, Config{DataDir: t.TempDir()})
	harness.Check(t, one.WaitReady(t.Context()))
	write(t, one, "/a", client.Options{})
	if has(t, two, "/a") {
		t.Error("the servers share their data")
	}
	harness.Must(os.Stat(filepath.Join(cfg.DataDir, "version-2")))

	harness.Check(t, errors.Join(one.Close(), one.Close()))
	wantError(t, one.WaitReady(t.Context()), ErrStopped)
	_, err = one.Connect(t.Context(), client.Options{})
	wantError(t, err, ErrStopped)
	_, err = Start(ctx, cfg)
	wantError(t, err, context.Canceled)
	if !has(t, mustStart(t, cfg), "/a") {
		t.Error("the restart lost a node")
	}
}

func TestStartSaysWhatIsInTheWay(t *testing.T) {
	t.Parallel()
	cfg := Config{DataDir: t.TempDir()}
	s := mustStart(t, cfg)
	write(t, s, "/a", client.Options{})
	_, err := Start(t.Context(), cfg)
	wantError(t, err, ErrDataDir, "another")
	_, err = Start(t.Context(), Config{DataDir: t.TempDir(), ClientAddr: s.Addr()})
	wantError(t, err, syscall.EADDRINUSE, s.Addr())

	member := ensemble(t)[0]
	taken := harness.Must(net.Listen("tcp", fmt.Sprint("127.0.0.1:", member.Members[0].ElectionPort)))
	defer taken.Close()
	_, err = Start(t.Context(), member)
	wantError(t, err, syscall.EADDRINUSE, taken.Addr().String())

	harness.Check(t, s.Close())
	damage(t, cfg.DataDir)
	_, err = Start(t.Context(), cfg)
	wantError(t, err, ErrDataDir, cfg.DataDir)
}

func TestEnsemble(t *testing.T) {
	t.Parallel()
	configs := ensemble(t)
	servers := []*Server{mustStart(t, configs[0])}
	wantError(t, servers[0].WaitReady(limited(t, 20*time.Millisecond)), context.DeadlineExceeded, "no leader")
	servers = append(servers, mustStart(t, configs[1]), mustStart(t, configs[2]))
	for _, s := range servers {
		harness.Check(t, s.WaitReady(limited(t, time.Minute)))
	}
	write(t, servers[0], "/a", client.Options{})
	if !has(t, servers[2], "/a") {
		t.Error("the node was not replicated")
	}
	for _, s := range servers {
		harness.Check(t, s.Close())
	}

	mixedUp := configs[0]
	mixedUp.ID = 2
	_, err := Start(t.Context(), mixedUp)
	wantError(t, err, ErrConfig, "belongs to server 1")

	damage(t, configs[0].DataDir)
	damaged := mustStart(t, configs[0])
	_, err = damaged.Connect(limited(t, 20*time.Millisecond), client.Options{})
	wantError(t, err, context.DeadlineExceeded, "damaged")
	mustStart(t, configs[1])
	mustStart(t, configs[2])
	if !has(t, damaged, "/a") {
		t.Error("the damaged member was not repaired")
	}
}

// A faultyDisk calls the function in its field `fault`, once that is set, in place of each fsync.
type faultyDisk struct {
	vfs.FS
	fault atomic.Pointer[func() error]
}

type faultyFile struct {
	vfs.File
	disk *faultyDisk
}

func (d *faultyDisk) Create(name string) (vfs.File, error) {
	f, err := d.FS.Create(name)
	return faultyFile{f, d}, err
}

func (d *faultyDisk) OpenWrite(name string) (vfs.File, error) {
	f, err := d.FS.OpenWrite(name)
	return faultyFile{f, d}, err
}

func (f faultyFile) Sync() error {
	if fault := f.disk.fault.Load(); fault != nil {
		return (*fault)()
	}
	return f.File.Sync()
}

// startFaulty starts a server, makes its fsyncs call `fault`, and sends it a write.
func startFaulty(t *testing.T, cfg Config, fault func() error) (s *Server, written <-chan error) {
	host := server.OS()
	disk := &faultyDisk{FS: host.FS}
	host.FS = disk
	s = harness.Must(start(t.Context(), cfg, host))
	write(t, s, "/kept", client.Options{})
	c := harness.Must(s.Connect(t.Context(), client.Options{}))
	t.Cleanup(func() { c.Close() })
	disk.fault.Store(&fault)
	result := make(chan error, 1)
	c.CreateAsync(t.Context(), "/unsynced", nil, func(_ string, _ client.Stat, err error) { result <- err })
	return s, result
}

func TestFailedFsyncStopsOnlyTheServer(t *testing.T) {
	t.Parallel()
	cfg := Config{DataDir: t.TempDir()}
	s, written := startFaulty(t, cfg, func() error { return syscall.EIO })
	<-s.Done()
	wantError(t, <-written, client.ErrOutcomeUnknown)
	wantError(t, s.Ready(), ErrStopped)
	wantError(t, s.Ready(), syscall.EIO)
	wantError(t, s.Close(), syscall.EIO)
	if !has(t, mustStart(t, cfg), "/kept") {
		t.Error("the restart lost a node")
	}
}

func TestStuckDiskKeepsTheLockUntilItAnswers(t *testing.T) {
	if testing.Short() {
		t.Skip("Close waits 10 s for the disk")
	}
	t.Parallel()
	cfg := Config{DataDir: t.TempDir()}
	var stuck atomic.Bool
	answer := make(chan struct{})
	s, _ := startFaulty(t, cfg, func() error {
		stuck.Store(true)
		<-answer
		return nil
	})
	harness.Eventually(t, "the fsync begins", stuck.Load)
	if s.Close() == nil {
		t.Error("Close reported nothing")
	}
	_, err := Start(t.Context(), cfg)
	wantError(t, err, ErrDataDir)
	close(answer)
	harness.Eventually(t, "the directory is free", func() bool {
		s, err := Start(t.Context(), cfg)
		return err == nil && s.Close() == nil
	})
}
