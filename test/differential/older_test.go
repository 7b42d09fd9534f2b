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

// This file names the further ways in which zooid differs from older releases of Apache,
// which are those before 3.9 unless a comment says otherwise.

func olderApache() bool { return cluster.TestedApache().Before("3.9.0") }

// unlessOlder returns inputs that only 3.9 gets: TestCheckOutsideMultiIsUnimplemented,
// TestUnknownFlagsRejectTheWholeMulti and TestUndecodableWriteTakesNoZxid.
func unlessOlder[T any](inputs ...T) []T {
	if olderApache() {
		return nil
	}
	return inputs
}

// eventZxid: TestEventCarriesTheZxidOfItsChange. They always send -1.
func eventZxid(zxid int64) int64 {
	if olderApache() {
		return -1
	}
	return zxid
}

// create2InMulti: TestCreate2InMultiReturnsAStat. They answer as if to a plain
// create. It reports whether a result's type and Stat are to be ignored.
func create2InMulti(requested, result wire.Op) bool {
	return olderApache() && requested == wire.OpCreate2 && result.IsCreate()
}

// containerByOpcodeAlone: TestOpcodeAloneMakesAContainerInAMulti. There they go by the flags alone.
func containerByOpcodeAlone(w wire.Write) bool {
	return olderApache() && w.Op == wire.OpCreateContainer && w.Mode != wire.Container
}

// mayDenyRead reports whether a node may lose the world's READ. None does beside
// a release before 3.8.4, which sends events to clients that may not read the node.
func mayDenyRead(node string) bool {
	return strings.HasPrefix(path.Base(node), "k") && !cluster.TestedApache().Before("3.8.4")
}

// restoringDiffers: TestSetWatchesTellsNothingOfANodeThatMayNotBeRead. Before 3.9.6 it does.
func restoringDiffers(node string) bool {
	return cluster.TestedApache().Before("3.9.6") && mayDenyRead(node)
}

// existsDiffers: TestExistsNeedsReadPermission. They check no ACL there.
func existsDiffers(node string) bool { return olderApache() && mayDenyRead(node) }

// watchKind is how long a watch lasts.
type watchKind int

const (
	oneShot watchKind = iota
	persistent
	recursive
)

// watchKind: TestAllWatchKindsCoexistOnOnePath. There the latest kind replaces the
// others, so a client keeps to one kind on each path.
func (g *generator) watchKind(node string) watchKind {
	kinds := []watchKind{oneShot, oneShot, oneShot, persistent, recursive}
	if !olderApache() {
		return pick(g, kinds...)
	}
	return kinds[crc32.ChecksumIEEE(append([]byte(node), byte(g.client)))%uint32(len(kinds))]
}

// watchTypes: TestWatchTypesSelectOneKindEach. They lack types 4 and 5, and their
// types 1 and 2 match lasting watches too. Types 0 and 6 are invalid in all.
func watchTypes(kind watchKind) []rawclient.WatchType {
	types := []rawclient.WatchType{rawclient.AnyWatches, rawclient.AnyWatches, rawclient.AnyWatches, 0, 6}
	if kind == oneShot || !olderApache() {
		types = append(types, rawclient.ChildWatches, rawclient.DataWatches, rawclient.DataWatches)
	}
	return append(types, unlessOlder[rawclient.WatchType](4, 5)...)
}

// checkedPath: TestCheckWatchesSeesOnlyItsOwnConnection. They say yes if any connection
// watches the path, so checkWatches asks only about one that no other connection has named.
func (g *generator) checkedPath() string {
	if !olderApache() && g.oneIn(2) {
		return g.readPath()
	}
	return fmt.Sprintf("%s/own%d", g.root, g.connections[g.client])
}
