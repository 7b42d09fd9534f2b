package prepare

import (
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// SequencePath is the path by which a client raises a sequence counter. In a multi, a check of
// this path with version N makes the next create leave its parent's counter at N or more.
//
// A create txn already holds its parent's new counter. So any follower can forward the request,
// and Apache can apply the txn.
const SequencePath = "/zookeeper/zooid-sequence"

func (p *Preparer) askForSequence(w *wire.Write) txn.Change {
	if w.Version < 1 {
		return refusal(wire.BadArguments)
	}
	p.sequence = w.Version
	return txn.Change{Type: wire.OpCheck, Path: w.Path, Version: w.Version}
}

// nextCversion returns the counter that a create leaves in its parent. Raising it further needs
// the admin permission, because a counter that is used up can never be lowered again.
func (p *Preparer) nextCversion(parent node, ids []wire.Identity) (int32, wire.Code) {
	asked := p.sequence
	p.sequence = 0
	switch {
	case asked == 0:
	case !p.opts.Policy.Allows(parent.acl, wire.PermAdmin, ids):
		return 0, wire.NoAuth
	case asked > parent.Cversion:
		return asked, wire.OK
	}
	return parent.Cversion + 1, wire.OK
}
