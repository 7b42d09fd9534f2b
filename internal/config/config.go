// Package config turns zoo.cfg, myid and Java-style -D switches into one validated Config. It
// also parses reconfig requests, and stores the memberships that result from them.
//
// Settings are read as Apache ZooKeeper reads them. Each one is applied, ignored because that is
// safe, or refused because zooid lacks the feature, and the Report says which. No message shows
// a secret. Loading changes no file and resolves no host name. The caller prints the Report, and
// opens the key stores and the JAAS file.
package config

import (
	"time"

	"github.com/zooid/zooid/internal/core/quorum"
)

// Config holds all the settings of one server, as they were at startup.
type Config struct {
	// ID is the number in the myid file. A standalone server without that file has the ID 1.
	ID                  int64
	DataDir, DataLogDir string
	// ClientAddr is the host:port of the plain client listener. An empty host means every
	// interface. ClientAddr is empty if the server has only a TLS client port.
	ClientAddr string

	// Members lists the ensemble in order of id. It is empty for a standalone server.
	Members []quorum.Member
	// MembershipVersion is the version of the list in Members. It normally comes from the hex
	// suffix of the dynamic configuration file's name. It is 0 if no version was given.
	MembershipVersion    int64
	Reconfig             Reconfig
	MultiAddress         bool
	QuorumListenOnAllIPs bool
	LeaderServes         bool

	TickTime             time.Duration
	InitLimit, SyncLimit int // in units of TickTime
	// SilenceLimit is how long a zooid server waits for a silent zooid peer before giving up on
	// that peer.
	SilenceLimit time.Duration
	// MemoryLimit is the tree's size in memory, in bytes, from which it may not grow. 0 means no limit.
	MemoryLimit int64
	// Keeper turns on ClickHouse Keeper's dialect of the client protocol.
	Keeper bool
	// AvailabilityZone is the zone that the server names to ClickHouse clients.
	AvailabilityZone string
	// CnxTimeout is the time allowed for connecting to a peer.
	CnxTimeout                           time.Duration
	MinSessionTimeout, MaxSessionTimeout time.Duration

	MaxClientCnxns int // connections from one IP address; 0 means no limit
	MaxCnxns       int // client connections in total; 0 means no limit
	MaxBuffer      int // jute.maxbuffer: the largest request, in bytes
	MaxBufferExtra int // jute.maxbuffer.extrasize: how much larger than MaxBuffer a txn may be

	SkipACL       bool
	DigestAuth    bool   // DigestAuthenticationProvider.enabled
	DigestAlg     string // the hash for digest passwords, by its Java name, such as SHA1 or SHA-256
	SuperDigest   string
	ExtendedTypes bool
	EnforceQuota  bool

	ContainerCheckInterval time.Duration
	ContainerMaxPerMinute  int
	// ContainerMaxNeverUsed is how long a container znode that never had a child is kept. 0
	// means for ever.
	ContainerMaxNeverUsed time.Duration

	SnapCount           int    // txns between snapshots; 0 if not set
	SnapSizeLimit       int64  // bytes of log between snapshots; 0 if not set
	PreAllocSize        int64  // bytes by which a log file is extended; 0 if not set
	SnapshotCompression string // "", "gz" or "snappy"
	ForceSync           bool
	FsyncWarning        time.Duration
	TreeDigest          bool // digest.enabled
	TrustEmptySnapshot  bool
	AutoCreateDataDir   bool
	AutoCreateDB        bool
	PurgeInterval       time.Duration // 0 turns automatic purging off
	SnapRetainCount     int

	Sessions   Sessions
	TLS        TLS
	Auth       Auth
	Monitoring Monitoring

	// FourLetterWords lists the four-letter words that the server answers. "*" allows all of them.
	FourLetterWords []string
}

// Default returns Apache's defaults. The caller must fill in the settings that have no default:
// the directories and ClientAddr, and for an ensemble also Members, InitLimit and SyncLimit.
func Default() *Config {
	const tick = 3 * time.Second
	return &Config{
		ID:                     1,
		LeaderServes:           true,
		TickTime:               tick,
		SilenceLimit:           time.Second,
		CnxTimeout:             5 * time.Second,
		MinSessionTimeout:      minSessionTicks * tick,
		MaxSessionTimeout:      maxSessionTicks * tick,
		MaxClientCnxns:         60,
		MaxBuffer:              0xfffff,
		MaxBufferExtra:         0xfffff,
		DigestAuth:             true,
		DigestAlg:              "SHA1",
		ContainerCheckInterval: time.Minute,
		ContainerMaxPerMinute:  10000,
		ForceSync:              true,
		FsyncWarning:           time.Second,
		TreeDigest:             true,
		AutoCreateDataDir:      true,
		AutoCreateDB:           true,
		SnapRetainCount:        3,
		FourLetterWords:        []string{"srvr"},
	}
}

// These are the default lower and upper bounds of a session timeout, in ticks.
const (
	minSessionTicks = 2
	maxSessionTicks = 20
)

// Self returns this server's entry in Members, or its last known entry if it is not a member.
// For a standalone server it returns a voter that has only an ID and a ClientAddr.
func (c *Config) Self() quorum.Member {
	for _, m := range c.Members {
		if m.ID == c.ID {
			return m
		}
	}
	if own := c.Reconfig.Unlisted; own.QuorumAddr != "" {
		return own
	}
	return quorum.Member{ID: c.ID, ClientAddr: c.ClientAddr}
}

// Membership returns the ensemble's membership at startup.
func (c *Config) Membership() *quorum.Membership {
	return &quorum.Membership{Members: c.Members, Version: c.MembershipVersion}
}
