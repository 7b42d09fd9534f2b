// Package authors keeps the record of who is behind the sessions that write, in the files
// zooid-sessions and zooid-sessions.old beside the txn logs.
//
// The record is only an aid for operators. It is never synced, no write waits for it, and notes are
// dropped if the disk is full or slow. The oldest are dropped when it reaches its size.
package authors

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"github.com/zooid/zooid/internal/protocol/control"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/vfs"
)

const (
	name    = "zooid-sessions"
	oldName = name + ".old"
	// header is the first line of a file. Each further line is one note, as JSON.
	header = `{"format":"zooid-sessions","version":1}` + "\n"
	// maxFile is the size from which the file replaces the old one.
	maxFile = 2 << 20
	// maxPending limits the notes that wait to be written.
	maxPending = 16384
	closeLimit = time.Second
)

// A note says that a session's txns from the given zxid on came from this address and user.
type note struct {
	Session string `json:"session"`
	From    string `json:"from"`
	Address string `json:"address"`
	User    string `json:"user,omitempty"`
}

// A Writer adds to the record. Its methods are safe to call from any goroutine.
type Writer struct {
	fs         vfs.FS
	dir        string
	wake, done chan struct{}

	mu      sync.Mutex
	pending []note
	closed  bool
}

// NewWriter returns a Writer for the record in the directory of the txn logs.
func NewWriter(files vfs.FS, dir string, log *slog.Logger) *Writer {
	w := &Writer{fs: files, dir: dir, wake: make(chan struct{}, 1), done: make(chan struct{})}
	go w.run(log)
	return w
}

// Add records who is behind a session. It does not wait for the disk.
func (w *Writer) Add(session int64, from txn.Zxid, address, user string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed || len(w.pending) >= maxPending {
		return
	}
	w.pending = append(w.pending, note{control.FormatID(session), from.String(), address, user})
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// Close waits briefly for the last notes to be written.
func (w *Writer) Close() {
	w.mu.Lock()
	w.closed = true
	close(w.wake)
	w.mu.Unlock()
	select {
	case <-w.done:
	case <-time.After(closeLimit):
	}
}

func (w *Writer) run(log *slog.Logger) {
	defer close(w.done)
	var err error
	// A crash or a failed write may have left half a line, which must not spoil the next one.
	mayBeTorn := true
	for range w.wake {
		w.mu.Lock()
		notes := w.pending
		w.pending = nil
		w.mu.Unlock()
		var lines bytes.Buffer
		if mayBeTorn {
			lines.WriteByte('\n')
		}
		for _, n := range notes {
			_ = json.NewEncoder(&lines).Encode(n) // Strings always encode, and a Buffer always takes them.
		}
		failing := err != nil
		if err = w.append(lines.Bytes()); err != nil && !failing {
			log.Warn("cannot record who is behind new sessions, for zooid inspect log", "error", err)
		}
		mayBeTorn = err != nil
	}
}

func (w *Writer) append(lines []byte) error {
	path, open := filepath.Join(w.dir, name), w.fs.OpenWrite
	size, err := w.fs.Size(path)
	if size >= maxFile {
		size, err = 0, w.fs.Rename(path, filepath.Join(w.dir, oldName))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if size < int64(len(header)) {
		size, open, lines = 0, w.fs.Create, append([]byte(header), lines...)
	}
	f, err := open(path)
	if err != nil {
		return err
	}
	_, err = f.WriteAt(lines, size)
	return errors.Join(err, f.Close())
}
