package subtree

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zooid/zooid/client"
	"github.com/zooid/zooid/internal/tools/export"
)

// An importer carries out one Plan.
type importer struct {
	*Plan
	writes *pipeline
	// grant is a temporary ACL entry that gives the importer all permissions. It is added to
	// a node whose own ACL might keep the importer from finishing the node.
	grant client.ACL
	// granted lists the nodes whose ACL currently includes the temporary entry `grant`. Only
	// the client's callbacks may touch this list while writes are in flight.
	granted []finalACL
	// noTTL is set once the servers have refused a TTL node, and hasTTL once they have made one.
	noTTL, hasTTL bool
	inexact       []Note
}

// A finalACL is the ACL that a node gets when the import ends.
type finalACL struct {
	path    string
	acl     []client.ACL
	version int32
}

// Apply makes the plan's changes, and runs the callback `progress` for each node of the export.
// It returns the ways in which the result differs from the export, beyond those in p.Notes.
func (p *Plan) Apply(ctx context.Context, progress func()) ([]Note, error) {
	identities, err := p.c.WhoAmI(ctx)
	if err == nil && p.opts.Guard {
		err = p.checkUnchanged(ctx)
	}
	if err == nil && p.live.nodes["/"] == nil {
		err = MakeParents(ctx, p.c, p.root)
	}
	if err != nil {
		return nil, err
	}
	im := importer{Plan: p, writes: newPipeline(), grant: narrowestGrant(identities)}
	// Create before deleting, so that the servers do not remove a container that is empty
	// only for a moment.
	err = im.writes.finish(p.input.each(func(n export.Node) error {
		defer progress()
		switch d := p.changes[n.Path]; d.Change {
		case Added:
			im.create(ctx, n)
		case Changed:
			im.replace(ctx, n, d)
		}
		return im.writes.failure()
	}))
	if err == nil {
		err = im.prune(ctx)
	}
	if err == nil {
		var short []Note
		short, err = p.raiseCounters(ctx)
		im.inexact = append(im.inexact, short...)
	}
	if revoked := im.revoke(ctx); err == nil {
		err = revoked
	}
	switch {
	case err != nil && p.opts.Guard:
		err = fmt.Errorf("%w; part of the plan may be done, and the same command shows what is left", err)
	case err != nil:
		err = fmt.Errorf("%w; part of the import may be written, and --overwrite completes it", err)
	}
	return im.inexact, err
}

// expect returns the version that a write must find, given the one that the plan saw.
func (im *importer) expect(seen int32) int32 {
	if im.opts.Guard {
		return seen
	}
	return client.AnyVersion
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
// write that sets it. Unless the node's ACL already gives everyone the needed permissions,
// workingACL adds im.grant. The callback then records the node, so that im.revoke can remove
// that entry later.
func (im *importer) workingACL(n export.Node, needed client.Perm) ([]client.ACL, func(client.Stat, error)) {
	needed |= im.needs[n.Path]
	if needed == 0 || slices.ContainsFunc(n.ACL, func(e client.ACL) bool { return e.Scheme == "world" && e.Perms&needed == needed }) {
		return n.ACL, func(_ client.Stat, err error) { im.writes.done(err) }
	}
	final := finalACL{path: Join(im.root, n.Path), acl: n.ACL}
	return append(slices.Clip(n.ACL), im.grant), func(stat client.Stat, err error) {
		if err == nil {
			final.version = im.expect(stat.Aversion)
			im.granted = append(im.granted, final)
		}
		im.writes.done(err)
	}
}

func (im *importer) create(ctx context.Context, n export.Node) {
	if n.ACL == nil {
		n.ACL = []client.ACL{{Scheme: "world", ID: "anyone", Perms: client.PermAll}}
	}
	acl, done := im.workingACL(n, 0)
	target, options := Join(im.root, n.Path), []client.CreateOption{client.WithACL(acl...)}
	if n.TTL != 0 && !im.hasTTL && !im.noTTL {
		// The first TTL node shows whether the servers allow them. Its reply must come before
		// its children are sent, and nothing else may be in flight when `done` runs here.
		if im.writes.finish(nil) != nil {
			return
		}
		_, stat, err := im.c.Create(ctx, target, n.Data, append(options, client.TTL(n.TTL))...)
		im.noTTL = errors.Is(err, client.ErrUnsupported)
		if !im.noTTL {
			im.hasTTL = true
			im.writes.begin()
			done(stat, err)
			return
		}
	}
	switch {
	case n.Container:
		options = append(options, client.Container())
	case n.TTL != 0 && im.noTTL:
		im.inexact = append(im.inexact, Note{n.Path, fmt.Sprintf("it is an ordinary node without its TTL of %v, because the servers lack extendedTypesEnabled", n.TTL)})
	case n.TTL != 0:
		options = append(options, client.TTL(n.TTL))
	}
	im.writes.begin()
	im.c.CreateAsync(ctx, target, n.Data, func(_ string, stat client.Stat, err error) { done(stat, err) }, options...)
}

// replace updates an existing node to match n. It sets the ACL before the data, so that the
// new data is never readable under the old ACL.
func (im *importer) replace(ctx context.Context, n export.Node, d Difference) {
	target, seen := Join(im.root, n.Path), im.live.nodes[n.Path].stat
	if d.In&InACL != 0 {
		acl, done := im.workingACL(n, client.PermWrite)
		im.writes.begin()
		im.c.SetACLAsync(ctx, target, acl, im.expect(seen.Aversion), done)
		if d.In&InValue != 0 && im.writes.finish(nil) != nil {
			return
		}
	}
	if d.In&InValue != 0 {
		im.writes.begin()
		im.c.SetAsync(ctx, target, n.Data, im.expect(seen.Version), func(_ client.Stat, err error) { im.writes.done(err) })
	}
}

// prune deletes the nodes that the plan removes, children first.
func (im *importer) prune(ctx context.Context) error {
	for _, d := range slices.Backward(im.Changes) {
		if d.Change != Removed || im.writes.failure() != nil {
			continue
		}
		im.writes.begin()
		im.c.DeleteAsync(ctx, Join(im.root, d.Path), im.expect(im.live.nodes[d.Path].stat.Version), func(err error) {
			if errors.Is(err, client.ErrNoNode) {
				err = nil
			}
			im.writes.done(err)
		})
	}
	return im.writes.finish(nil)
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
		im.c.SetACLAsync(ctx, n.path, n.acl, n.version, func(_ client.Stat, err error) {
			// The servers may already have removed an empty container.
			if errors.Is(err, client.ErrNoNode) {
				err = nil
			}
			writes.done(err)
		})
	}
	return writes.finish(nil)
}
