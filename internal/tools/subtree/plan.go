package subtree

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/zooid/zooid/client"
)

// PlanOptions say what an import may do to the nodes that exist.
type PlanOptions struct {
	// Overwrite replaces values and ACLs. Without it, a node that exists is a conflict.
	Overwrite bool
	// Prune deletes the nodes that the export lacks, except ephemeral nodes and their ancestors.
	Prune bool
	// Guard makes Apply fail rather than write over a change that the plan did not see. It also
	// spares an ephemeral node at a path of the export, and makes no parents for the root.
	Guard bool
	// MaxRequest is the size of the largest request that the servers accept.
	MaxRequest int
}

// Counts say how many nodes a plan creates, changes, leaves alone and deletes. zooid import --json
// prints them.
type Counts struct {
	Created   int `json:"created"`
	Changed   int `json:"changed"`
	Unchanged int `json:"unchanged"`
	Deleted   int `json:"deleted,omitempty"`
}

// A Note says how a live node will still differ from the export. Its Path is relative to the root.
type Note struct {
	Path string `json:"path"`
	Text string `json:"note"`
}

// A Plan holds the changes that make a live subtree match an export.
type Plan struct {
	Counts
	// Changes are in byte order of their paths.
	Changes []Difference
	Notes   []Note

	c       *client.Client
	root    string
	opts    PlanOptions
	input   *Input
	live    Summary
	changes map[string]Difference
	// needs holds the permissions that the import needs on a node for the sake of its children.
	needs map[string]client.Perm
	// raise lists the nodes whose counters will be too low once their children are created.
	raise []string
}

// Plan compares the export with the live subtree at root, and writes nothing. The client must have
// no chroot, because the path by which a counter is raised lies outside of any.
func (in *Input) Plan(ctx context.Context, c *client.Client, root string, opts PlanOptions) (*Plan, error) {
	if (opts.Prune || opts.Guard) && strings.HasPrefix(root+"/", "/zookeeper/") {
		return nil, fmt.Errorf("%w: /zookeeper belongs to the servers", client.ErrBadArguments)
	}
	p := &Plan{c: c, root: root, opts: opts, input: in, changes: map[string]Difference{}, needs: map[string]client.Perm{}}
	if err := p.readLive(ctx); err != nil {
		return nil, err
	}
	all, err := Compare(&p.live, &in.Summary, InValue|InACL)
	if err != nil {
		return nil, err
	}
	if !opts.Overwrite && len(all) > 0 && all[0].Path == "/" && all[0].Change == Changed {
		// The root may exist if it is like the export's. A null value passes for an empty one.
		if all[0].In != InValue || !p.live.nodes["/"].empty || !in.nodes["/"].empty {
			return nil, conflict(root)
		}
		all = all[1:]
	}
	p.choose(all)
	p.planCounters()
	p.Changes = slices.SortedFunc(maps.Values(p.changes), func(a, b Difference) int { return strings.Compare(a.Path, b.Path) })
	slices.SortStableFunc(p.Notes, func(a, b Note) int { return strings.Compare(a.Path, b.Path) })
	for _, d := range p.Changes {
		switch d.Change {
		case Added:
			p.Created++
		case Changed:
			p.Changed++
		case Removed:
			p.Deleted++
		}
	}
	p.Unchanged = in.Len() - p.Created - p.Changed
	return p, nil
}

// CheckSizes fails if a node of the export would not fit in a request when it is created at root.
func (in *Input) CheckSizes(root string, maxRequest int) error {
	// overhead reserves room in each request for the create's fixed fields, and for the
	// temporary ACL entry that the import may add to a node.
	const overhead = 64
	for at, e := range in.nodes {
		if overhead+len(root)+len(at)+e.size > maxRequest {
			return fmt.Errorf("%q: %w; if the servers' jute.maxbuffer allows it, raise --max-request", at, client.ErrTooLarge)
		}
	}
	return nil
}

func conflict(taken string) error {
	return fmt.Errorf("import %q: %w; nothing was written, and --overwrite replaces it", taken, client.ErrNodeExists)
}

func (p *Plan) readLive(ctx context.Context) error {
	err := catchUp(ctx, p.c)
	if err == nil && !p.opts.Overwrite {
		err = p.checkFree(ctx)
	}
	switch {
	case err != nil:
	case p.opts.Prune:
		p.live, err = readAll(ctx, p.c, p.root, true)
	default:
		p.live, err = readShared(ctx, p.c, p.root, &p.input.Summary)
	}
	if err != nil || !p.opts.Guard || p.live.nodes["/"] != nil {
		return err
	}
	if p.input.Len() == 0 {
		return fmt.Errorf("%q: %w, neither then nor now", p.root, client.ErrNoNode)
	}
	exists, _, err := p.c.Exists(ctx, path.Dir(p.root))
	if exists || errors.Is(err, client.ErrNoAuth) {
		return nil
	} else if err == nil {
		err = fmt.Errorf("%q: %w; bring that parent back first", path.Dir(p.root), client.ErrNoNode)
	}
	return err
}

