package client

import "context"

// A Session is a Client that is tied to one session. Its calls never run in a later session.
// Once the session has expired, they fail with an error that matches both ErrSessionExpired
// and ErrClosed, and its watchers end with that error. A write that had been sent by then may
// still fail with ErrOutcomeUnknown.
//
// A Session shares the connection, the identities and the order of calls with the Client that
// it came from, and need not be closed. Its method Close is refused, because the session is
// also that of the Client's other users.
type Session struct {
	// Client is the Session in the form that package recipes takes. It is tied to the session too.
	*Client
}

// Session returns the current session. Between an expiry and the next session, it waits.
func (c *Client) Session(ctx context.Context) (*Session, error) {
	statuses := c.WatchStatus()
	defer statuses.Close()
	for {
		if _, err := statuses.Next(ctx); err != nil {
			return nil, err
		}
		c.mu.Lock()
		id, closing, over := c.session.Session, c.closing, c.outlived()
		c.mu.Unlock()
		switch {
		case over:
			return nil, errSessionOver
		case closing:
			return nil, ErrClosed
		case id != 0:
			return &Session{&Client{c.engine, id}}, nil
		}
	}
}

// ID returns the session's id, which is the EphemeralOwner of its ephemeral nodes.
func (s *Session) ID() int64 { return s.only }

// outlived reports whether c belongs to a Session that has expired. The caller must hold c.mu.
func (c *Client) outlived() bool { return c.only != 0 && c.only != c.session.Session }

// errSessionOver is the error of a Session that has expired. It matches ErrClosed too, so that
// code that retries until its client is closed comes to an end.
var errSessionOver error = sessionOver{}

type sessionOver struct{}

func (sessionOver) Error() string   { return ErrSessionExpired.Error() }
func (sessionOver) Unwrap() []error { return []error{ErrSessionExpired, ErrClosed} }
