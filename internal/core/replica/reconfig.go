package replica

import (
	"github.com/zooid/zooid/internal/config"
	"github.com/zooid/zooid/internal/core/prepare"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// reconfig returns the txn that answers a request to change the membership.
func (o *office) reconfig(at prepare.Stamp, req *wire.Request, code wire.Code) []byte {
	var text string
	if code == wire.OK {
		text, code = o.nextMembership(int64(at.Zxid), req.Body)
	}
	return o.preparer.Reconfig(at, req, text, code)
}

// nextMembership makes its checks in Apache's order.
func (o *office) nextMembership(version int64, body []byte) (string, wire.Code) {
	// maxChange bounds the work, and keeps the text within an election's messages.
	const maxChange = 32 << 10
	r := wire.NewReader(body)
	change := config.Change{Joining: string(r.Buf()), Leaving: string(r.Buf()), Whole: r.Buf()}
	members, changing := o.node.Membership()
	switch from := r.Long(); {
	case len(o.cfg.Members) == 0:
		return "", wire.Unimplemented
	case changing:
		return "", wire.ReconfigInProgress
	case from != -1 && from != members.Version:
		return "", wire.BadVersion
	case len(body)+len(members.Text()) > maxChange:
		return "", wire.BadArguments
	}
	next, err := change.Apply(members, version, o.cfg)
	if err != nil {
		o.warn("refused a reconfig", "because", err.Error())
		return "", wire.BadArguments
	}
	if !o.node.CanActivate(next) {
		return "", wire.NewConfigNoQuorum
	}
	return next.Text(), wire.OK
}
