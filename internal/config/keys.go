package config

import (
	"iter"
	"math"
	"strings"
	"time"
)

// A place says where Apache reads a key from: zoo.cfg, a -D switch, or both.
type place int

const (
	fileOnly     place = iota // only KEY in zoo.cfg
	fileOrSwitch              // KEY in zoo.cfg, or -Dzookeeper.KEY
	bareSwitch                // only -DKEY, without the zookeeper. prefix
	anywhere                  // KEY in zoo.cfg, -Dzookeeper.KEY or -DKEY
)

func (p place) takesSwitch(prefixed bool) bool {
	return p == anywhere || p == fileOrSwitch && prefixed || p == bareSwitch && !prefixed
}

// An action applies one setting to the loader's Config, or records why the setting is ignored or refused.
type action func(l *loader, s *Setting)

// A key describes one setting name that zooid recognizes, and how to apply it.
type key struct {
	// name is the setting's name. If it ends in *, it matches every setting that starts with the
	// text before the *.
	name  string
	place place
	apply action
	// secret keeps the value out of all messages.
	secret bool
}

// allKeys yields every key that zooid recognizes. If several match a name, the first one applies.
func allKeys() iter.Seq[key] {
	return func(yield func(key) bool) {
		for _, table := range []func() []key{fileKeys, switchKeys, sessionKeys, tlsKeys, authKeys, monitoringKeys, refusedKeys, ignoredKeys} {
			for _, k := range table() {
				if !yield(k) {
					return
				}
			}
		}
	}
}

func lookup(name string) (key, bool) {
	for k := range allKeys() {
		if stem, family := strings.CutSuffix(k.name, "*"); name == k.name || family && strings.HasPrefix(name, stem) {
			// A key that ends in * may also match the misspelt name of a password setting, so treat
			// the value as a secret. Server, group and weight lines are the exception.
			k.secret = k.secret || family && !isMembershipKey(stem)
			return k, true
		}
	}
	return key{}, false
}

func isKnown(name string) bool {
	_, known := lookup(name)
	return known
}

const (
	maxInt  = math.MaxInt32 // Java's Integer.MAX_VALUE
	maxPort = math.MaxUint16
	// maxMillis is the largest number of milliseconds that fits in a time.Duration.
	maxMillis = int64(math.MaxInt64 / time.Millisecond)
	maxKiB    = math.MaxInt64 >> 10
)

func millis(n int64) time.Duration { return time.Duration(n) * time.Millisecond }

// fileKeys returns the keys that Apache's zoo.cfg parser checks. A bad value for any of them is
// an error.
func fileKeys() []key {
	row := func(name string, apply action) key { return key{name: name, place: fileOnly, apply: apply} }
	return []key{
		row("dataDir", path(func(l *loader, v string) { l.Config.DataDir = v })),
		row("dataLogDir", path(func(l *loader, v string) { l.Config.DataLogDir = v })),
		row("dynamicConfigFile", path(func(l *loader, v string) { l.dynamicFile = v })),
		row("clientPort", number(0, maxPort, func(l *loader, n int64) { l.clientPort = int(n) })),
		row("clientPortAddress", setClientHost),
		row("tickTime", number(1, maxInt, func(l *loader, n int64) { l.Config.TickTime = millis(n) })),
		row("initLimit", number(0, maxInt, func(l *loader, n int64) { l.Config.InitLimit = int(n) })),
		row("syncLimit", number(0, maxInt, func(l *loader, n int64) { l.Config.SyncLimit = int(n) })),
		row("minSessionTimeout", number(-1, maxInt, func(l *loader, n int64) { l.Config.MinSessionTimeout = millis(n) })),
		row("maxSessionTimeout", number(-1, maxInt, func(l *loader, n int64) { l.Config.MaxSessionTimeout = millis(n) })),
		row("maxClientCnxns", number(-maxInt, maxInt, func(l *loader, n int64) { l.Config.MaxClientCnxns = int(max(n, 0)) })),
		row("autopurge.purgeInterval", setPurgeInterval),
		row("autopurge.snapRetainCount", number(-maxInt, maxInt, func(l *loader, n int64) { l.Config.SnapRetainCount = int(n) })),
		row("standaloneEnabled", boolean(func(l *loader, on bool) { l.standaloneEnabled = on })),
		row("quorumListenOnAllIPs", boolean(func(l *loader, on bool) { l.Config.QuorumListenOnAllIPs = on })),
		row("electionAlg", oneOf("3")),
		row("peerType", oneOf("participant", "observer")),
		row("server.*", addMember),
		row("group*", addGroup),
		row("weight*", addWeight),
		row("reconfigEnabled", boolean(func(l *loader, on bool) { l.Config.Reconfig.Enabled = on })),
		row("version", setMembershipVersion),
	}
}

