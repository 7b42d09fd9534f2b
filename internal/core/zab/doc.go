// Package zab is ZooKeeper's atomic broadcast protocol, in Apache's wire format. It decides
// who leads and which txns are committed. It knows nothing of znodes.
//
// For a reader who knows Raft: an epoch is a term, and a zxid is an epoch and an index in
// one number. A learner is a follower or a non-voting observer. Zab has four phases:
//
//   - Election (election.go, candidate.go) picks a server that is likely to have the newest
//     history. It runs on a port of its own. Under a zooid leader, safety does not depend on it.
//   - Discovery (leader.go, follower.go): a quorum promises to follow that server in a new
//     epoch, and the server checks that no member of that quorum has a newer history.
//   - Synchronization (catchup.go, sync.go): each learner takes over the leader's history,
//     by the missing txns (DIFF), by a truncation (TRUNC) or by a snapshot (SNAP).
//   - Broadcast (broadcast.go): the leader proposes txns, and commits each one when it is
//     durable on a quorum.
//
// A txn that has committed is never lost or reordered, as long as a quorum keeps its data.
// admission.go and conflict.go extend that promise to servers that have lost theirs.
//
// The package has no goroutine, socket, file or clock of its own. The replica's event loop
// gives a Node its input, ticks and disk completions, and calls Flush after each. All else
// that it needs is behind the interfaces in storage.go, service.go and link.go.
//
// The scripts in testdata show each rule of the protocol, message by message.
package zab
