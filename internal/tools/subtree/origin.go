package subtree

import (
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/zooid/zooid/client"
)

// ErrForeign means that a tree cannot be a past state of the live ensemble.
var ErrForeign = errors.New("the source is not from this ensemble's history")

// CheckOrigin looks for evidence of whether a tree as of the given zxid is a past state of the live
// ensemble. The callback `created` tells when that tree's node at a full path was created, or zeros.
//
// Every live node that is as old as the tree must be in it, with the same zxid and time of creation.
// CheckOrigin asks that of the nodes that the plan has read, of the root's ancestors, and of up to
// 1,024 nodes at the top. It reports whether any of them confirmed the origin.
func (p *Plan) CheckOrigin(ctx context.Context, zxid int64, created func(path string) (czxid, ctime int64)) (confirmed bool, err error) {
	// Only the reply to a write tells how far the ensemble has got. This one changes nothing.
	results, err := p.c.Multi(ctx, client.CheckOp("/", client.AnyVersion))
	if err == nil && results[0].Zxid <= zxid {
		return false, fmt.Errorf("%w: it is at zxid %#x, and the ensemble has only reached %#x", ErrForeign, zxid, results[0].Zxid-1)
	} else if err != nil && !errors.Is(err, client.ErrNoAuth) && !errors.Is(err, client.ErrReadOnly) {
		return false, err
	}
	check := func(node string, live client.Stat) error {
		if live.Czxid == 0 || live.Czxid > zxid || live.EphemeralOwner != 0 {
			return nil
		}
		if czxid, ctime := created(node); czxid != live.Czxid || ctime != live.Ctime {
			return fmt.Errorf("%w: it lacks the node %q that txn %#x created here", ErrForeign, node, live.Czxid)
		}
		confirmed = true
		return nil
	}
	for at, e := range p.live.nodes {
		if err := check(Join(p.root, at), e.stat); err != nil {
			return false, err
		}
	}
	names, _, err := p.c.Children(ctx, "/")
	if err != nil && !errors.Is(err, client.ErrNoAuth) {
		return false, err
	}
	witnesses := names[:min(len(names), window)]
	for node := path.Dir(p.root); node != "/"; node = path.Dir(node) {
		witnesses = append(witnesses, node)
	}
	for _, name := range witnesses {
		_, stat, err := p.c.Exists(ctx, Join("/", name))
		if err == nil {
			err = check(Join("/", name), stat)
		}
		if err != nil && !errors.Is(err, client.ErrNoAuth) {
			return false, err
		}
	}
	return confirmed, nil
}
