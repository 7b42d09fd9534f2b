package replica

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/zooid/zooid/internal/core/quorum"
	"github.com/zooid/zooid/internal/core/tree"
	"github.com/zooid/zooid/internal/protocol/txn"
	"github.com/zooid/zooid/internal/protocol/wire"
)

// discovery holds the nodes below /keeper, from which ClickHouse learns what this server offers. They
// are in a small tree of their own, so that every kind of read works on them, and no snapshot has them.
type discovery struct {
	// tree is nil unless the server serves Keeper's dialect.
	tree *tree.Tree
	// announced and members are what the nodes show.
	announced bool
	members   *quorum.Membership
}

// KeeperFeatures returns the features that this server announces to ClickHouse now, and the version of
// Keeper's API that older clients read in their place.
func (r *Replica) KeeperFeatures() (features wire.Features, apiVersion int) {
	if !r.discovery.announced {
		return wire.FeaturesOf(), 0
	}
	return wire.FeaturesOf(
		wire.FeatureFilteredList, wire.FeatureMultiRead, wire.FeatureCheckNotExists, wire.FeatureCreateIfNotExists,
		wire.FeatureRemoveRecursive, wire.FeatureMultiWatches, wire.FeatureCheckStat, wire.FeatureTryRemove,
		wire.FeatureListWithData, wire.FeatureListRecursive, wire.FeatureMaxRequestSize,
	), 2
}

// updateDiscovery brings the nodes of discovery up to date. It must run before each serving lease begins.
func (r *Replica) updateDiscovery() {
	d := &r.discovery
	if d.tree == nil {
		return
	}
	members, _ := r.node.Membership()
	announced := r.node.KeeperEverywhere()
	if announced == d.announced && members == d.members {
		return
	}
	if announced && !d.announced {
		r.env.Log.Info("announcing ClickHouse Keeper's features")
	} else if !announced && (d.announced || d.members == nil) {
		r.env.Log.Warn("not announcing ClickHouse Keeper's features until every voter is known to run zooid with zooid.keeper=true")
	}
	d.announced, d.members = announced, members
	features, apiVersion := r.KeeperFeatures()

	r.treeLock.Lock()
	defer r.treeLock.Unlock()
	r.publish(wire.KeeperPath, []byte{})
	r.publish(wire.FeatureFlagsPath, features)
	r.publish(wire.APIVersionPath, []byte(strconv.Itoa(apiVersion)))
	r.publish(wire.MaxRequestSizePath, []byte(strconv.Itoa(r.cfg.MaxBuffer)))
	r.publish(wire.AvailabilityZonePath, append([]byte{}, r.cfg.AvailabilityZone...))
	r.publish(wire.KeeperConfigPath, keeperConfig(members))
	r.hub.Announced()
}

// publish creates or changes one node of discovery.
func (r *Replica) publish(path string, data []byte) {
	t := r.discovery.tree
	change := txn.Change{Type: wire.OpCreate, Path: []byte(path), Data: data, ACL: wire.WorldACL(wire.PermRead), Version: -1}
	if n := t.Lookup(change.Path); n != 0 {
		if bytes.Equal(t.Data(n), data) {
			return
		}
		change.Type, change.Version = wire.OpSetData, t.Meta(n).Version+1
	}
	// The change gets a zxid just above the last applied txn. So a client that restores a watch after
	// a reconnect finds the node newer than anything it has seen, and gets the event.
	// The node's ctime and mtime stay 0. That lets a client tell it from a node that a user has
	// created at the same path.
	zxid := r.history.Tree().Zxid()
	x := txn.Txn{Header: txn.Header{Zxid: zxid + 1}, Changes: []txn.Change{change}}
	t.Apply(&x, func(e *tree.Effect) {
		if e.Op == wire.OpSetData {
			r.hub.FireWatches(zxid, e)
		}
	})
}

// keeperConfig returns the membership in Keeper's form.
func keeperConfig(members *quorum.Membership) []byte {
	var lines [][]byte
	for _, m := range members.Members {
		role, priority := "participant", min(m.VotingWeight(), 1)
		if m.Observer {
			role = "learner"
		}
		// A standalone server has no address for peers.
		if m.QuorumAddr != "" {
			lines = append(lines, fmt.Appendf(nil, "server.%d=%s;%s;%d", m.ID, m.QuorumAddrs()[0], role, priority))
		}
	}
	return bytes.Join(lines, []byte("\n"))
}

func (r *Replica) closeDiscovery() {
	if t := r.discovery.tree; t != nil {
		r.treeLock.Lock()
		defer r.treeLock.Unlock()
		r.hub.CloseAll()
		t.Close()
	}
}
