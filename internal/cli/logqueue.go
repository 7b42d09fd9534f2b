package cli

import (
	"bytes"
	"io"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// maxQueuedLog is how many bytes of log lines may be queued, not counting the lines that
	// logQueue.drain is writing. Lines that do not fit are dropped.
	maxQueuedLog = 1 << 20
	// flushTimeout is how long an exiting server waits for its queued log lines to be
	// written.
	flushTimeout = 2 * time.Second
)

// A logQueue is an io.Writer for log lines that never blocks and never fails. The server
// logs from its event loop, so if it wrote to standard error directly, a stalled reader
// would stop all client writes.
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

// writeLast queues the message that says why the server is exiting, even if the queue is
// full. It must be called before q.close.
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

// drain writes the queued lines to the writer until q.close is called. If lines were lost,
// drain passes their number to the callback `report` once writing works again. The callback
// may write to the queue.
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
		// Write each line separately, so that it is not interleaved with the output of other
		// processes that share the pipe.
		for _, line := range lines {
			if _, err = to.Write(line); err != nil {
				q.lost.Add(1)
			}
		}
	}
}

// close stops accepting lines, and waits up to flushTimeout for the queued lines to be
// written.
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
