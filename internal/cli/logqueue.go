package cli

import (
	"bytes"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxQueuedLog is how many bytes may wait for the log's reader, beside those
	// being written. Lines that do not fit are dropped.
	maxQueuedLog = 1 << 20
	// flushLimit bounds the wait for that reader when the server ends.
	flushTimeout = 2 * time.Second
)

// A logQueue is a writer of whole lines that never waits and never fails. The
// server logs in its loop, so a reader that stalls would otherwise stop all writes.
type logQueue struct {
	lost  atomic.Int64
	wake  chan struct{}
	ended chan struct{}

	mu     sync.Mutex
	lines  [][]byte
	size   int
	closed bool
}

func newLogQueue() *logQueue {
	return &logQueue{wake: make(chan struct{}, 1), ended: make(chan struct{})}
}

func (q *logQueue) Write(line []byte) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.closed || q.size+len(line) > maxQueuedLog {
		q.lost.Add(1)
		return len(line), nil
	}
	q.add(bytes.Clone(line))
	return len(line), nil
}

// writeLast queues the reason for the exit, even if the queue is full. It precedes close.
func (q *logQueue) writeLast(text string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.add([]byte(text))
}

func (q *logQueue) add(line []byte) {
	q.lines, q.size = append(q.lines, line), q.size+len(line)
	select {
	case q.wake <- struct{}{}:
	default:
	}
}

// drain writes the lines until close. Once the reader takes lines again after a
// loss, it calls report, which may write to the queue.
func (q *logQueue) drain(to io.Writer, report func(lost int64)) {
	defer close(q.ended)
	var reported int64
	var err error
	for range q.wake {
		q.mu.Lock()
		lines := q.lines
		q.lines, q.size = nil, 0
		q.mu.Unlock()
		if lost := q.lost.Load(); err == nil && lost > reported {
			report(lost - reported)
			reported = lost
		}
		// One write for each line keeps it whole in a pipe that others write to.
		for _, line := range lines {
			if _, err = to.Write(line); err != nil {
				q.lost.Add(1)
			}
		}
	}
}

// close waits for the queued lines to be written, for flushLimit at most.
func (q *logQueue) close() {
	q.mu.Lock()
	q.closed = true
	close(q.wake)
	q.mu.Unlock()
	select {
	case <-q.ended:
	case <-time.After(flushTimeout):
	}
}
