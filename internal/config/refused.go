package config

import (
	"strconv"
)

// refusedKeys returns the keys that turn on features that zooid lacks. Such a setting keeps the
// server from starting, because running without such a feature could let in clients that the
// operator meant to keep out, or split the ensemble.
func refusedKeys() []key {
	return []key{
		refusedKey("oraclePath", fileOnly, isSet, "a quorum oracle"),
		refusedKey("observerMasterPort", fileOnly, isPositive, "observers that sync from followers"),
		refusedKey("emulate353TTLNodes", fileOrSwitch, isTrue(laxBoolean), "the TTL nodes of ZooKeeper 3.5.3"),
	}
}

func refusedKey(name string, p place, isOn isOnFunc, feature string) key {
	return key{name: name, place: p, apply: refuse(isOn, feature)}
}

// An isOnFunc reports whether a setting's value turns its feature on.
type isOnFunc func(l *loader, s *Setting) bool

func isSet(_ *loader, s *Setting) bool { return s.value != "" }

func isPositive(_ *loader, s *Setting) bool {
	n, err := strconv.Atoi(s.value)
	return err != nil || n > 0
}

func isTrue(read func(func(*loader, bool)) action) isOnFunc {
	return func(l *loader, s *Setting) (on bool) {
		read(func(_ *loader, v bool) { on = v })(l, s)
		return on
	}
}

func refuse(isOn isOnFunc, feature string) action {
	return func(l *loader, s *Setting) {
		if isOn(l, s) {
			l.refuse(s, feature)
		}
	}
}

func (l *loader) refuse(s *Setting, feature string) {
	s.Treatment, s.Reason = Refused, "zooid does not support "+feature
	l.fail(s.Origin, "%s: %s, and it is unsafe to ignore; remove the setting, or keep this server on Apache ZooKeeper",
		EscapeValue(s.Key), s.Reason)
}
