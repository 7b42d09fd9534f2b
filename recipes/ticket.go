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

// What precedes the sequence number in a name. The first four are Curator's.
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

// A ticket is a place in a line: an ephemeral sequential node with a unique name.
type ticket struct {
	c         *client.Client
	dir, kind string
	data      []byte

	prefix string // of the name, from when a create may have been sent
	name   string // once it is known
}

// errGone means that a ticket's node has gone, and another must be drawn.
var errGone = errors.New("the ticket is gone")

func (t *ticket) path() string { return child(t.dir, t.name) }

// draw creates the node unless that is done. It is safe to repeat.
func (t *ticket) create(ctx context.Context) error {
	if err := t.find(ctx); err != nil || t.name != "" {
		return err
	}
	t.prefix = uniquePrefix() + t.kind
	create := client.CreateOp(child(t.dir, t.prefix), t.data, client.Ephemeral(), client.Sequential())
	results, err := multiUnder(ctx, t.c, t.dir, create)
	if err == nil {
		t.name = nameOf(results[0].Path)
	} else if !errors.Is(err, client.ErrOutcomeUnknown) {
		t.prefix = ""
	}
	return err
}

// find learns the outcome of a create whose reply was lost.
func (t *ticket) find(ctx context.Context) error {
	if t.name != "" || t.prefix == "" {
		return nil
	}
	if err := awaitEarlierWrites(ctx, t.c); err != nil {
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

// acquire draws a ticket and calls turn until it reports true. The context that
// turn gets, and with it any watch, ends after each call. A ticket that is lost
// on the way is drawn again, and after an error none is left.
func (t *ticket) acquire(ctx context.Context, turn func(context.Context) (bool, error)) (hold *Hold, err error) {
	defer func() {
		if hold == nil {
			cleanUp(t.c, t.discard)
		}
	}()
	step := func() error {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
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

// ahead returns the tickets of those kinds that precede this one, in order.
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

// lineAt returns the children of dir that have one of the kinds, oldest first.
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
	// A counter that has overflowed repeats itself or is negative. The order of
	// creation is the same as that of good numbers, and costs a read for each.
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

// sequence returns the number that ends a name of one of the kinds.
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

// awaitChange waits until a node is set or gone.
func awaitChange(ctx context.Context, c *client.Client, node string) error {
	_, _, events, err := c.GetW(ctx, node)
	if err != nil {
		return ignore(err, client.ErrNoNode)
	}
	return await(ctx, events)
}
