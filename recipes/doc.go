// Package recipes coordinates processes through zooid or Apache ZooKeeper.
//
// Each recipe is made from a client and a path. Give every recipe a path of its own. Missing
// parent nodes are created, and are removed again when they are empty. All types are safe
// for concurrent use.
//
// A call keeps retrying through lost connections and expired sessions until its context ends
// or the client is closed. The context limits only the call: a [Hold], [Member], [Cache],
// [Config] or [Watcher] lasts until the caller releases, leaves or closes it. Nodes that
// a failed call created are removed, in the background if the client is disconnected.
//
// A recipe that is made from the Client of a [client.Session] works in that session alone. Once
// the session has expired, its calls fail with client.ErrSessionExpired.
//
// # Access
//
// Nodes are open to all by default, even under a parent that is not. Each recipe that creates
// nodes has a method WithACL, which returns a copy of the recipe that gives the ACL to every
// node that it creates, parents included. Nodes that exist keep their ACL. Every participant
// needs the permissions to read, write, create and delete. The servers refuse an empty ACL.
//
// # Errors
//
// Use errors.Is to compare errors with those of this package and of package client.
package recipes

import "errors"

var (
	// ErrHeld means that a TryAcquire would have had to wait.
	ErrHeld = errors.New("held by another")
	// ErrLost means that a Hold ended before it was released.
	ErrLost = errors.New("the hold was lost")
	// ErrNoLeader means that an Election has no candidate.
	ErrNoLeader = errors.New("there is no leader")
)
