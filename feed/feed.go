// Package feed follows every change at or below a path, in order. Unlike a watch, a Feed misses
// nothing, carries the values, and can resume where an earlier one stopped.
//
// It reads from the admin ports of zooid servers, and does not work with Apache ZooKeeper. It ignores
// the nodes' ACLs, so it needs the permission to take a snapshot. docs/changes.md says how to begin
// from a copy of the subtree.
package feed

import (
	"context"
	"crypto/tls"
	"fmt"
	"strings"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/protocol/control"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/tools/remote"
)

// Now, in place of a zxid, makes Open begin at the present.
const Now int64 = -1

// ErrGone means that the servers cannot continue from that zxid: they have purged what follows it, or
// have been restored since. If the error also matches client.ErrConnectionLost, a member that did not
// answer may still have that history.
var ErrGone = remote.ErrGone

// Options say how to authenticate to the admin ports. With neither a Digest nor a client certificate,
// the servers go by the caller's IP address.
type Options struct {
	// Digest, unless nil, is the user to authenticate as.
	Digest *client.Credentials
	// TLS, unless nil, encrypts the connections.
	TLS *tls.Config
}

// A Feed is a series of transactions. It moves to another member when one fails, with no gap and no
// repeat. It reads one transaction ahead, so a slow reader costs no memory. It is safe for concurrent use.
type Feed struct {
	txns  chan Txn
	stop  context.CancelCauseFunc
	life  context.Context // its cause is why the Feed has ended
	ended chan struct{}   // closed when the goroutine has returned
}

// Open returns a Feed of the changes at or below path, from the transaction that follows the zxid
// `after`, or from Now. ctx limits only this call. The Feed must be closed.
//
// admins is a comma-separated list of admin ports of one ensemble, each as host:port or a URL. Open
// finds the other members through them. The path is a full one, without regard to any chroot.
func Open(ctx context.Context, admins, path string, after int64, opts Options) (*Feed, error) {
	var from *txn.Zxid
	if after >= 0 {
		from = new(txn.Zxid(after))
	} else if after != Now {
		return nil, fmt.Errorf("%w: %d is no zxid", client.ErrBadArguments, after)
	}
	var given []remote.Admin
	for address := range strings.SplitSeq(admins, ",") {
		admin, err := remote.At(address, opts.TLS)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", client.ErrBadArguments, err)
		}
		admin.Digest, admin.NoFlags = opts.Digest, true
		given = append(given, admin)
	}
	ensemble, err := remote.Discover(ctx, given)
	if err != nil {
		return nil, err
	}
	f := &Feed{txns: make(chan Txn), ended: make(chan struct{})}
	f.life, f.stop = context.WithCancelCause(context.Background())
	began := make(chan struct{})
	go func() {
		defer close(f.ended)
		f.stop(f.follow(ensemble, path, from, began))
	}()
	select {
	case <-began:
		return f, nil
	case <-f.ended:
		return nil, context.Cause(f.life)
	case <-ctx.Done():
		f.Close()
		return nil, ctx.Err()
	}
}

// follow passes transactions to Next until it fails. It closes `began` once the start is fixed.
func (f *Feed) follow(e *remote.Ensemble, path string, from *txn.Zxid, began chan<- struct{}) error {
	reached := Now
	return e.Changes(f.life, path, from, func(lines []control.Change) error {
		t, err := txnOf(lines)
		if err != nil || len(t.Changes) == 0 && t.Zxid <= reached {
			return err
		}
		if reached == Now {
			close(began)
		}
		reached = t.Zxid
		select {
		case f.txns <- t:
			return nil
		case <-f.life.Done():
			return f.life.Err()
		}
	})
}

// Next waits for the next transaction. The first one has no changes, and says where the Feed begins.
//
// ctx limits only this wait: if it ends, Next returns its error and the Feed goes on. Any other error
// is final. It matches ErrGone, client.ErrNoAuth, client.ErrWatchEnded after Close, or
// client.ErrConnectionLost if no member has answered for 10 s. To go on after that, call Open with
// the last Zxid.
func (f *Feed) Next(ctx context.Context) (Txn, error) {
	if err := ctx.Err(); err != nil {
		return Txn{}, err
	}
	select {
	case t := <-f.txns:
		return t, nil
	case <-f.ended:
		return Txn{}, context.Cause(f.life)
	case <-ctx.Done():
		return Txn{}, ctx.Err()
	}
}

// Close ends the Feed, and any call of Next. It may be called more than once.
func (f *Feed) Close() {
	f.stop(client.ErrWatchEnded)
	<-f.ended
}
