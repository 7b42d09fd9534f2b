package admin

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"net/http"
	"time"

	"github.com/zooid/zooid/internal/core/replica"
	"github.com/zooid/zooid/internal/pace"
	"github.com/zooid/zooid/internal/protocol/control"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/storage/store"
)

// This file streams committed txns. They are read back from the logs by the request's own goroutine,
// and the event loop only says how far to read. So nothing is held for a reader that is slow.

const (
	maxStreams = 64
	streamPoll = 20 * time.Millisecond
	// markEvery is the least time between two reports that a stream has caught up.
	markEvery = 100 * time.Millisecond
	// electionGrace is how long a stream outlasts the server's lease, so that a quick election does not
	// end it.
	electionGrace = 300 * time.Millisecond
	// arrivalLimit is how long a server waits to reach the zxid at which a stream is to begin.
	arrivalLimit = 2 * time.Second
	// reauthorizeEvery is how soon a stream ends after its reader has lost the permission.
	reauthorizeEvery = 10 * time.Second
)

// A stream is one request for committed txns.
type stream struct {
	*Monitor
	call  *call
	began time.Time
	out   *bufio.Writer
	tail  *store.Tail
	// last is the zxid of the last txn that has been passed on.
	last     txn.Zxid
	frontier replica.Frontier
	// seenAt is a time at which all that had committed was within the frontier.
	seenAt time.Time
}

// A streamFormat writes a stream's body. The stream's writer remembers an error.
type streamFormat interface {
	contentType() string
	// begin gets the txn after which the stream begins, or nil.
	begin(s *stream, anchor []byte)
	txn(s *stream, payload []byte) error
	// alive is called now and then during a long run of txns.
	alive(s *stream)
	// mark says that all that had committed at the given time has been passed on.
	mark(s *stream, at time.Time)
}

func (m *Monitor) serveStream(c *call, format streamFormat) (any, error) {
	if m.Config.Monitoring.NoSnapshot {
		return nil, refuse(http.StatusForbidden, "admin.snapshot.enabled is false")
	}
	defer m.streams.Add(-1)
	if m.streams.Add(1) > maxStreams {
		return nil, refuse(http.StatusServiceUnavailable, "this server has %d streams already", maxStreams)
	}
	s := &stream{Monitor: m, call: c, began: time.Now(), out: bufio.NewWriterSize(c.w, 32<<10), tail: m.Replica.Store().Tail()}
	defer s.tail.Close()
	anchor, err := s.open()
	if err != nil {
		return nil, err
	}
	if m.Audit != nil {
		m.Audit.Admin(c.addr, c.ids, "stream from "+s.last.String(), true)
	}
	c.w.Header().Set(control.InstanceHeader, instance(m.Started))
	respond(c.w, http.StatusOK, format.contentType(), nil)
	format.begin(s, anchor)
	// The status has been sent. The reader learns why a stream has ended when it asks again.
	m.Log.Debug("a stream has ended", "client", c.addr, "zxid", s.last, "because", s.run(format))
	return nil, nil
}

// look reads the frontier.
func (s *stream) look() error {
	for deadline := time.Now().Add(electionGrace); ; {
		serving := false
		s.seenAt = time.Now()
		s.Turn(func() { s.frontier, serving = s.Replica.Frontier() })
		if serving {
			s.seenAt = s.seenAt.Add(-s.frontier.Age)
			return s.tail.Refresh()
		}
		if time.Now().After(deadline) || !pace.Sleep(s.call.r.Context(), streamPoll) {
			return refuse(http.StatusServiceUnavailable, "this server is not in a quorum")
		}
	}
}

// open checks that the history continues from the request's zxid. It returns that txn if it is logged.
func (s *stream) open() (anchor []byte, err error) {
	if err := s.look(); err != nil {
		return nil, err
	}
	s.last = s.frontier.Applied
	given := s.call.r.URL.Query().Has("from")
	if given {
		from, err := control.ParseID(s.call.r.URL.Query().Get("from"))
		if s.last = txn.Zxid(from); err != nil || from < 0 {
			return nil, refuse(http.StatusBadRequest, "from must be a zxid in hexadecimal, with 0x")
		}
	}
	if err := s.awaitStart(); err != nil || !given {
		return nil, err
	}
	if s.last.Counter() != 0 {
		if anchor, err = s.tail.Read(s.last); err != nil && !errors.Is(err, store.ErrNotLogged) {
			return nil, httpError{http.StatusServiceUnavailable, err}
		}
		anchor = bytes.Clone(anchor)
	}
	if next, more := s.frontier.Lineage.Next(s.last); more {
		if err := s.tail.Peek(next); errors.Is(err, store.ErrNotLogged) {
			return nil, refuse(http.StatusGone, "the txns after %v have been purged, or cannot be read", s.last)
		} else if err != nil {
			return nil, httpError{http.StatusServiceUnavailable, err}
		}
	}
	return anchor, nil
}

