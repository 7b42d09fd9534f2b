package config

import "strings"

// switchPrefix is put before a zoo.cfg key when the key is given as a -D switch.
const switchPrefix = "zookeeper."

func (l *loader) addSwitch(source, define string) {
	name, value, _ := strings.Cut(define, "=")
	inner, prefixed := strings.CutPrefix(name, switchPrefix)
	s := Setting{Key: inner, value: value, Origin: Origin{Source: source}}
	k, known := lookup(inner)
	switch {
	case known && k.place.takesSwitch(prefixed):
		l.put(s)
	case known:
		l.discard(s, "%q has no effect; use %s", "-D"+name, switchSpelling(inner))
	case prefixed || suggest(inner, switchSpelling) != "":
		l.discard(s, "unknown switch %q has no effect%s", "-D"+name, suggest(inner, switchSpelling))
	default:
		s.Treatment, s.Reason = Ignored, reasonJava
		l.Settings = append(l.Settings, s)
	}
}
