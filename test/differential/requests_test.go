//go:build interop

package differential

import (
	"fmt"

	"github.com/zooid/zooid/internal/protocol/wire"
	"github.com/zooid/zooid/internal/testkit/rawclient"
)

func (g *generator) request() request {
	switch n := g.IntN(100); {
	case n < 18:
		return plain(g.create(false))
	case n < 28:
		return plain(rawclient.Delete(g.path(), g.version()))
	case n < 37:
		return plain(rawclient.SetData(g.path(), g.data(), g.version()))
	case n < 40:
		path := g.path()
		return plain(rawclient.SetACL(path, g.acl(path), g.version()))
	case n < 50:
		return g.multi()
	case n < 53:
		return g.multiRead()
	case n < 77:
		return plain(g.read())
	case n < 86:
		return plain(g.watchRequest())
	case n < 94:
		return plain(g.auth())
	case n < 95:
		return plain(g.truncated(g.read()))
	default:
		return plain(g.rarity())
	}
}

func (g *generator) create(inMulti bool) rawclient.Request {
	path := g.path()
	w := wire.Write{
		Op:   pick(g, wire.OpCreate, wire.OpCreate2),
		Mode: pick(g, wire.Persistent, wire.Persistent, wire.Persistent, wire.Ephemeral),
		Data: g.data(), ACL: g.acl(path), TTL: 3_600_000,
	}
	switch g.IntN(10) {
	case 0:
		w.Op, w.Mode = wire.OpCreateContainer, wire.Container
	case 1:
		w.Op, w.Mode = wire.OpCreateTTL, pick(g, wire.TTL, wire.TTL, wire.TTLSequential)
	case 2:
		w.Mode = pick(g, wire.Sequential, wire.EphemeralSequential)
	case 3:
		w.Op = pick(g, wire.OpCreate, wire.OpCreate2, wire.OpCreateContainer, wire.OpCreateTTL)
		w.Mode, w.TTL = wire.CreateMode(g.IntN(7)), pick[int64](g, -1, 0, 3_600_000, 1<<40-1, 1<<40)
		if !inMulti && g.oneIn(5) {
			w.Mode = pick[wire.CreateMode](g, -1, 7)
		}
	}
	// Inside a multi, avoid a TTL mode without the createTTL opcode, and a null ACL. The
	// server cannot decode such a multi, and undecodableWrite covers that case.
	if inMulti && w.Mode.IsTTL() {
		w.Op = wire.OpCreateTTL
	}
	if inMulti && w.Op != wire.OpCreateTTL && w.ACL.Len() == 0 {
		w.ACL = wire.NewACL()
	}
	if inMulti && containerByOpcodeAlone(w) || ephemeralContainer(w) {
		w.Op = wire.OpCreate
	}
	if crashesApache(w) {
		w.TTL = 0
	}
	// Create most sequential znodes directly under the root. The generated requests seldom
	// delete them, so any other parent could never be deleted either.
	if w.Mode.IsSequential() && !g.oneIn(4) {
		path, w.ACL = g.root+pick(g, "/s", "/"), wire.WorldACL(wire.PermAll)
	}
	w.Path = []byte(path)
	return rawclient.Write(w)
}

func (g *generator) multi() request {
	var entries []rawclient.Request
	for range pick(g, 0, 1, 1, 2, 2, 2, 3, 5) {
		path := g.path()
		switch g.IntN(6) {
		case 0, 1:
			entries = append(entries, g.create(true))
		case 2:
			entries = append(entries, rawclient.SetData(path, g.data(), g.version()))
		case 3:
			entries = append(entries, rawclient.Delete(path, g.version()))
		case 4:
			entries = append(entries, rawclient.Check(path, g.version()))
		default:
			// Add a sequence on one path, in which each entry depends on the previous entry.
			story := []rawclient.Request{
				rawclient.Create(path, g.data(), pick(g, wire.Persistent, wire.Ephemeral)),
				rawclient.SetData(path, g.data(), 0), rawclient.Check(path, 1),
				rawclient.Delete(path, 1), rawclient.Create(path, nil, wire.Persistent),
			}
			entries = append(entries, story[:2+g.IntN(4)]...)
		}
	}
	return withEntries(rawclient.Multi(entries...), entries)
}

func (g *generator) multiRead() request {
	var entries []rawclient.Request
	for range g.IntN(5) {
		entries = append(entries, rawclient.Read(pick(g, wire.OpGetData, wire.OpGetChildren), g.path(), g.oneIn(2)))
	}
	return withEntries(rawclient.MultiRead(entries...), entries)
}

