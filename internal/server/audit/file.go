package audit

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// When the file reaches maxFile bytes it is renamed to NAME.1, and older files are
	// renumbered up to NAME.10.
	maxFile = 10 << 20
	backups = 10
	// maxPending limits the bytes of lines that are waiting to be written. Further lines are dropped.
	maxPending = 32 << 20
	// closeLimit is how long Close waits for the last lines to be written.
	closeLimit = 5 * time.Second
)

// A Log is an open audit log. Its methods are safe to call from any goroutine.
type Log struct {
	path, user string
	log        *slog.Logger
	dropped    atomic.Int64
	wake, done chan struct{}

	mu      sync.Mutex
	pending []byte
	closed  bool
}

// Open starts the log at path, and records the server's start.
func Open(path string, log *slog.Logger) (*Log, error) {
	l := &Log{
		path: path, user: serverUser(), log: log,
		wake: make(chan struct{}, 1), done: make(chan struct{}),
	}
	start := event{user: l.user, operation: "serverStart", result: "success"}
	err := os.MkdirAll(filepath.Dir(path), 0o755)
	if err == nil {
		_, err = l.store(start.appendLine(nil, time.Now()))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot write the audit log: %w; give another path in zooid.auditFile", err)
	}
	go l.run()
	return l, nil
}

// serverUser returns the name of the user that runs this process, or the numeric id if the user
// has no name, as is common in containers.
func serverUser() string {
	if u, err := user.Current(); err == nil {
		return quote(u.Username, ",")
	}
	return strconv.Itoa(os.Getuid())
}

// Close records the server's stop, and writes what is pending.
func (l *Log) Close() {
	l.add(event{user: l.user, operation: "serverStop", result: "invoked"})
	l.mu.Lock()
	l.closed = true
	close(l.wake)
	l.mu.Unlock()
	select {
	case <-l.done:
	case <-time.After(closeLimit):
	}
}

// Dropped returns how many lines have been lost because the disk was too slow or failed.
func (l *Log) Dropped() int64 { return l.dropped.Load() }

func (l *Log) add(e event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed || len(l.pending) > maxPending {
		l.dropped.Add(1)
		return
	}
	l.pending = e.appendLine(l.pending, time.Now())
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

func (l *Log) run() {
	defer close(l.done)
	failing := false
	for range l.wake {
		l.mu.Lock()
		lines := l.pending
		l.pending = nil
		l.mu.Unlock()
		if len(lines) == 0 {
			continue
		}
		lost, err := l.store(lines)
		l.dropped.Add(int64(bytes.Count(lost, []byte("\n"))))
		if err == nil && len(lines) > maxPending {
			err = errors.New("the disk does not keep up")
		}
		if err != nil && !failing {
			l.log.Error("the audit log is losing lines", "file", l.path, "error", err)
		}
		failing = err != nil
	}
}

// store appends the given lines to the file, and returns the part that it could not write. It
// reopens the file for each batch, so that another program may rotate the log by renaming the
// file.
func (l *Log) store(lines []byte) (lost []byte, err error) {
	if info, err := os.Lstat(l.path); err == nil && info.Mode().IsRegular() && info.Size() >= maxFile {
		if err := l.rotate(); err != nil {
			return lines, err
		}
	}
	f, err := os.OpenFile(l.path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return lines, err
	}
	n, err := f.Write(lines)
	return lines[n:], errors.Join(err, f.Close())
}

func (l *Log) rotate() error {
	for i := backups; i > 1; i-- {
		err := os.Rename(fmt.Sprint(l.path, ".", i-1), fmt.Sprint(l.path, ".", i))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return os.Rename(l.path, l.path+".1")
}