// switchKeys returns the keys that Apache reads as Java system properties. Apache uses the
// default if it cannot parse such a value. zooid does the same, and adds a warning.
func switchKeys() []key {
	row := func(name string, apply action) key { return key{name: name, place: fileOrSwitch, apply: apply} }
	bare := func(name string, apply action) key { return key{name: name, place: bareSwitch, apply: apply} }
	return []key{
		row("zooid.silenceLimit", number(0, maxInt, func(l *loader, n int64) { l.Config.SilenceLimit = millis(n) })),
		row("zooid.memoryLimit", size(func(c *Config, bytes int64) { c.MemoryLimit = bytes })),
		row("zooid.keeper", boolean(func(l *loader, on bool) { l.Config.Keeper = on })),
		row("zooid.availabilityZone", func(l *loader, s *Setting) { l.Config.AvailabilityZone = s.value }),
		row("4lw.commands.whitelist", setWhitelist),
		row("multiAddress.enabled", boolean(func(l *loader, on bool) { l.Config.MultiAddress = on })),
		row("leaderServes", yesOrNo(func(c *Config) *bool { return &c.LeaderServes })),
		row("cnxTimeout", laxNumber(1, maxInt, func(c *Config, n int64) { c.CnxTimeout = millis(n) })),
		row("maxCnxns", laxNumber(-maxInt, maxInt, func(c *Config, n int64) { c.MaxCnxns = int(max(n, 0)) })),
		bare("jute.maxbuffer", laxNumber(1, maxInt, func(c *Config, n int64) { c.MaxBuffer = int(n) })),
		row("jute.maxbuffer.extrasize", laxNumber(-maxInt, maxInt, func(c *Config, n int64) { c.MaxBufferExtra = int(n) })),

		row("skipACL", yesOrNo(func(c *Config) *bool { return &c.SkipACL })),
		row("DigestAuthenticationProvider.enabled", laxBoolean(func(l *loader, on bool) { l.Config.DigestAuth = on })),
		row("DigestAuthenticationProvider.digestAlg", setDigestAlg),
		{name: "DigestAuthenticationProvider.superDigest", place: fileOrSwitch, apply: setSuperDigest, secret: true},

		row("enforceQuota", laxBoolean(func(l *loader, on bool) { l.Config.EnforceQuota = on })),
		row("extendedTypesEnabled", laxBoolean(func(l *loader, on bool) { l.Config.ExtendedTypes = on })),
		bare("znode.container.checkIntervalMs", laxNumber(1, maxInt, func(c *Config, n int64) { c.ContainerCheckInterval = millis(n) })),
		bare("znode.container.maxPerMinute", laxNumber(1, maxInt, func(c *Config, n int64) { c.ContainerMaxPerMinute = int(n) })),
		bare("znode.container.maxNeverUsedIntervalMs", laxNumber(0, maxMillis, func(c *Config, n int64) { c.ContainerMaxNeverUsed = millis(n) })),

		row("snapCount", laxNumber(-maxInt, maxInt, func(c *Config, n int64) { c.SnapCount = int(max(n, 2)) })),
		row("snapSizeLimitInKb", laxNumber(-maxKiB, maxKiB, func(c *Config, n int64) { c.SnapSizeLimit = max(n, 0) << 10 })),
		row("preAllocSize", laxNumber(-maxKiB, maxKiB, func(c *Config, n int64) { c.PreAllocSize = max(n, 0) << 10 })),
		row("snapshot.compression.method", setCompression),
		row("forceSync", yesOrNo(func(c *Config) *bool { return &c.ForceSync })),
		{name: "fsync.warningthresholdms", place: anywhere, apply: laxNumber(0, maxMillis, func(c *Config, n int64) { c.FsyncWarning = millis(n) })},
		row("digest.enabled", laxBoolean(func(l *loader, on bool) { l.Config.TreeDigest = on })),
		row("snapshot.trust.empty", laxBoolean(func(l *loader, on bool) { l.Config.TrustEmptySnapshot = on })),
		row("datadir.autocreate", laxBoolean(func(l *loader, on bool) { l.Config.AutoCreateDataDir = on })),
		row("db.autocreate", laxBoolean(func(l *loader, on bool) { l.Config.AutoCreateDB = on })),
	}
}
