package config

import (
	"math"
	"time"
)

// settle derives the defaults that depend on other settings, and checks the
// rules that span several.
func (l *loader) settle() {
	c := l.Config
	if _, given := l.given("dataDir"); !given {
		l.fail(l.whole, "dataDir is missing; add dataDir=PATH, the directory for this server's data")
	}
	if c.DataLogDir == "" {
		c.DataLogDir = c.DataDir
	}
	if least := Default().SnapRetainCount; c.SnapRetainCount < least {
		l.warn(l.origin("autopurge.snapRetainCount"), "autopurge.snapRetainCount is raised to %d, the least allowed", least)
		c.SnapRetainCount = least
	}
	l.settleBuffers()
	l.settleSessionTimeouts()
	l.settleSecureAddr()
	l.settleMembership()
	l.settleTLS()
	l.settlePeerLimits()
	l.settleSessions()
	l.settleAuth()
	l.settleMonitoring()
}

func (l *loader) settleBuffers() {
	c := l.Config
	if s, given := l.given("jute.maxbuffer.extrasize"); !given || s.Treatment != Applied {
		c.MaxBufferExtra = c.MaxBuffer
	}
	// A txn is a little larger than its request, and a length on the wire has 31 bits.
	c.MaxBufferExtra = min(max(c.MaxBufferExtra, 1024), maxInt-c.MaxBuffer)
}

func (l *loader) settleSessionTimeouts() {
	c := l.Config
	if _, given := l.given("minSessionTimeout"); !given || c.MinSessionTimeout < 0 {
		c.MinSessionTimeout = min(minSessionTicks*c.TickTime, millis(maxInt))
	}
	blame, given := l.given("maxSessionTimeout")
	if !given || c.MaxSessionTimeout < 0 {
		c.MaxSessionTimeout = min(maxSessionTicks*c.TickTime, millis(maxInt))
		blame, _ = l.given("minSessionTimeout")
	}
	switch {
	case c.MinSessionTimeout > c.MaxSessionTimeout:
		l.fail(blame.Origin, "minSessionTimeout (%d ms) is above maxSessionTimeout (%d ms); set both, in that order of size",
			c.MinSessionTimeout.Milliseconds(), c.MaxSessionTimeout.Milliseconds())
	case c.MaxSessionTimeout == 0:
		l.fail(blame.Origin, "maxSessionTimeout is 0, so no session could live; raise it, or remove the line")
	}
}

func (l *loader) settlePeerLimits() {
	c := l.Config
	const leastSilence = 200 * time.Millisecond
	silence, silenceGiven := l.given("zooid.silenceLimit")
	if c.SilenceLimit < leastSilence {
		l.warn(silence.Origin, "zooid.silenceLimit is raised to %d ms, the least allowed", leastSilence.Milliseconds())
		c.SilenceLimit = leastSilence
	}
	if len(c.Members) == 0 {
		return
	}
	l.checkTicks("initLimit", c.InitLimit, "10, the ticks that a server may take to join the leader")
	if !l.checkTicks("syncLimit", c.SyncLimit, "5, the ticks for which a peer may be silent") {
		return
	}
	if most := time.Duration(c.SyncLimit) * c.TickTime; c.SilenceLimit > most {
		if silenceGiven {
			l.warn(silence.Origin, "zooid.silenceLimit is lowered to %d ms, which is syncLimit ticks", most.Milliseconds())
		}
		c.SilenceLimit = most
	}
}

// checkTicks reports whether a limit that an ensemble needs is usable.
func (l *loader) checkTicks(key string, ticks int, example string) bool {
	switch {
	case ticks == 0:
		l.fail(l.origin(key), "an ensemble needs %s; set, for example, %[1]s=%s", key, example)
	case time.Duration(ticks) > math.MaxInt64/2/l.Config.TickTime:
		l.fail(l.origin(key), "%s ticks are more than a century; lower it, or tickTime", key)
	default:
		return true
	}
	return false
}
