package subtree

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/tools/export"
)

// An Input is an export that has been read to its end and validated, and is ready to import.
type Input struct {
	Nodes int

	spool   *os.File
	root    export.Node
	parents map[string]bool // the nodes with children
	top     map[string]bool // the names of the root's children
}

// ReadInput validates an export, and keeps a copy in a temporary file until Close. It fails
// if a node's path, data and ACL together exceed maxNode bytes. It runs the callback
// `progress` once for each node.
func ReadInput(from io.Reader, maxNode int, progress func()) (*Input, error) {
	spool, err := os.CreateTemp("", "zooid-import-")
	if err != nil {
		return nil, err
	}
	in := &Input{spool: spool, parents: map[string]bool{}, top: map[string]bool{}}
	// Unlink the file at once, so that it disappears however the process ends.
	if err = os.Remove(spool.Name()); err == nil {
		err = export.Read(io.TeeReader(from, spool), func(n export.Node) error {
			progress()
			return in.note(n, maxNode)
		})
	}
	if err != nil {
		in.Close()
		return nil, err
	}
	return in, nil
}

func (in *Input) note(n export.Node, maxNode int) error {
	const entryOverhead, openACL = 12, 23
	size := len(n.Path) + len(n.Data)
	for _, acl := range n.ACL {
		size += entryOverhead + len(acl.Scheme) + len(acl.ID)
	}
	if n.ACL == nil {
		size += openACL
	}
	if size > maxNode {
		return fmt.Errorf("%q: %w; if the servers' jute.maxbuffer allows it, raise --max-request", n.Path, client.ErrTooLarge)
	}
	in.Nodes++
	if n.Path == "/" {
		in.root = n
		return nil
	}
	parent := path.Dir(n.Path)
	in.parents[parent] = true
	if parent == "/" {
		in.top[n.Path[1:]] = true
	}
	return nil
}

// Close releases the temporary file that holds the export.
func (in *Input) Close() { in.spool.Close() }

// Counts say how many nodes an import created, changed and left alone. zooid import --json
// prints them.
type Counts struct {
	Created   int `json:"created"`
	Changed   int `json:"changed"`
	Unchanged int `json:"unchanged"`
}

type importer struct {
	Counts
	*Input
	c      *client.Client
	writes *pipeline
	// grant is a temporary ACL entry that gives the importer all permissions. It is added to
	// a node whose own ACL might keep the importer from creating the node's children or
	// setting its data.
	grant client.ACL
	// granted lists the nodes whose ACL currently includes the temporary entry `grant`, each
	// with its final ACL. Only the client's callbacks may touch this list while writes are
	// in flight.
	granted []export.Node
}

// Import writes the exported nodes at root, and runs the callback `progress` for each node.
// Unless `overwrite` is true, Import never changes an existing node, and checks for a
// conflict before it writes anything.
func (in *Input) Import(ctx context.Context, c *client.Client, root string, overwrite bool, progress func()) (Counts, error) {
	im := importer{Input: in, c: c, writes: newPipeline()}
	rootExists, err := im.prepare(ctx, root, overwrite)
	if err != nil {
		return Counts{}, err
	}
	var waiting []export.Node
	present := Reader{Client: c, WithACL: true, Visit: func(old Contents) error {
		n := waiting[0]
		waiting[0], waiting = export.Node{}, waiting[1:]
		switch {
		case errors.Is(old.Err, client.ErrNoNode):
			im.create(ctx, old.Path, n)
		case old.Err != nil:
			return old.Err
		default:
			im.replace(ctx, old, n)
		}
		progress()
		return im.writes.failure()
	}}
	err = export.Read(in.spool, func(n export.Node) error {
		target := Join(root, n.Path)
		switch {
		case overwrite && rootExists:
			waiting = append(waiting, n)
			return present.Add(ctx, Node{Path: target, Stat: client.Stat{DataLength: int32(len(n.Data))}})
		case n.Path == "/" && rootExists:
			im.Unchanged++
		default:
			im.create(ctx, target, n)
		}
		progress()
		return im.writes.failure()
	})
	if err == nil {
		err = present.Flush(ctx)
	}
	err = im.writes.finish(err)
	if revoked := im.revoke(ctx); err == nil {
		err = revoked
	}
	if err != nil {
		err = fmt.Errorf("%w; part of the import may be written, and --overwrite completes it", err)
	}
	return im.Counts, err
}

