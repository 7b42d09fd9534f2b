// Package config turns zoo.cfg, myid and -D switches into one validated Config.
package config

import (
	"time"

	"github.com/zooid/zooid/internal/core/quorum"
)

// Config is everything that one server is told at its start.
type Config struct {
	// ID is the server's myid. A standalone server has 1 unless a myid says otherwise.
	ID                  int64
	DataDir, DataLogDir string
	// ClientAddr is the host:port of the client listener; an empty host means every
	// interface. It is empty if there is only a port for TLS.
	ClientAddr string

	// Members lists the ensemble in order of id. It is empty for a standalone server.
	Members []quorum.Member
	// MembershipVersion is 0 unless a dynamic file's name gives one.
	MembershipVersion    int64
	Reconfig             Reconfig
	MultiAddress         bool
	QuorumListenOnAllIPs bool
	LeaderServes         bool

	TickTime             time.Duration
	InitLimit, SyncLimit int // ticks
	// SilenceLimit is how long zooid servers wait for a silent zooid peer.
	SilenceLimit time.Duration
	// CnxTimeout limits a dial to a peer.
	CnxTimeout                           time.Duration
	MinSessionTimeout, MaxSessionTimeout time.Duration

	MaxClientCnxns int // per address; 0 is unlimited
	MaxCnxns       int // in all; 0 is unlimited
	MaxBuffer      int // jute.maxbuffer
	MaxBufferExtra int // jute.maxbuffer.extrasize

	SkipACL       bool
	DigestAuth    bool   // DigestAuthenticationProvider.enabled
	DigestAlg     string // SHA1, SHA-256, ..., as Java names it
	SuperDigest   string
	ExtendedTypes bool
	EnforceQuota  bool

	ContainerCheckInterval time.Duration
	ContainerMaxPerMinute  int
	ContainerMaxNeverUsed  time.Duration // 0 is for ever

	SnapCount           int    // 0 unless set
	SnapSizeLimit       int64  // bytes; 0 unless set
	PreAllocSize        int64  // bytes; 0 unless set
	SnapshotCompression string // "", "gz" or "snappy"
	ForceSync           bool
	FsyncWarning        time.Duration
	TreeDigest          bool // digest.enabled
	TrustEmptySnapshot  bool
	AutoCreateDataDir   bool
	AutoCreateDB        bool
	PurgeInterval       time.Duration // 0 is off
	SnapRetainCount     int

	Sessions   Sessions
	TLS        TLS
	Auth       Auth
	Monitoring Monitoring

	// FourLetterWords is the whitelist; "*" allows all.
	FourLetterWords []string
}

// Default returns Apache's defaults. The caller fills in what has none:
// the directories, ClientAddr and, for an ensemble, Members and the two limits.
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

// The default bounds of a session's timeout.
const (
	minSessionTicks = 2
	maxSessionTicks = 20
)

// Self returns this server's line. A standalone server has none, and gets a
// voter with only its ID and ClientAddr.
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

// Membership returns the ensemble as it is at the start.
func (c *Config) Membership() *quorum.Membership {
	return &quorum.Membership{Members: c.Members, Version: c.MembershipVersion}
}
