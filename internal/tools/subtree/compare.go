package subtree

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zooid/zooid/client"
)

// A Change says what happens to a node on the way from one subtree to another.
type Change string

// These are the changes, as --json prints them.
const (
	Added   Change = "added"
	Removed Change = "removed"
	Changed Change = "changed"
)

// Aspects is a set of the ways in which two nodes can differ.
type Aspects uint8

// These are the aspects of a node. InKind is about containers and TTLs.
const (
	InValue Aspects = 1 << iota
	InACL
	InSequence
	InKind
)

// Names returns a word for each aspect in the set.
func (a Aspects) Names() (names []string) {
	for i, name := range []string{"value", "acl", "sequence", "kind"} {
		if a&(1<<i) != 0 {
			names = append(names, name)
		}
	}
	return names
}

// A Difference is one node that two subtrees do not have alike.
type Difference struct {
	// Path is relative to the roots.
	Path   string
	Change Change
	// In says how a Changed node differs.
	In Aspects
}

// Compare returns the changes that lead from one subtree to the other, in byte order of their
// paths, and so with parents first. It looks only at the given aspects. It skips an ACL or a kind
// that one side does not tell, and fails on an ACL that a server has partly hidden.
func Compare(from, to *Summary, aspects Aspects) ([]Difference, error) {
	var all []Difference
	for at := range from.nodes {
		if to.nodes[at] == nil {
			all = append(all, Difference{Path: at, Change: Removed})
		}
	}
	for at, b := range to.nodes {
		a := from.nodes[at]
		if a == nil {
			all = append(all, Difference{Path: at, Change: Added})
			continue
		}
		if aspects&InACL != 0 && a.hasACL && b.hasACL && (a.masked || b.masked) {
			return nil, fmt.Errorf("the ACL of %q in the subtree: %w: its digests are hidden without the admin permission; log in", at, client.ErrNoAuth)
		}
		if in := a.differs(b) & aspects; in != 0 {
			all = append(all, Difference{at, Changed, in})
		}
	}
	slices.SortFunc(all, func(a, b Difference) int { return strings.Compare(a.Path, b.Path) })
	return all, nil
}

func (e *entry) differs(other *entry) (in Aspects) {
	if e.value != other.value || e.null != other.null {
		in |= InValue
	}
	if e.hasACL && other.hasACL && e.acl != other.acl {
		in |= InACL
	}
	if e.sequence != other.sequence {
		in |= InSequence
	}
	// A running server shows containers and TTL nodes as ordinary nodes. So a node that looks
	// ordinary may be of any kind.
	if e.special() && other.special() && e.ttl != other.ttl {
		in |= InKind
	}
	return in
}

func (e *entry) special() bool { return e.container || e.ttl != 0 }
