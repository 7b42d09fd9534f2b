//go:build interop

package differential

import (
	"bytes"
	"slices"
	"strings"

	"github.com/zooid/zooid/internal/protocol/wire"
)

// This file names every way in which zooid may differ from the newest Apache, and
// older_test.go adds those for earlier releases. Each name is that of a test in the
// parent directory, which holds zooid alone to the behaviour that the comparison gives up.
//
// These are avoided by inputs that no program contains:
//
//	TestWrongPasswordLeavesTheSessionAlone    a wrong password while the session is connected
//	TestHandshakeIsLimitedTo4KiB              a long first frame
//	TestSetWatchesMayExceedTheLimitOnAFrame   a long setWatches
//	TestClientsStayConnectedThroughAnElection the loss of a leader
//
// Both sides run without SASL, so opcode 102 needs no exemption, but it has
// TestSASLIsAnsweredAsIfUnconfigured.

// crashesApache: TestCreateTTLWithoutATTLIsRefused. Apache logs this request, cannot
// apply it, and exits.
func crashesApache(w wire.Write) bool {
	return w.Op == wire.OpCreateTTL && !w.Mode.IsTTL() && w.TTL < 0
}

// repeatsNullID: TestRepeatedACLEntryWithANullIDIsDropped. Apache trips on the null
// as it looks for duplicates, and answers -5.
func repeatsNullID(earlier []wire.ACLEntry, e wire.ACLEntry) bool {
	return e.ID == nil && slices.ContainsFunc(earlier, func(o wire.ACLEntry) bool {
		return o.Perms == e.Perms && bytes.Equal(o.Scheme, e.Scheme)
	})
}

// ephemeralContainer: TestContainerWithEphemeralFlagsIsNeverEphemeral. To Apache it
// is an ephemeral until it commits, and then a container.
func ephemeralContainer(w wire.Write) bool {
	return w.Op == wire.OpCreateContainer && w.Mode.IsEphemeral()
}

// withoutEmoji: TestSyncEchoesItsPathByteForByte. Apache sends back what lies above
// U+FFFF as two surrogates, which is not UTF-8.
func withoutEmoji(path string) string { return strings.ReplaceAll(path, "😀", "") }

// anyIdentityOrder: TestAuthEntryExpandsInTheOrderOfAuthentication. Apache's order
// is that of a hash table, so neighbours that differ only in their id are sorted.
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

// endsBatch: TestWriteBehindSetACLMeetsTheNewACL. Apache checks a pipelined write
// against the old ACL or the new, by chance.
func endsBatch(op wire.Op) bool { return op == wire.OpSetACL }

// startsBatch: TestAuthRepliesComeInRequestOrder. Apache answers these ahead of
// earlier requests, so they have none before them.
func startsBatch(op wire.Op) bool { return op == wire.OpAuth || op == wire.OpSASL }

// takesUncountedZxids reports whether the zxids that a step uses up are left out
// when the two sides' zxids are lined up.
//
// TestResumeInAnEnsembleTakesAZxid: a zooid leader logs a resume, and Apache's
// does not. TestUndecodableWriteTakesNoZxid: Apache may log it as a failed write.
func takesUncountedZxids(s step, ensemble bool) bool {
	return s.action == resume && ensemble || s.action == sendUndecodableWrite
}

// stallsApache: TestUndecodableWriteTakesNoZxid. A 3.9 leader proposes such a
// write with a zxid that it has used, and then commits nothing more.
func stallsApache(ensemble bool) bool { return ensemble && !olderApache() }
