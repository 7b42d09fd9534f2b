//go:build interop

package differential

import (
	"fmt"
	"hash/crc32"
	"path"
	"strings"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/cluster"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

// This file lists the additional ways in which zooid differs from older Apache releases.
// "Older" means before 3.9, unless a comment names another release.

func olderApache() bool { return cluster.TestedApache().Before("3.9.0") }

// unlessOlder returns the given inputs, or nil if Apache is older than 3.9. Those older
// releases handle the inputs differently from zooid. TestCheckOutsideMultiIsUnimplemented,
// TestUnknownFlagsRejectTheWholeMulti and TestUndecodableWriteTakesNoZxid check zooid's
// behaviour.
func unlessOlder[T any](inputs ...T) []T {
	if olderApache() {
		return nil
	}
	return inputs
}

// eventZxid returns the zxid of a watch event as it should be compared. Apache before
// 3.9 always sends -1. TestEventCarriesTheZxidOfItsChange checks zooid's behaviour.
func eventZxid(zxid int64) int64 {
	if olderApache() {
		return -1
	}
	return zxid
}

// create2InMulti reports whether the type and the Stat of a multi's result must be
// ignored. Apache before 3.9 answers a create2 in a multi as if it were a plain create.
// TestCreate2InMultiReturnsAStat checks zooid's behaviour.
func create2InMulti(requested, result wire.Op) bool {
	return olderApache() && requested == wire.OpCreate2 && result.IsCreate()
}

// containerByOpcodeAlone reports whether w has the opcode createContainer without the
// container mode, and Apache is older than 3.9. In a multi, those releases look only at
// the mode. TestOpcodeAloneMakesAContainerInAMulti checks zooid's behaviour.
func containerByOpcodeAlone(w wire.Write) bool {
	return olderApache() && w.Op == wire.OpCreateContainer && w.Mode != wire.Container
}

// mayDenyRead reports whether the generated requests may give the znode an ACL that does not
// let everyone read it. That is allowed only for names that begin with "k". It is never allowed
// with Apache before 3.8.4, which sends watch events to clients that may not read the znode.
func mayDenyRead(node string) bool {
	return strings.HasPrefix(path.Base(node), "k") && !cluster.TestedApache().Before("3.8.4")
}

// restoringDiffers reports whether Apache and zooid may answer differently when a client
// restores a watch on the znode. The generator avoids such requests. Apache before 3.9.6
// answers setWatches with events for znodes that the client may not read.
// TestSetWatchesTellsNothingOfANodeThatMayNotBeRead checks zooid's behaviour.
func restoringDiffers(node string) bool {
	return cluster.TestedApache().Before("3.9.6") && mayDenyRead(node)
}

// existsDiffers reports whether Apache and zooid may answer an "exists" request for the znode
// differently. The generator avoids such requests. Apache before 3.9 checks no ACL for that
// request. TestExistsNeedsReadPermission checks zooid's behaviour.
func existsDiffers(node string) bool { return olderApache() && mayDenyRead(node) }

// A watchKind says whether a watch is one-shot, persistent, or persistent and recursive.
type watchKind int

const (
	oneShot watchKind = iota
	persistent
	recursive
)

// watchKind picks the kind of the current client's next watch on the znode. In Apache
// before 3.9, a new kind of watch replaces the other kinds on the same path, so with
// those releases a client always picks the same kind for a path.
// TestAllWatchKindsCoexistOnOnePath checks zooid's behaviour.
func (g *generator) watchKind(node string) watchKind {
	kinds := []watchKind{oneShot, oneShot, oneShot, persistent, recursive}
	if !olderApache() {
		return pick(g, kinds...)
	}
	return kinds[crc32.ChecksumIEEE(append([]byte(node), byte(g.client)))%uint32(len(kinds))]
}

// watchTypes returns the types that checkWatches and removeWatches may use for a watch
// of this kind. Apache before 3.9 lacks the types 4 and 5, and its types 1 and 2 also
// match persistent watches. The types 0 and 6 are invalid in every release.
// TestWatchTypesSelectOneKindEach checks zooid's behaviour.
func watchTypes(kind watchKind) []rawclient.WatchType {
	types := []rawclient.WatchType{rawclient.AnyWatches, rawclient.AnyWatches, rawclient.AnyWatches, 0, 6}
	if kind == oneShot || !olderApache() {
		types = append(types, rawclient.ChildWatches, rawclient.DataWatches, rawclient.DataWatches)
	}
	return append(types, unlessOlder[rawclient.WatchType](4, 5)...)
}

// checkedPath picks a path for checkWatches. Apache before 3.9 answers yes if any
// connection watches the path, so with those releases the path is always one that only
// the current connection uses. TestCheckWatchesSeesOnlyItsOwnConnection checks zooid's
// behaviour.
func (g *generator) checkedPath() string {
	if !olderApache() && g.oneIn(2) {
		return g.readPath()
	}
	return fmt.Sprintf("%s/own%d", g.root, g.connections[g.client])
}
