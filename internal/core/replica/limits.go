package replica

import (
	"bytes"
	"fmt"

	"github.com/zooid/zooid/internal/core/limit"
	"github.com/zooid/zooid/internal/core/prepare"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/core/zab"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// loadLimits reads the operator's limits from the tree, and applies them to the clients.
func (r *Replica) loadLimits(t *tree.Tree) {
	r.limits, r.badLimits = nil, nil
	if n := t.Lookup([]byte(limit.Path)); n != 0 && bytes.Equal(t.ACL(n), limit.ACL()) {
		if r.limits, r.badLimits = limit.Decode(t.Data(n)); r.badLimits != nil {
			r.env.Log.Error("no limits are in force; set them again with zooid limit", "because", r.badLimits)
		}
	}
	r.hub.SetLimits(r.limits)
}

// Limits returns the operator's limits that are in force here. The error says why the stored ones
// could not be read.
func (r *Replica) Limits() ([]limit.Rule, error) { return r.limits, r.badLimits }

// ChangeLimits replaces the operator's limits by what `change` makes of them, which only a leader can
// do. Unless it returns an error, it calls `done` when the change has committed. If this server stops
// leading first, done is never called.
func (r *Replica) ChangeLimits(change func([]limit.Rule) ([]limit.Rule, error), done func()) error {
	if !r.canPropose() {
		return zab.ErrNotLeader
	}
	l := r.leadership
	rules, err := change(l.proposedLimits)
	if err != nil {
		return err
	}
	var code wire.Code
	l.propose(func(at prepare.Stamp) (payload []byte) {
		payload, code = l.preparer.SetLimits(at, rules)
		return payload
	})
	if code != wire.OK {
		return fmt.Errorf("cannot write %s (code %d); if a client has made children there, delete them", limit.Path, code)
	}
	l.proposedLimits = rules
	r.node.Sync(nil, done)
	return nil
}

func (r *Replica) canPropose() bool {
	_, ok := r.node.NextZxid()
	return ok && r.Leads()
}