func (im *importer) prepare(ctx context.Context, root string, overwrite bool) (rootExists bool, err error) {
	if _, err := im.spool.Seek(0, io.SeekStart); err != nil {
		return false, err
	}
	identities, err := im.c.WhoAmI(ctx)
	if err != nil {
		return false, err
	}
	im.grant = narrowestGrant(identities)
	data, _, err := im.c.Get(ctx, root)
	if errors.Is(err, client.ErrNoNode) {
		return false, MakeParents(ctx, im.c, root)
	}
	if err != nil || overwrite {
		return true, err
	}
	acl, _, err := im.c.GetACL(ctx, root)
	if err != nil {
		return true, err
	}
	names, _, err := im.c.Children(ctx, root)
	slices.Sort(names)
	taken := ""
	if i := slices.IndexFunc(names, func(name string) bool { return im.top[name] }); i >= 0 {
		taken = Join(root, names[i])
	} else if !bytes.Equal(data, im.root.Data) || im.root.ACL != nil && !slices.Equal(acl, im.root.ACL) {
		taken = root
	}
	if taken != "" {
		err = fmt.Errorf("import %q: %w; nothing was written, and --overwrite replaces it", taken, client.ErrNodeExists)
	}
	return true, err
}

// narrowestGrant returns an ACL entry that gives this client all permissions, and covers as
// few other clients as possible. It prefers the client's authenticated identities, then its
// IPv4 address, and then everyone.
func narrowestGrant(identities []client.Identity) client.ACL {
	grant := client.ACL{Scheme: "world", ID: "anyone", Perms: client.PermAll}
	for _, id := range identities {
		if id.Scheme != "ip" {
			return client.ACL{Scheme: "auth", Perms: client.PermAll}
		}
		if !strings.Contains(id.ID, ":") { // Apache 3.8 refuses IPv6 addresses in ACLs
			grant.Scheme, grant.ID = id.Scheme, id.ID
		}
	}
	return grant
}

// workingACL returns the ACL to give a node during the import, and the callback for the
// write that sets it. Unless acl already gives everyone the needed permissions, workingACL
// adds im.grant, a temporary entry that gives the importer all permissions. The callback
// then records the node, so that im.revoke can remove that entry later.
func (im *importer) workingACL(target string, acl []client.ACL, needed client.Perm) ([]client.ACL, func(error)) {
	if needed == 0 || slices.ContainsFunc(acl, func(e client.ACL) bool { return e.Scheme == "world" && e.Perms&needed == needed }) {
		return acl, im.writes.done
	}
	return append(slices.Clip(acl), im.grant), func(err error) {
		if err == nil {
			im.granted = append(im.granted, export.Node{Path: target, ACL: acl})
		}
		im.writes.done(err)
	}
}

func (im *importer) needs(n export.Node) client.Perm {
	if im.parents[n.Path] {
		return client.PermCreate
	}
	return 0
}

func (im *importer) create(ctx context.Context, target string, n export.Node) {
	im.Created++
	if n.ACL == nil {
		n.ACL = []client.ACL{{Scheme: "world", ID: "anyone", Perms: client.PermAll}}
	}
	acl, done := im.workingACL(target, n.ACL, im.needs(n))
	im.writes.begin()
	im.c.CreateAsync(ctx, target, n.Data, func(_ string, _ client.Stat, err error) { done(err) }, client.WithACL(acl...))
}

// replace updates an existing node to match n. It sets the ACL before the data, so that the
// new data is never readable under the old ACL.
func (im *importer) replace(ctx context.Context, old Contents, n export.Node) {
	newData := !bytes.Equal(old.Data, n.Data) || (old.Data == nil) != (n.Data == nil)
	newACL := n.ACL != nil && !slices.Equal(old.ACL, n.ACL)
	if !newData && !newACL {
		im.Unchanged++
		return
	}
	im.Changed++
	if newACL {
		acl, done := im.workingACL(old.Path, n.ACL, im.needs(n)|client.PermWrite)
		im.writes.begin()
		im.c.SetACLAsync(ctx, old.Path, acl, client.AnyVersion, func(_ client.Stat, err error) { done(err) })
		if newData && im.writes.finish(nil) != nil {
			return
		}
	}
	if newData {
		im.writes.begin()
		im.c.SetAsync(ctx, old.Path, n.Data, client.AnyVersion, func(_ client.Stat, err error) { im.writes.done(err) })
	}
}

// revoke removes the temporary ACL entry that gave the importer all permissions. It does so
// by giving each node in im.granted its final ACL. It tries for a few seconds even if the
// import was cancelled.
func (im *importer) revoke(ctx context.Context) error {
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
		defer cancel()
	}
	writes := newPipeline()
	for _, n := range im.granted {
		writes.begin()
		im.c.SetACLAsync(ctx, n.Path, n.ACL, client.AnyVersion, func(_ client.Stat, err error) { writes.done(err) })
	}
	return writes.finish(nil)
}
