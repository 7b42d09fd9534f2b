package recipes

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/zooid/zooid/client"
)

// A Member stays in its Group until it leaves or its client is closed. It rejoins by itself
// if the session expires or someone deletes its node.
type Member struct {
	c       *client.Client
	path    string
	acl     nodeACL
	life    context.Context // ends at Leave
	stop    context.CancelFunc
	removal backgroundResult

	// writing guards data. It is held across each write of the node, so that a node that is
	// created again cannot get an older value than the last that SetData stored.
	writing mutex
	data    []byte

	// czxid is the Czxid of the node that this member last created. It is 0 until the member
	// has created a node.
	czxid int64
	// unresolved means that a create may have made a new node, whose Czxid is not yet
	// recorded in the field czxid.
	unresolved bool

	mu  sync.Mutex
	err error
}

// Join adds a member to the group. id becomes the name of its node. If that id is taken, for
// example by this process's session from before a restart, Join waits until it is free.
func (g *Group) Join(ctx context.Context, id string, data []byte) (*Member, error) {
	if err := checkName("the id", id); err != nil {
		return nil, err
	}
	m := &Member{
		c: g.c, path: child(g.path, id), acl: g.acl, writing: make(mutex, 1), data: bytes.Clone(data),
		removal: backgroundResult{done: make(chan struct{})},
	}
	for m.czxid == 0 {
		if err := retry(ctx, func() error { return m.step(ctx) }); err != nil {
			cleanUp(g.c, m.discard)
			return nil, err
		}
	}
	m.life, m.stop = context.WithCancel(context.Background())
	go m.maintain(m.life)
	return m, nil
}

// SetData replaces the member's data, also for each time that it rejoins. If the member is
// rejoining, SetData waits for that. After Leave, it fails with client.ErrClosed.
//
// If the error matches client.ErrOutcomeUnknown, others may see the new data until the member
// next rejoins with the old. SetData is safe to repeat.
func (m *Member) SetData(ctx context.Context, data []byte) error {
	ctx, cancel := joined(ctx, m.life)
	defer cancel()
	var err error
	stored, unknown := false, false
	for !stored && err == nil && m.life.Err() == nil {
		err = retry(ctx, func() error {
			// In a later session, the node at this path could be a successor's.
			session, err := m.c.Session(ctx)
			if err != nil {
				return err
			}
			stored, err = m.store(ctx, session, data)
			unknown = unknown || errors.Is(err, client.ErrOutcomeUnknown)
			if errors.Is(err, client.ErrSessionExpired) {
				// Without the match of ErrClosed, retry goes on to the next session.
				return client.ErrSessionExpired
			}
			return err
		})
	}
	if stored {
		return nil
	}
	if m.life.Err() != nil {
		err = client.ErrClosed
	}
	if unknown && !errors.Is(err, client.ErrOutcomeUnknown) {
		err = fmt.Errorf("%w: %w", client.ErrOutcomeUnknown, err)
	}
	return fmt.Errorf("member %q: %w", m.path, err)
}

// store writes data to the member's node, if the session owns it. Otherwise it waits for the
// node to change, and reports false.
func (m *Member) store(ctx context.Context, session *client.Session, data []byte) (bool, error) {
	_, stat, events, err := session.ExistsAndWatch(ctx, m.path)
	if err != nil {
		return false, err
	}
	defer events.Close()
	if stat.EphemeralOwner != session.ID() {
		return false, await(ctx, events)
	}
	if err := m.writing.lock(ctx); err != nil {
		return false, err
	}
	defer m.writing.unlock()
	if _, err := session.Set(ctx, m.path, data, stat.Version); err != nil {
		return false, ignore(err, client.ErrNoNode, client.ErrBadVersion)
	}
	m.data = bytes.Clone(data)
	return true, nil
}

// Leave removes the member, and waits until its node is deleted. If ctx ends first, the
// deletion continues in the background. Leave may be called more than once.
func (m *Member) Leave(ctx context.Context) error {
	m.stop()
	return m.removal.wait(ctx)
}

// Err returns the reason why the servers refuse to let the member rejoin, or nil. The member
// retries every second. Once it has left or its client is closed, Err always returns
// client.ErrClosed.
func (m *Member) Err() error {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.err
}

func (m *Member) setErr(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.err = err
}

// maintain recreates the member's node whenever it disappears. When the context `life` ends,
// maintain deletes the node.
func (m *Member) maintain(life context.Context) {
	defer close(m.removal.done)
	defer m.setErr(client.ErrClosed)
	for life.Err() == nil {
		err := retry(life, func() error { return m.step(life) })
		if errors.Is(err, client.ErrClosed) {
			return
		}
		if err != nil && life.Err() == nil {
			m.setErr(err)
			select {
			case <-time.After(time.Second):
			case <-life.Done():
			}
		}
	}
	ctx := context.Background()
	m.removal.err = ignore(retry(ctx, func() error { return m.discard(ctx) }), client.ErrClosed)
}

// step creates the member's node if it is missing, and otherwise waits for the node to
// change. After a create, the next call of step only finds out whether that create
// succeeded.
func (m *Member) step(ctx context.Context) error {
	if m.unresolved {
		return m.resolve(ctx)
	}
	exists, stat, events, err := m.c.ExistsAndWatch(ctx, m.path)
	if err != nil {
		return err
	}
	defer events.Close()
	if exists {
		if stat.Czxid == m.czxid {
			m.setErr(nil)
		}
		return await(ctx, events)
	}
	if err := m.writing.lock(ctx); err != nil {
		return err
	}
	defer m.writing.unlock()
	_, err = multiUnder(ctx, m.c, m.acl, parentOf(m.path), []client.Op{m.acl.createOp(m.path, m.data, client.Ephemeral())})
	m.unresolved = err == nil || errors.Is(err, client.ErrOutcomeUnknown)
	return ignore(err, client.ErrNodeExists)
}

// resolve finds out whether the last create made a node for this session, and records the
// node's Czxid if it did. It works whether or not the create got a reply.
func (m *Member) resolve(ctx context.Context) error {
	if err := m.c.Settle(ctx); err != nil {
		return err
	}
	exists, stat, err := m.c.Exists(ctx, m.path)
	m.unresolved = err != nil
	if exists && stat.EphemeralOwner == m.c.Status().Session {
		m.czxid = stat.Czxid
	}
	return err
}

// discard deletes the member's node, unless the node at that path belongs to someone else.
// It is safe to repeat.
func (m *Member) discard(ctx context.Context) error {
	if m.unresolved {
		if err := m.resolve(ctx); err != nil {
			return err
		}
	}
	// An earlier delete whose reply was lost may have taken effect, and someone else may
	// have joined with this id since. Wait for the server to catch up before comparing
	// Czxids.
	if err := m.c.Settle(ctx); err != nil {
		return err
	}
	exists, stat, err := m.c.Exists(ctx, m.path)
	switch {
	case err != nil:
		return err
	case exists && stat.Czxid == m.czxid:
		return remove(ctx, m.c, m.path)
	}
	return prune(ctx, m.c, parentOf(m.path))
}