// checkFree fails if the root has a child that the export has too.
func (p *Plan) checkFree(ctx context.Context) error {
	names, _, err := p.c.Children(ctx, p.root)
	if errors.Is(err, client.ErrNoNode) {
		return nil
	}
	slices.Sort(names)
	for _, name := range names {
		if p.input.nodes["/"+name] != nil {
			return conflict(Join(p.root, name))
		}
	}
	return err
}

// choose takes the differences that the plan may act on, and notes the others.
func (p *Plan) choose(all []Difference) {
	// A node is held if it is ephemeral or has an ephemeral descendant.
	held := map[string]bool{}
	for at, e := range p.live.nodes {
		if e.ephemeral() && p.input.nodes[at] != nil && p.opts.Guard {
			p.Notes = append(p.Notes, Note{at, "an ephemeral node has taken this path, so nothing at or below it is brought back"})
		}
		for ; e.ephemeral() && !held[at]; at = path.Dir(at) {
			held[at] = true
		}
	}
	blocked := map[string]bool{}
	for _, d := range all {
		parent, ephemeral := path.Dir(d.Path), p.live.nodes[d.Path].ephemeral()
		switch {
		case d.Change == Removed && ephemeral:
		case d.Change == Removed && held[d.Path]:
			p.Notes = append(p.Notes, Note{d.Path, "it stays, because it has an ephemeral node below it"})
		case p.opts.Guard && (ephemeral || blocked[parent] || p.live.nodes[parent].ephemeral()):
			blocked[d.Path] = true
		default:
			p.changes[d.Path] = d
			if d.Change == Added && d.Path != "/" {
				p.needs[parent] |= client.PermCreate
			} else if d.Change == Removed {
				p.needs[parent] |= client.PermDelete
			}
		}
	}
}

// planCounters compares each counter of the export with the one that the node will have once its
// children are created.
func (p *Plan) planCounters() {
	created := map[string]int64{}
	for at, d := range p.changes {
		if d.Change == Added && at != "/" {
			created[path.Dir(at)]++
		}
	}
	for at, wanted := range p.input.nodes {
		live, d, will := p.live.nodes[at], p.changes[at], created[at]
		if live.ephemeral() || live == nil && d.Change != Added {
			continue
		}
		if live != nil {
			will += int64(live.sequence)
		}
		switch {
		case will < int64(wanted.sequence):
			p.raise = append(p.raise, at)
			p.needs[at] |= client.PermAll &^ client.PermWrite
			if live != nil {
				p.changes[at] = Difference{at, Changed, d.In | InSequence}
			}
		case will > int64(wanted.sequence) && live != nil && !p.input.NoSequences:
			p.Notes = append(p.Notes, tooHigh(at, will, wanted.sequence))
		}
	}
}

// checkUnchanged fails if a node that the plan changes is no longer as the plan saw it. The version
// in each write is not enough, because a node that is deleted and created again starts at 0.
func (p *Plan) checkUnchanged(ctx context.Context) error {
	if err := catchUp(ctx, p.c); err != nil {
		return err
	}
	r := Reader{Client: p.c, Visit: func(n Contents) error {
		at := relative(p.root, n.Path)
		var seen client.Stat
		if e := p.live.nodes[at]; e != nil {
			seen = e.stat
		}
		removed, gone := p.changes[at].Change == Removed, errors.Is(n.Err, client.ErrNoNode)
		switch {
		case gone && removed:
		case n.Err != nil && !gone:
			return n.Err
		case n.Stat.Czxid != seen.Czxid, n.Stat.Mzxid != seen.Mzxid, n.Stat.Aversion != seen.Aversion, removed && n.Stat.Pzxid != seen.Pzxid:
			return fmt.Errorf("%q has changed since the plan was made: %w; nothing was written", n.Path, client.ErrBadVersion)
		}
		return nil
	}}
	for _, d := range p.Changes {
		n := Node{Path: Join(p.root, d.Path)}
		if e := p.live.nodes[d.Path]; e != nil {
			n.Stat = e.stat
		}
		if err := r.Add(ctx, n); err != nil {
			return err
		}
	}
	return r.Flush(ctx)
}