// awaitStart waits until the logs have reached the zxid s.last.
func (s *stream) awaitStart() error {
	for f := &s.frontier; ; {
		arrived := s.last <= f.Logged || f.Logged == f.Applied && s.last <= f.Reached
		late := time.Since(s.began) > arrivalLimit
		switch {
		case arrived && f.Lineage.Has(s.last):
			return nil
		case arrived && s.last < f.Lineage.Base:
			return refuse(http.StatusGone, "this server's history begins at %v, after %v: it was purged, restored, or taken over from a snapshot", f.Lineage.Base, s.last)
		case arrived, s.last > f.Reached && (f.Confirmed && s.seenAt.After(s.began) || !f.Confirmed && late):
			return refuse(http.StatusGone, "%v is not in this ensemble's history, which has reached %v", s.last, f.Reached)
		case late || !pace.Sleep(s.call.r.Context(), streamPoll):
			return refuse(http.StatusServiceUnavailable, "this server has not reached %v yet", s.last)
		}
		if err := s.look(); err != nil {
			return err
		}
	}
}

// run passes on txns until it fails.
func (s *stream) run(format streamFormat) error {
	// The next mark is for the time markAt, and is due once the txn markAfter has been passed on.
	markAfter, markAt := s.frontier.Applied, s.seenAt
	for authorized, marked := s.began, s.began; ; {
		if err := s.passOn(format); err != nil {
			// Send the good txns, so that the reader's next request is for the one that has failed.
			return errors.Join(err, s.flush())
		}
		if s.last >= markAfter && !markAt.IsZero() {
			format.mark(s, markAt)
			markAfter, markAt = 0, time.Time{}
		}
		if err := s.flush(); err != nil {
			return err
		}
		if !pace.Sleep(s.call.r.Context(), streamPoll) {
			return s.call.r.Context().Err()
		}
		if err := s.look(); err != nil {
			return err
		}
		if markAt.IsZero() && time.Since(marked) >= markEvery {
			markAfter, markAt, marked = s.frontier.Applied, s.seenAt, time.Now()
		}
		if time.Since(authorized) > reauthorizeEvery {
			if err := s.authorize(s.call, s.inLoop); err != nil {
				return err
			}
			authorized = time.Now()
		}
	}
}

// flush sends what has been written. It fails if the reader accepts nothing for stallLimit.
func (s *stream) flush() error {
	s.call.setDeadline(time.Now().Add(stallLimit))
	return errors.Join(s.out.Flush(), http.NewResponseController(s.call.w).Flush())
}

// passOn passes on the txns up to the frontier.
func (s *stream) passOn(format streamFormat) error {
	lineage := &s.frontier.Lineage
	if !lineage.Has(s.last) {
		return errors.New("the history has been replaced")
	}
	// Reading a long backlog at full speed would take a core from the clients.
	yield := pace.Bulk(func() bool { return true })
	renewed := time.Now()
	for next, more := lineage.Next(s.last); more; next, more = lineage.Next(s.last) {
		payload, err := s.tail.Read(next)
		if err == nil {
			err = format.txn(s, payload)
		}
		if err != nil {
			return err
		}
		s.last = next
		yield()
		// A format that filters may have nothing to write for long, and its reader must see signs of life.
		if time.Since(renewed) > markEvery {
			renewed = time.Now()
			format.alive(s)
			if err := s.flush(); err != nil {
				return err
			}
		}
	}
	// The tree's zxid may name the start of an epoch, which is no txn.
	s.last = max(s.last, s.frontier.Logged)
	return nil
}

// frames is the streamFormat of the route "txns". Package control describes it.
type frames struct{}

func (m *Monitor) serveTxns(c *call) (any, error) { return m.serveStream(c, frames{}) }

func (frames) contentType() string { return "application/octet-stream" }

func (frames) write(s *stream, kind byte, body []byte) error {
	_, _ = s.out.Write(binary.BigEndian.AppendUint32(append(s.out.AvailableBuffer(), kind), uint32(len(body))))
	_, err := s.out.Write(body)
	return err
}

func (f frames) begin(s *stream, anchor []byte) { _ = f.write(s, control.FrameAnchor, anchor) }

func (f frames) txn(s *stream, payload []byte) error { return f.write(s, control.FrameTxn, payload) }

func (frames) alive(*stream) {}

func (f frames) mark(s *stream, at time.Time) {
	since := binary.BigEndian.AppendUint64(nil, uint64(at.Sub(s.began)))
	_ = f.write(s, control.FrameMark, binary.BigEndian.AppendUint64(since, uint64(at.UnixMilli())))
}
