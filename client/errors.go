package client

import (
	"errors"
	"fmt"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// These errors report that a server refused a call. Test for them with errors.Is.
var (
	ErrNoNode                  = errors.New("no such node")
	ErrNodeExists              = errors.New("the node exists")
	ErrNotEmpty                = errors.New("the node has children")
	ErrBadVersion              = errors.New("the version does not match")
	ErrNoChildrenForEphemerals = errors.New("an ephemeral node cannot have children")
	ErrNoAuth                  = errors.New("permission denied")
	ErrInvalidACL              = errors.New("invalid ACL")
	ErrAuthFailed              = errors.New("authentication failed")
	ErrAuthRequired            = errors.New("the server requires authentication")
	ErrBadArguments            = errors.New("bad arguments")
	ErrUnsupported             = errors.New("the server does not support that, or has it switched off")
	ErrQuotaExceeded           = errors.New("quota exceeded")
	ErrReadOnly                = errors.New("the server is read-only")
	ErrLocalSession            = errors.New("a local session cannot have ephemeral nodes")
	ErrSessionExpired          = errors.New("the session has expired")
	ErrReconfigDisabled        = errors.New("reconfig is disabled")
	ErrReconfigInProgress      = errors.New("another reconfig is in progress")
	ErrNewConfigNoQuorum       = errors.New("no quorum of the new members is following the leader")
	ErrOverloaded              = errors.New("overloaded")
)

// These errors come from the Client itself, and not from a server's reply.
var (
	// ErrOutcomeUnknown means that a write was sent and no reply came. The error also
	// matches its cause, which is ErrConnectionLost or the context's error.
	ErrOutcomeUnknown = errors.New("the outcome is unknown")
	// ErrConnectionLost means that the connection ended before the reply came, or that the
	// Client was disconnected when the call's context ended.
	ErrConnectionLost = errors.New("no connection to a server")
	// ErrTooLarge means that a request exceeds Options.MaxRequest.
	ErrTooLarge = errors.New("the request is too large")
	// ErrClosed means that Close has been called, or that the call was made through a Session
	// that has expired.
	ErrClosed = errors.New("the client is closed")
	// ErrWatchEnded means that a watcher was closed, or has delivered its only event.
	ErrWatchEnded = errors.New("the watch has ended")
)

// A MultiError says which operation made a Multi fail.
type MultiError struct {
	Index int
	Err   error
}

func (e *MultiError) Error() string { return fmt.Sprintf("operation %d: %v", e.Index, e.Err) }
func (e *MultiError) Unwrap() error { return e.Err }

const throttled wire.Code = -127

func codeError(code wire.Code) error {
	if code == wire.OK {
		return nil
	}
	if err, known := map[wire.Code]error{
		wire.NoNode: ErrNoNode, wire.NodeExists: ErrNodeExists, wire.NotEmpty: ErrNotEmpty, wire.BadVersion: ErrBadVersion,
		wire.NoChildrenForEphemerals: ErrNoChildrenForEphemerals, wire.NoAuth: ErrNoAuth, wire.InvalidACL: ErrInvalidACL,
		wire.AuthFailed: ErrAuthFailed, wire.AuthRequired: ErrAuthRequired,
		wire.BadArguments: ErrBadArguments, wire.MarshallingError: ErrBadArguments, wire.Unimplemented: ErrUnsupported,
		wire.QuotaExceeded: ErrQuotaExceeded, wire.NotReadOnly: ErrReadOnly, wire.EphemeralOnLocalSession: ErrLocalSession,
		wire.SessionExpired: ErrSessionExpired, wire.SessionMoved: ErrConnectionLost, throttled: ErrOverloaded,
		wire.ReconfigDisabled: ErrReconfigDisabled, wire.ReconfigInProgress: ErrReconfigInProgress, wire.NewConfigNoQuorum: ErrNewConfigNoQuorum,
	}[code]; known {
		return err
	}
	return fmt.Errorf("the server answered with error %d", code)
}

// A callError adds the operation and the path of a failed call to its error.
type callError struct {
	op   wire.Op
	path string
	err  error
}

func (e *callError) Unwrap() error { return e.err }

func (e *callError) Error() string {
	name := map[wire.Op]string{
		wire.OpCreate2: "create", wire.OpCreateContainer: "create", wire.OpCreateTTL: "create", wire.OpDelete: "delete",
		wire.OpExists: "stat", wire.OpGetData: "get", wire.OpSetData: "set", wire.OpGetChildren2: "list",
		wire.OpGetACL: "get ACL", wire.OpSetACL: "set ACL", wire.OpSync: "sync", wire.OpMulti: "multi", wire.OpMultiRead: "multi-read",
		wire.OpReconfig: "reconfig", wire.OpAuth: "add auth", wire.OpGetEphemerals: "list ephemerals", wire.OpWhoAmI: "who am I",
		wire.OpGetAllChildrenNumber: "count", wire.OpAddWatch: "watch", wire.OpCloseSession: "close", wire.OpListWithData: "list",
	}[e.op]
	if e.path == "" {
		return fmt.Sprintf("%s: %v", name, e.err)
	}
	return fmt.Sprintf("%s %q: %v", name, e.path, e.err)
}