func withEntries(multi rawclient.Request, entries []rawclient.Request) request {
	req := plain(multi)
	for _, e := range entries {
		req.entries = append(req.entries, e.Op)
	}
	return req
}

func (g *generator) read() rawclient.Request {
	path := g.readPath()
	if g.oneIn(4) {
		return rawclient.OnPath(pick(g, wire.OpGetACL, wire.OpGetACL, wire.OpGetAllChildrenNumber), path)
	}
	op := pick(g, wire.OpExists, wire.OpGetData, wire.OpGetChildren, wire.OpGetChildren2)
	if op == wire.OpExists && existsDiffers(path) {
		op = wire.OpGetData
	}
	return rawclient.Read(op, path, g.watchKind(path) == oneShot && !g.oneIn(3))
}

func (g *generator) watchRequest() rawclient.Request {
	path, find := g.readPath(), rawclient.RemoveWatches
	if g.oneIn(2) {
		path = g.checkedPath()
		find = pick(g, rawclient.CheckWatches, rawclient.CheckWatches, rawclient.RemoveWatches)
	}
	kind := g.watchKind(path)
	switch {
	case kind == oneShot && !existsDiffers(path) && g.oneIn(3):
		return rawclient.Exists(path, true)
	case g.oneIn(20):
		return rawclient.AddWatch(path, pick[rawclient.WatchMode](g, -1, 2))
	case kind == persistent && !g.oneIn(3):
		return rawclient.AddWatch(path, rawclient.PersistentMode)
	case kind == recursive && !g.oneIn(3):
		return rawclient.AddWatch(path, rawclient.RecursiveMode)
	default:
		return find(path, pick(g, watchTypes(kind)...))
	}
}

func (g *generator) watches() rawclient.Watches {
	var w rawclient.Watches
	for range g.IntN(12) {
		path := g.validPath()
		if restoringDiffers(path) {
			continue
		}
		list := pick(g, &w.Data, &w.Exist, &w.Child)
		switch g.watchKind(path) {
		case persistent:
			list = &w.Persistent
		case recursive:
			list = &w.Recursive
		}
		*list = append(*list, path)
	}
	return w
}

func (g *generator) auth() rawclient.Request {
	return pick(g,
		rawclient.Auth("digest", "u:p"), rawclient.Auth("digest", "u:p"), rawclient.Auth("digest", "u:wrong"),
		rawclient.Auth("digest", "v:q:r"), rawclient.Auth("digest", "nocolon"), rawclient.Auth("ip", "10.0.0.1"),
		rawclient.SASL(""),
	)
}

func (g *generator) rarity() rawclient.Request {
	null := wire.AppendBuf(nil, nil)
	reconfig := wire.AppendLong(wire.AppendBuf(wire.AppendString(null, "3"), nil), int64(-1))
	trailing := rawclient.GetData(g.path(), false)
	trailing.Body = append(trailing.Body, "bytes after the request"...)
	return pick(g,
		rawclient.Ping(), rawclient.OnPath(wire.OpSync, withoutEmoji(g.path())), trailing,
		rawclient.Request{Op: wire.OpWhoAmI},
		rawclient.Request{Op: wire.OpReconfig, Body: reconfig},
		rawclient.Request{Op: pick(g, wire.OpGetEphemerals, wire.OpGetACL, wire.OpGetAllChildrenNumber), Body: null},
		rawclient.OnPath(wire.OpGetEphemerals, pick(g, g.path(), g.root, g.root+"/s", "/", "", " ")),
		rawclient.Delete(pick(g, "/", "/zookeeper", "/zookeeper/quota", "/zookeeper/config"), rawclient.AnyVersion),
		rawclient.Create(pick(g, "/", "/zookeeper"), nil, wire.Persistent),
		rawclient.SetData("/zookeeper/config", nil, rawclient.AnyVersion),
	)
}

func (g *generator) fatalRequest() request {
	return plain(pick(g,
		rawclient.Request{Op: pick(g, append(unlessOlder(wire.OpCheck), 10, 23, 99, 108, 1000, -2)...)},
		rawclient.Auth(pick(g, "nosuch", "sasl", "world", ""), "x"),
	))
}

func (g *generator) undecodableWrite() request {
	path := g.validPath()
	choices := unlessOlder(
		rawclient.Multi(rawclient.Create(path, nil, pick(g, wire.TTL, 7, -1))),
		rawclient.Multi(rawclient.Write(wire.Write{Op: wire.OpCreate, Path: []byte(path), ACL: wire.AppendInt(nil, int32(-1))})),
	)
	for _, whole := range []rawclient.Request{
		g.create(false), rawclient.SetData(path, g.data(), 0), rawclient.Delete(path, 0), rawclient.SetACL(path, g.acl(path), 0),
	} {
		choices = append(choices, g.truncated(whole))
	}
	return plain(pick(g, choices...))
}

