package replica

import (
	"maps"
	"slices"
	"strings"

	"github.com/zooid/zooid/internal/core/tree"
)

// maxNamespaces limits how many namespaces (children of the root znode) get metrics. Clients
// choose the names, so there could otherwise be any number.
const maxNamespaces = 1000

// A Namespace is a child of the root znode, with the totals of all the quotas at and below it.
type Namespace struct {
	Name string
	// Limit adds up each quota's hard limit, or its soft limit if it has no hard one.
	// As in Apache, a quota with neither adds -1.
	Limit tree.Usage
	Used  tree.Usage
	// Refused counts the writes that this server, as leader, has refused for exceeding one of
	// these quotas.
	Refused int64
}

// Namespaces returns the namespaces that have a quota, sorted by name.
func (r *Replica) Namespaces() (list []Namespace) {
	limit := func(hard, soft int64) int64 {
		if hard >= 0 {
			return hard
		}
		return soft
	}
	sums := map[string]Namespace{}
	for limited, q := range r.history.Tree().Quotas() {
		name := namespaceOf(limited)
		sums[name] = Namespace{
			Name: name, Refused: r.overQuota[name], Used: sums[name].Used.Plus(q.Used),
			Limit: sums[name].Limit.Plus(tree.Usage{Count: limit(q.Hard.Count, q.Soft.Count), Bytes: limit(q.Hard.Bytes, q.Soft.Bytes)}),
		}
	}
	for _, name := range slices.Sorted(maps.Keys(sums))[:min(len(sums), maxNamespaces)] {
		list = append(list, sums[name])
	}
	return list
}

func (r *Replica) noteOverQuota(limited string) {
	if r.overQuota == nil {
		r.overQuota = map[string]int64{}
	}
	if name := namespaceOf(limited); len(r.overQuota) < maxNamespaces || r.overQuota[name] > 0 {
		r.overQuota[name]++
	}
}

func namespaceOf(path string) string {
	name, _, _ := strings.Cut(path[1:], "/")
	return name
}
