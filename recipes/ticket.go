package recipes

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/zooid/zooid/client"
)

// A kind is the text just before the sequence number in a node's name, and says what the
// node is for. kindLock, kindRead, kindWrite and kindLatch match Curator's names.
const (
	kindLock   = "lock-"
	kindRead   = "__READ__"
	kindWrite  = "__WRIT__"
	kindLatch  = "latch-"
	kindPermit = "permit-"
	kindParty  = "party-"
	kindItem   = "item-"
	kindClaim  = "claim-"
)

// These are the kinds of kazoo's Lock and WriteLock, and of its ReadLock. The recipes wait for
// such nodes, and never create them.
const (
	kindKazooLock = "__lock__"
	kindKazooRead = "__rlock__"
)

// A ticket is one caller's place in the line for a lock or another recipe: an ephemeral
// sequential node with a unique name.
type ticket struct {
	c         *client.Client
	dir, kind string
	data      []byte
	acl       nodeACL
	// dirOptions say what kind of node dir is, if the ticket has to create it.
	dirOptions []client.CreateOption

	// prefix is the node's name without its sequence number. It is set whenever a create
	// request may have made the node, and is empty otherwise.
	prefix string
	// name is the node's full name. It is empty until the create's outcome is known.
	name string
}

// errGone means that the node that keeps a caller's place in line has been deleted, so a new
// node must be created.
var errGone = errors.New("the ticket is gone")

func (t *ticket) path() string { return child(t.dir, t.name) }

// create creates the ticket's node, unless an earlier attempt did. It is safe to repeat.
func (t *ticket) create(ctx context.Context) error {
	if err := t.find(ctx); err != nil || t.name != "" {
		return err
	}
	t.prefix = uniquePrefix() + t.kind
	create := t.acl.createOp(child(t.dir, t.prefix), t.data, client.Ephemeral(), client.Sequential())
	results, err := multiUnder(ctx, t.c, t.acl, t.dir, []client.Op{create}, t.dirOptions...)
	if err == nil {
		t.name = nameOf(results[0].Path)
	} else if !errors.Is(err, client.ErrOutcomeUnknown) {
		t.prefix = ""
	}
	return err
}

// find looks for the ticket's node after the reply to its create was lost. If the node
// exists, find sets t.name.
func (t *ticket) find(ctx context.Context) error {
	if t.name != "" || t.prefix == "" {
		return nil
	}
	if err := t.c.Settle(ctx); err != nil {
		return err
	}
	names, err := children(ctx, t.c, t.dir)
	if i := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name, t.prefix) }); i >= 0 {
		t.name = names[i]
	}
	return err
}

// discard removes the node, if there is one. It is safe to repeat.
func (t *ticket) discard(ctx context.Context) error {
	if err := t.find(ctx); err != nil || t.prefix == "" {
		return err
	}
	if t.name == "" {
		return prune(ctx, t.c, t.dir)
	}
	return remove(ctx, t.c, t.path())
}

// acquire creates the ticket's node, which is the caller's place in line, and runs the
// callback `turn` repeatedly until it reports that the ticket may proceed. The callback
// should block while the ticket has to wait.
//
// If the node disappears meanwhile, acquire creates a new one. If acquire fails, it deletes
// the node.
func (t *ticket) acquire(ctx context.Context, turn func(context.Context) (bool, error)) (hold *Hold, err error) {
	defer func() {
		if hold == nil {
			cleanUp(t.c, t.discard)
		}
	}()
	step := func() error {
		if err := t.create(ctx); err != nil {
			return err
		}
		mine, err := turn(ctx)
		if mine && err == nil {
			hold, err = t.hold(ctx)
		}
		if errors.Is(err, errGone) {
			t.prefix, t.name, err = "", "", nil
		}
		return err
	}
	for hold == nil && err == nil {
		err = retry(ctx, step)
	}
	return hold, err
}

// ahead returns the names of the nodes that precede t in line, oldest first. It includes
// only the given kinds of node, such as kindLock. It returns errGone if t's own node is
// missing.
func (t *ticket) ahead(ctx context.Context, kinds ...string) ([]string, error) {
	line, err := listInOrder(ctx, t.c, t.dir, kinds...)
	if err != nil {
		return nil, err
	}
	place := slices.Index(line, t.name)
	if place < 0 {
		return nil, errGone
	}
	return line[:place], nil
}

// listInOrder returns the children of dir, oldest first, whose names end in one of the
// strings in `kinds` and a sequence number.
func listInOrder(ctx context.Context, c *client.Client, dir string, kinds ...string) ([]string, error) {
	names, err := children(ctx, c, dir)
	if err != nil {
		return nil, err
	}
	return inOrder(ctx, c, dir, names, kinds...)
}

func inOrder(ctx context.Context, c *client.Client, dir string, names []string, kinds ...string) ([]string, error) {
	var line []string
	rank, overflowed := map[string]int64{}, false
	for _, name := range names {
		if n, ok := sequence(name, kinds...); ok {
			line, rank[name] = append(line, name), n
			overflowed = overflowed || n < 0 || n == math.MaxInt32
		}
	}
	// Once the parent's sequence counter has overflowed, the numbers repeat or are negative.
	// Sort by Czxid then. That gives the same order as valid numbers would, but costs a read
	// for each node.
	if overflowed {
		nodes, err := readChildren(ctx, c, dir, line)
		if err != nil {
			return nil, err
		}
		line = line[:0]
		for name, node := range nodes {
			line, rank[name] = append(line, name), node.Stat.Czxid
		}
	}
	slices.SortFunc(line, func(a, b string) int { return cmp.Compare(rank[a], rank[b]) })
	return line, nil
}

// sequence returns the sequence number at the end of name. It reports true only if one of
// the strings in `kinds` comes just before that number.
func sequence(name string, kinds ...string) (int64, bool) {
	for _, kind := range kinds {
		if at := strings.LastIndex(name, kind); at >= 0 {
			digits := name[at+len(kind):]
			if n, err := strconv.ParseInt(digits, 10, 32); err == nil && len(digits) >= 10 {
				return n, true
			}
		}
	}
	return 0, false
}

func isKind(name, kind string) bool {
	_, ok := sequence(name, kind)
	return ok
}

// awaitChange waits until a node's data is written or the node is gone.
func awaitChange(ctx context.Context, c *client.Client, node string) error {
	_, _, events, err := c.GetAndWatch(ctx, node)
	if err != nil {
		return ignore(err, client.ErrNoNode)
	}
	defer events.Close()
	return await(ctx, events)
}