func (g *generator) truncated(req rawclient.Request) rawclient.Request {
	return rawclient.Request{Op: req.Op, Body: req.Body[:g.IntN(len(req.Body))]}
}

func (g *generator) validPath() string {
	if g.oneIn(20) {
		return fmt.Sprintf("%s/s%010d", g.root, g.IntN(30))
	}
	path := g.root + pick(g, "/a", "/b", "/c", "/k")
	for depth := 1; depth < 3 && g.oneIn(depth+1); depth++ {
		path += pick(g, "/a", "/a", "/é 中", "/k")
	}
	return path
}

func (g *generator) path() string {
	if !g.oneIn(15) {
		return g.validPath()
	}
	if g.oneIn(8) {
		return pick(g, "relative", "relative/a")
	}
	return g.validPath() + pick(g, "/", "//a", "/.", "/..", "/./a", "/...", "\x00", "\x1f", "\u009f", "\uf8ff", "\ufff0", "😀")
}

// readPath picks a path for a read. Besides the usual paths, it may pick a znode that the
// generated requests must not change, such as /zookeeper.
func (g *generator) readPath() string {
	if g.oneIn(6) {
		return pick(g, g.root, g.root, g.root, "/", "/zookeeper", "/zookeeper/quota")
	}
	return g.path()
}

func (g *generator) data() []byte {
	if g.oneIn(5) {
		return nil
	}
	data := make([]byte, pick(g, 0, 1, 3, 8, 40))
	for i := range data {
		data[i] = byte(g.Uint32())
	}
	return data
}

func (g *generator) version() int32 { return pick[int32](g, -1, -1, -1, -1, -1, 0, 0, 1, 2, -2) }

func (g *generator) acl(path string) wire.ACL {
	if !mayDenyRead(path) && !g.oneIn(5) {
		return wire.WorldACL(wire.PermAll)
	}
	if g.oneIn(15) {
		return pick(g, wire.NewACL(), wire.AppendInt(nil, int32(-1)))
	}
	var entries []wire.ACLEntry
	if !mayDenyRead(path) {
		entries = append(entries, aclEntry(wire.PermRead|wire.PermAdmin, "world", "anyone"))
	}
	for range 1 + g.IntN(3) {
		entries = append(entries, g.aclEntry())
	}
	if g.oneIn(8) {
		entries = append(entries, entries[0])
	}
	for i := range entries {
		if repeatsNullID(entries[:i], entries[i]) {
			entries[i].ID = []byte{}
		}
	}
	return wire.NewACL(entries...)
}

func (g *generator) aclEntry() wire.ACLEntry {
	perms := pick(g, wire.PermAll, wire.Perm(g.IntN(32)), wire.Perm(g.IntN(128)))
	if g.oneIn(20) && !olderApache() {
		return aclEntry(perms, "ip", pick(g, "::1", "fe80::/10", "1:2:3:4:5:6:7:8/128", "::1/129", "1:::2"))
	}
	if g.oneIn(10) {
		return pick(g,
			aclEntry(perms, "world", "someone"), aclEntry(perms, "nosuch", "x"), aclEntry(perms, "super", ""),
			aclEntry(perms, "digest", "nocolon"), aclEntry(perms, "digest", "a:b:c"), aclEntry(perms, "digest", "a:b::"),
			aclEntry(perms, "ip", "1.2.3"), aclEntry(perms, "ip", "1.2.3.4/33"), aclEntry(perms, "ip", "1.2.3.256"),
			aclEntry(perms, "sasl", "bob"), aclEntry(perms, "x509", "CN=a"),
		)
	}
	return pick(g,
		aclEntry(perms, "world", "anyone"), aclEntry(perms, "auth", ""),
		wire.ACLEntry{Perms: perms, Scheme: []byte("auth")},
		aclEntry(perms, "digest", "u:Jq7wMyA/w2Vd5WIDAKdu4OIIFEQ="), // the digest of "u:p"
		aclEntry(perms, "digest", "u:Jq7wMyA/w2Vd5WIDAKdu4OIIFEQ="),
		aclEntry(perms, "ip", "127.0.0.1"), aclEntry(perms, "ip", "127.9.9.9/8"), aclEntry(perms, "ip", "10.0.0.0/8"),
	)
}

func aclEntry(perms wire.Perm, scheme, id string) wire.ACLEntry {
	return wire.ACLEntry{Perms: perms, Scheme: []byte(scheme), ID: []byte(id)}
}
