//go:build interop

package differential

import (
	"bytes"
	"slices"
	"strings"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// This file lists every way in which zooid may differ from the newest Apache release.
// older_test.go adds the differences from earlier releases. Each entry names a test in
// the parent directory, which checks zooid's behaviour in the case that the comparison
// skips.
//
// The following differences need no code here, because no program contains the input:
//
//	TestWrongPasswordLeavesTheSessionAlone    a wrong password while the session is connected
//	TestHandshakeIsLimitedTo4KiB              a long first frame
//	TestSetWatchesMayExceedTheLimitOnAFrame   a long setWatches
//	TestClientsStayConnectedThroughAnElection the loss of a leader
//
// Both sides run without SASL, so the SASL opcode (102) needs no exemption.
// TestSASLIsAnsweredAsIfUnconfigured covers it all the same.

// crashesApache reports whether w is a createTTL with neither a TTL mode nor a TTL.
// Apache logs such a request, fails to apply it, and exits.
// TestCreateTTLWithoutATTLIsRefused checks zooid's behaviour.
func crashesApache(w wire.Write) bool {
	return w.Op == wire.OpCreateTTL && !w.Mode.IsTTL() && w.TTL < 0
}

// repeatsNullID reports whether e has a null id, and the same permissions and scheme as
// an earlier ACL entry. Apache fails on the null id while it looks for duplicates, and
// answers with code -5. TestRepeatedACLEntryWithANullIDIsDropped checks zooid's
// behaviour.
func repeatsNullID(earlier []wire.ACLEntry, e wire.ACLEntry) bool {
	return e.ID == nil && slices.ContainsFunc(earlier, func(o wire.ACLEntry) bool {
		return o.Perms == e.Perms && bytes.Equal(o.Scheme, e.Scheme)
	})
}

// ephemeralContainer reports whether w is a createContainer with an ephemeral mode.
// Apache treats the znode as ephemeral until the txn commits, and as a container
// afterwards. TestContainerWithEphemeralFlagsIsNeverEphemeral checks zooid's behaviour.
func ephemeralContainer(w wire.Write) bool {
	return w.Op == wire.OpCreateContainer && w.Mode.IsEphemeral()
}

// withoutEmoji removes the emoji from the path of a sync request. Apache echoes a character
// above U+FFFF as two surrogates, which is not valid UTF-8. TestSyncEchoesItsPathByteForByte
// checks zooid's behaviour.
func withoutEmoji(path string) string { return strings.ReplaceAll(path, "😀", "") }

// anyIdentityOrder sorts adjacent ACL entries that differ only in their id. Apache
// expands an "auth" entry in the order of a hash table, so that order cannot be
// compared. TestAuthEntryExpandsInTheOrderOfAuthentication checks zooid's order.
func anyIdentityOrder(acl wire.ACL) wire.ACL {
	if acl.Len() == 0 {
		return acl
	}
	entries := slices.Collect(acl.Entries())
	for rest := entries; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].Perms == rest[0].Perms && bytes.Equal(rest[n].Scheme, rest[0].Scheme) {
			n++
		}
		slices.SortFunc(rest[:n], func(a, b wire.ACLEntry) int { return bytes.Compare(a.ID, b.ID) })
		rest = rest[n:]
	}
	return wire.NewACL(entries...)
}

// endsBatch reports whether op must be the last request of a pipelined batch. Apache
// checks a write that follows a setACL against either the old or the new ACL, depending
// on timing. TestWriteBehindSetACLMeetsTheNewACL checks zooid's behaviour.
func endsBatch(op wire.Op) bool { return op == wire.OpSetACL }

// startsBatch reports whether op may only be the first request of a pipelined batch.
// Apache answers auth and SASL requests ahead of earlier requests.
// TestAuthRepliesComeInRequestOrder checks zooid's behaviour.
func startsBatch(op wire.Op) bool { return op == wire.OpAuth || op == wire.OpSASL }

// takesUncountedZxids reports whether Apache and zooid may use up different numbers of zxids in
// one step of a test. The comparison does not count the zxids of such a step.
//
// A zooid leader logs a txn when a session resumes, and an Apache leader does not (see
// TestResumeInAnEnsembleTakesAZxid). Apache may log an undecodable write as a failed
// txn, and zooid does not (see TestUndecodableWriteTakesNoZxid).
func takesUncountedZxids(s step, ensemble bool) bool {
	return s.action == resume && ensemble || s.action == sendUndecodableWrite
}

// stallsApache reports whether an undecodable write would stall Apache. A 3.9 leader
// proposes such a write with a zxid that it has already used, and then commits nothing
// more. TestUndecodableWriteTakesNoZxid checks zooid's behaviour.
func stallsApache(ensemble bool) bool { return ensemble && !olderApache() }
