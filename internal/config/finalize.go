package config

import (
	"math"
	"time"
)

// finalize runs after every setting has been applied. It derives the defaults that depend on
// other settings, and checks the rules that involve several settings.
func (l *loader) finalize() {
	c := l.Config
	if _, given := l.given("dataDir"); !given {
		l.fail(l.fileOrigin, "dataDir is missing; add dataDir=PATH, the directory for this server's data")
	}
	if c.DataLogDir == "" {
		c.DataLogDir = c.DataDir
	}
	if least := Default().SnapRetainCount; c.SnapRetainCount < least {
		l.warn(l.origin("autopurge.snapRetainCount"), "autopurge.snapRetainCount is raised to %d, the least allowed", least)
		c.SnapRetainCount = least
	}
	l.finalizeBuffers()
	l.finalizeSessionTimeouts()
	l.finalizeSecureAddr()
	l.finalizeMembership()
	l.finalizeTLS()
	l.finalizePeerLimits()
	l.finalizeSessions()
	l.finalizeKeeper()
	l.finalizeAuth()
	l.finalizeMonitoring()
}

func (l *loader) finalizeBuffers() {
	c := l.Config
	if s, given := l.given("jute.maxbuffer.extrasize"); !given || s.Treatment != Applied {
		c.MaxBufferExtra = c.MaxBuffer
	}
	// A txn is a little larger than its request, so allow at least 1 KiB extra. The total must
	// still fit in the signed 32-bit length that is sent on the wire.
	c.MaxBufferExtra = min(max(c.MaxBufferExtra, 1024), maxInt-c.MaxBuffer)
}

func (l *loader) finalizeSessionTimeouts() {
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

func (l *loader) finalizePeerLimits() {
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

// checkTicks reports whether initLimit or syncLimit has a usable value, and records an error if not.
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
