package wire

import "bytes"

// The opcodes that ClickHouse Keeper adds to ZooKeeper's protocol. They are never the type of a txn.
const (
	OpFilteredList      Op = 500
	OpCheckNotExists    Op = 501
	OpCreateIfNotExists Op = 502
	OpRemoveRecursive   Op = 503
	OpCheckStat         Op = 504
	OpTryRemove         Op = 505
	OpListWithData      Op = 506
	OpListRecursive     Op = 507
)

// IsKeeperWrite reports whether op is one of the operations that Keeper adds to a multi.
func (op Op) IsKeeperWrite() bool { return op >= OpCheckNotExists && op <= OpTryRemove }

// IsKeeperList reports whether op is one of the lists that Keeper adds.
func (op Op) IsKeeperList() bool {
	return op == OpFilteredList || op == OpListWithData || op == OpListRecursive
}

// MaxRemoved is the most nodes that the recursive removes of one request may delete, whatever
// limit they ask for. They make one txn, for which all other writes wait.
const MaxRemoved = 10_000

// The nodes from which a client learns what a server offers. They are in no snapshot or log.
const (
	KeeperPath           = "/keeper"
	FeatureFlagsPath     = KeeperPath + "/feature_flags"
	APIVersionPath       = KeeperPath + "/api_version"
	MaxRequestSizePath   = KeeperPath + "/max_request_size"
	AvailabilityZonePath = KeeperPath + "/availability_zone"
	KeeperConfigPath     = KeeperPath + "/config"
)

// IsDiscoveryPath reports whether path is that of a node of discovery, or is below one. An
// application may have had a node named /keeper before Keeper's dialect was turned on. If
// `keeperIsTaken` says so, that node and its other children stay the application's.
func IsDiscoveryPath(path []byte, keeperIsTaken func() bool) bool {
	rest, found := bytes.CutPrefix(path, []byte(KeeperPath))
	if !found || len(rest) > 0 && rest[0] != '/' {
		return false
	}
	if len(rest) > 0 {
		name, _, _ := bytes.Cut(rest[1:], []byte("/"))
		switch string(path[:len(KeeperPath)+1+len(name)]) {
		case FeatureFlagsPath, APIVersionPath, MaxRequestSizePath, AvailabilityZonePath, KeeperConfigPath:
			return true
		}
	}
	return !keeperIsTaken()
}

// A Feature is the number of one of Keeper's feature flags.
type Feature uint8

// Keeper's feature flags.
const (
	FeatureFilteredList Feature = iota
	FeatureMultiRead
	FeatureCheckNotExists
	FeatureCreateIfNotExists
	FeatureRemoveRecursive
	FeatureMultiWatches
	FeatureCheckStat
	FeaturePersistentWatches
	FeatureCreateWithStats
	FeatureTryRemove
	FeatureListWithData
	FeatureListRecursive
	FeatureCreateTTL
	FeatureCreateContainer
	FeatureMaxRequestSize

	// FeatureCount is the number of features.
	FeatureCount
)

// String returns Keeper's name for the feature.
func (f Feature) String() string {
	return [FeatureCount]string{
		"filtered_list", "multi_read", "check_not_exists", "create_if_not_exists", "remove_recursive", "multi_watches",
		"check_stat", "persistent_watches", "create_with_stats", "try_remove", "list_with_stat_and_data",
		"get_children_recursive", "create_ttl", "create_container", "max_request_size",
	}[f]
}

// Features is a set of features, encoded as the data of the node at FeatureFlagsPath.
type Features []byte

// FeaturesOf returns the set of the given features.
func FeaturesOf(list ...Feature) Features {
	set := make(Features, (FeatureCount+7)/8)
	for _, f := range list {
		set[f/8] |= 0x80 >> (f % 8)
	}
	return set
}

// Has reports whether f is in the set.
func (set Features) Has(f Feature) bool { return int(f/8) < len(set) && set[f/8]&(0x80>>(f%8)) != 0 }

// Extension names what a ClickHouse client has asked for with the protocol version of its handshake.
// It returns "" for ZooKeeper's own protocol.
func (h *Hello) Extension() string {
	switch h.Version {
	case 10:
		return "use_compression"
	case 11:
		return "use_xid_64"
	case 12:
		return "pass_opentelemetry_tracing_context"
	}
	return ""
}

// Matches reports whether s has the value of each field of `want` that is not -1.
func (s *Stat) Matches(want *Stat) bool {
	return matches(s.Czxid, want.Czxid) && matches(s.Mzxid, want.Mzxid) && matches(s.Pzxid, want.Pzxid) &&
		matches(s.Ctime, want.Ctime) && matches(s.Mtime, want.Mtime) && matches(s.EphemeralOwner, want.EphemeralOwner) &&
		matches(s.Version, want.Version) && matches(s.Cversion, want.Cversion) && matches(s.Aversion, want.Aversion) &&
		matches(s.DataLength, want.DataLength) && matches(s.NumChildren, want.NumChildren)
}

func matches[T int32 | int64](have, want T) bool { return want == -1 || have == want }
