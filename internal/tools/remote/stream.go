package remote

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/pace"
	"github.com/zooid/zooid/internal/protocol/control"
	"github.com/zooid/zooid/internal/protocol/txn"
)

const (
	// openLimit is how long a server may take to find the start of a stream in its logs.
	openLimit = 10 * time.Second
	// silenceLimit is how long a stream may be silent. A working one sends something several times a second.
	silenceLimit = 1500 * time.Millisecond
	// patience is how long Follow goes on trying while no member gives a stream.
	patience = 10 * time.Second
	maxFrame = 1 << 30
)

// ErrGone means that a server cannot continue a stream from the zxid that was asked for.
var ErrGone = errors.New("that history is gone")

// Gone returns an error that matches ErrGone.
func Gone(format string, args ...any) error { return failure{ErrGone, fmt.Errorf(format, args...)} }

// Follow calls `read` with one member after another, for as long as they give streams. The callback
// returns whether its stream began, and why it ended. Follow returns an error that is no member's fault
// at once, and the members' errors when trying again seems hopeless.
func (e *Ensemble) Follow(ctx context.Context, read func(*Member) (began bool, err error)) error {
	is := func(err error, kinds ...error) bool {
		return slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) })
	}
	next := slices.IndexFunc(e.Members, func(m Member) bool { return m.ID == e.First })
	var problems []error
	for lastStream := time.Now(); ; next++ {
		m := &e.Members[next%len(e.Members)]
		began, err := false, m.Err
		if err == nil {
			began, err = read(m)
		}
		if ctx.Err() != nil || m.Err == nil && !is(err, client.ErrConnectionLost, client.ErrNoAuth, ErrGone, ErrUnsupported) {
			return errors.Join(ctx.Err(), err)
		}
		if began {
			lastStream, problems = time.Now(), nil
			pace.Sleep(ctx, pollEvery/5)
			continue
		}
		if problems = append(problems, fmt.Errorf("server %d: %w", m.ID, err)); len(problems) < len(e.Members) {
			continue
		}
		// A member that is away for a moment may still have what the others have purged.
		if !is(errors.Join(problems...), client.ErrConnectionLost) || time.Since(lastStream) > patience {
			return errors.Join(problems...)
		}
		problems = nil
		e.refresh(ctx)
	}
}

// A body is the body of a stream. Its errors match client.ErrConnectionLost.
type body struct {
	from   *url.URL
	source io.ReadCloser
	// silence ends the request. It runs only during a read, because the reader may be slow itself.
	silence *time.Timer
	end     context.CancelCauseFunc
}

func (m *Member) openStream(ctx context.Context, r route) (b *body, instance string, err error) {
	ctx, end := context.WithCancelCause(ctx)
	b = &body{from: m.Admin.URL, end: end, silence: time.AfterFunc(openLimit, func() { end(errors.New("it has fallen silent")) })}
	defer b.silence.Stop()
	resp, err := m.Admin.open(ctx, r)
	if err != nil {
		if ctx.Err() != nil {
			err = b.lost(err)
		}
		end(nil)
		return nil, "", err
	}
	b.source = resp.Body
	return b, resp.Header.Get(control.InstanceHeader), nil
}

func (b *body) lost(err error) error {
	// Do not wrap err. It may be io.EOF, or the cancellation of this request alone.
	return failure{client.ErrConnectionLost, fmt.Errorf("the stream from %s has ended: %s", b.from, err.Error())}
}

func (b *body) Read(p []byte) (int, error) {
	b.silence.Reset(silenceLimit)
	defer b.silence.Stop()
	n, err := b.source.Read(p)
	if err != nil {
		err = b.lost(err)
	}
	return n, err
}

func (b *body) close() {
	b.end(nil)
	b.source.Close()
}

// Txns is a stream of committed txns from one member.
type Txns struct {
	// Instance is the control.Server.Instance of that member.
	Instance string
	// Anchor is the txn after which the stream begins, or is empty if the member does not have it.
	Anchor []byte

	body   *body
	in     *bufio.Reader
	began  time.Time
	buffer []byte
}

// A Mark says that a stream has passed on every txn that had committed at some moment.
type Mark struct {
	// Local is no later than that moment, by this machine's clock. Wall is it by the server's clock.
	Local, Wall time.Time
}

// Txns opens a stream of the txns after the given one. It must be closed.
func (m *Member) Txns(ctx context.Context, from txn.Zxid) (s *Txns, err error) {
	s = &Txns{began: time.Now()}
	if s.body, s.Instance, err = m.openStream(ctx, route{name: "txns", query: url.Values{"from": {from.String()}}}); err != nil {
		return nil, err
	}
	s.in = bufio.NewReaderSize(s.body, 256<<10)
	kind, anchor, err := s.frame()
	if err == nil && (kind != control.FrameAnchor || len(anchor) > 0 && len(anchor) < txn.HeaderSize) {
		err = s.body.lost(errors.New("it is malformed"))
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	s.Anchor = slices.Clone(anchor)
	return s, nil
}

func (s *Txns) frame() (kind byte, body []byte, err error) {
	var head [5]byte
	if _, err := io.ReadFull(s.in, head[:]); err != nil {
		return 0, nil, err
	}
	size := int(binary.BigEndian.Uint32(head[1:]))
	if size > maxFrame {
		return 0, nil, s.body.lost(errors.New("it is malformed"))
	}
	s.buffer = slices.Grow(s.buffer[:0], size)[:size]
	_, err = io.ReadFull(s.in, s.buffer)
	return head[0], s.buffer, err
}

// Next returns either an encoded txn, which is valid until the next call, or nil and a Mark.
func (s *Txns) Next() (payload []byte, mark Mark, err error) {
	for {
		switch kind, body, err := s.frame(); {
		case err != nil:
			return nil, mark, err
		case kind == control.FrameTxn && len(body) >= txn.HeaderSize:
			return body, mark, nil
		case kind == control.FrameMark && len(body) >= 16:
			since, wall := time.Duration(binary.BigEndian.Uint64(body)), int64(binary.BigEndian.Uint64(body[8:]))
			return nil, Mark{s.began.Add(since), time.UnixMilli(wall).UTC()}, nil
		}
	}
}

// Close ends the stream.
func (s *Txns) Close() { s.body.close() }

// Changes calls visit with the changes that each txn makes at or below a path, from the txn after `from`
// on, or from the present if that is nil. Between txns it also passes single changes whose Op is
// control.OpProgress, and it begins with one. It moves from member to member with no gap and no repeat,
// and returns only with an error.
func (e *Ensemble) Changes(ctx context.Context, path string, from *txn.Zxid, visit func([]control.Change) error) error {
	query := url.Values{"path": {path}}
	if from != nil {
		query.Set("from", from.String())
	}
	return e.Follow(ctx, func(m *Member) (began bool, err error) {
		b, _, err := m.openStream(ctx, route{name: "changes", query: query})
		if err != nil {
			return false, err
		}
		defer b.close()
		var changes []control.Change
		for lines := json.NewDecoder(b); ; began = true {
			var c control.Change
			if err := lines.Decode(&c); err != nil {
				return began, b.lost(err)
			}
			if changes = append(changes, c); c.More {
				continue
			}
			if err := visit(changes); err != nil {
				return true, err
			}
			changes = nil
			query.Set("from", c.Zxid)
		}
	})
}
