//go:build ecosystem && linux

package deployment

import (
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/zooid/zooid/internal/testkit/harness"
)

// A host is a network namespace that stands for one machine. The namespace belongs to one OS
// thread, and the sockets and processes that this thread creates are inside it. The daemons
// that the thread starts are killed when the thread ends.
type host struct {
	t     *testing.T
	ip    string
	calls chan func()
	// wire is the TUN device that carries this host's packets to and from the other hosts.
	wire *os.File
	// While cutOff is true, all packets to and from this host are dropped.
	cutOff atomic.Bool
}

// newNetwork returns hosts with the addresses 10.0.0.1 and up, whose packets reach each other
// after the given delay. The hosts can reach no other network.
func newNetwork(t *testing.T, size int, delay time.Duration) (hosts []*host) {
	t.Helper()
	harness.Require(t, "ip", "iproute2")
	for i := range size {
		hosts = append(hosts, newHost(t, fmt.Sprint("10.0.0.", i+1)))
	}
	for _, from := range hosts {
		go from.forward(hosts, delay)
	}
	return hosts
}

func newHost(t *testing.T, ip string) *host {
	h := &host{t: t, ip: ip, calls: make(chan func())}
	go func() {
		runtime.LockOSThread() // The thread is never unlocked, so it ends with this goroutine.
		for call := range h.calls {
			call()
		}
	}()
	t.Cleanup(func() { close(h.calls) })
	harness.Check(t, h.do(func() error { return unix.Unshare(unix.CLONE_NEWNET) }))
	harness.Check(t, h.do(h.openWire))
	t.Cleanup(func() { h.wire.Close() })
	h.run("sh", "-ec", "ip link set lo up; ip address add "+ip+"/24 dev wire; ip link set wire up")
	return h
}

// openWire creates the host's TUN device. The test delays the packets itself, because
// netem is an optional part of the kernel.
func (h *host) openWire() error {
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return err
	}
	request, err := unix.NewIfreq("wire")
	if err == nil {
		request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
		err = unix.IoctlIfreq(fd, unix.TUNSETIFF, request)
	}
	h.wire = os.NewFile(uintptr(fd), "wire")
	return err
}

// forward delivers each IPv4 packet that the host sends to its destination, after the
// delay. It returns when the host's TUN device is closed.
func (h *host) forward(hosts []*host, delay time.Duration) {
	type packet struct {
		bytes []byte
		due   time.Time
	}
	const headerSize, lastByteOfDestination, mtu = 20, 19, 1500
	inFlight := make(chan packet, 4096)
	defer close(inFlight)
	go func() {
		for p := range inFlight {
			// Sleep with a system call, because Go's timers are too coarse for a delay of a
			// millisecond.
			for time.Now().Before(p.due) {
				_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(time.Until(p.due)))), nil) // If a signal interrupts the sleep, the loop sleeps again.
			}
			if to := int(p.bytes[lastByteOfDestination]) - 1; to >= 0 && to < len(hosts) && !h.cutOff.Load() && !hosts[to].cutOff.Load() {
				_, _ = hosts[to].wire.Write(p.bytes) // A failed write is a lost packet, as on a real network.
			}
		}
	}()
	for {
		buf := make([]byte, mtu)
		n, err := h.wire.Read(buf)
		if err != nil {
			return
		}
		if n >= headerSize && buf[0]>>4 == 4 {
			inFlight <- packet{buf[:n], time.Now().Add(delay)}
		}
	}
}

// do calls f inside the namespace.
func (h *host) do(f func() error) error {
	result := make(chan error)
	h.calls <- func() { result <- f() }
	return <-result
}

// try runs a command to its end, and returns all its output.
func (h *host) try(command ...string) (string, error) {
	var out strings.Builder
	cmd := exec.CommandContext(h.t.Context(), command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = &out, &out
	err := h.do(cmd.Start)
	if err == nil {
		err = cmd.Wait()
	}
	return out.String(), err
}

// run runs a command on the host and returns all its output. It ends the test if the
// command fails.
func (h *host) run(command ...string) string {
	h.t.Helper()
	out, err := h.try(command...)
	if err != nil {
		h.t.Fatalf("%q: %v\n%s", command, err, out)
	}
	return out
}

// await repeats a command until it succeeds and its output contains the text `want`.
func (h *host) await(want string, command ...string) {
	h.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(200 * time.Millisecond) {
		out, err := h.try(command...)
		if err == nil && strings.Contains(out, want) {
			return
		}
		if time.Now().After(deadline) {
			h.t.Fatalf("%q never printed %q: %v\n%s", command, want, err, out)
		}
	}
}

// A daemon is a process that runs until it is stopped, or the test ends.
type daemon struct {
	*exec.Cmd
	ended chan struct{}
}

func (h *host) start(command ...string) *daemon {
	h.t.Helper()
	var log strings.Builder
	d := &daemon{exec.Command(command[0], command[1:]...), make(chan struct{})}
	d.Stdout, d.Stderr, d.SysProcAttr = &log, &log, &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	d.WaitDelay = time.Second
	harness.Check(h.t, h.do(d.Start))
	go func() {
		_ = d.Wait() // The exit status is read from ProcessState.
		close(d.ended)
	}()
	h.t.Cleanup(func() {
		d.stop(syscall.SIGTERM)
		if h.t.Failed() {
			h.t.Logf("%q printed:\n%s", command, log.String()[max(0, log.Len()-4000):])
		}
	})
	return d
}

// stop sends a signal, waits for the process to end, and returns the exit code. It kills
// the process if that takes more than 20 seconds.
func (d *daemon) stop(signal syscall.Signal) int {
	_ = d.Process.Signal(signal) // Signal fails only if the process has already ended.
	defer time.AfterFunc(20*time.Second, func() { _ = d.Process.Kill() }).Stop()
	<-d.ended
	return d.ProcessState.ExitCode()
}
