package zab

import (
	"time"

	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// A StateMachine is the state that Zab replicates. It reads the txns to apply from the Log.
type StateMachine interface {
	// Commit applies the txns up to z, which have committed.
	Commit(z txn.Zxid)
	// ApplyEarly is called while this server synchronizes with a leader, with txns that the
	// leader may yet fail to commit. The state machine may apply those up to z if they take too
	// much memory, but must not show them to clients.
	ApplyEarly(z txn.Zxid)
	// Applied returns the zxid of the last txn that has been applied.
	Applied() txn.Zxid

	// Digest returns a checksum of the state at Applied.
	Digest() uint64
	// DigestChecks returns how many applied txns carried the leader's digest, and whether
	// the latest of those differed from this state's.
	DigestChecks() (compared int64, differs bool)
	// DigestIsPortable reports whether Apache would compute the same digest for this state.
	DigestIsPortable() bool
}

// A Service is the part of a server that deals with clients and their sessions.
type Service interface {
	// Serve is called when the server may begin to serve clients. By then the state machine
	// has applied every committed txn of earlier epochs, and no uncommitted one.
	Serve(Term)
	// Halt is called when the server must stop serving clients under the leader that it had at
	// Serve.
	Halt()
	// Lease sets the serving lease: the server may answer clients until Clock.Now
	// reaches the given time.
	Lease(until time.Duration)
	// Touched visits the sessions whose clients have been heard from since the last call.
	Touched(visit func(session int64, timeoutMs int32))
	// Annotated passes on a note that the leader has given to Node.Annotate. It must not keep the slice.
	Annotated(z txn.Zxid, note []byte)

	// The methods below are only called on a leader. Their parameter `server` is the id
	// of the server that the client is connected to.

	// Prepare turns a write into one txn, and passes that to Node.Propose.
	Prepare(server int64, req *wire.Request)
	// Resume moves a session to the given server, and reports whether the session is still
	// alive.
	Resume(server, session int64, timeoutMs int32) bool
	// Touch extends a session, because the given server has heard from its client.
	Touch(server, session int64, timeoutMs int32)
	// Lost says that the leader has lost the given server, which will report no more
	// sessions. That server may still answer its clients until Clock.Awake reaches the
	// given time.
	Lost(server int64, until time.Duration)
}

// A Term is a period in which a server serves clients under one leader.
type Term struct {
	Epoch int64
	// Leading means that this server is the leader.
	Leading bool
	// Extended means that the leader runs zooid, so zooid's extensions of the protocol are in use.
	Extended bool
	// Annotated means that the leader sends notes about txns.
	Annotated bool
	// Keeper means that both this server and the leader serve ClickHouse Keeper's dialect.
	Keeper bool
	// ApacheVoters means that some other voter is not known to run zooid.
	ApacheVoters bool
	// ApacheMembers means that some other voter or observer is not known to run zooid.
	ApacheMembers bool
}
