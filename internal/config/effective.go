package config

import (
	"fmt"
	"slices"
	"strings"
)

// Defaults returns the most important settings that the operator did not give, with their values
// in effect.
func (r *Report) Defaults() []Setting {
	c := r.Config
	yes := map[bool]string{true: "yes", false: "no"}
	var settings []Setting
	add := func(key string, value any) {
		if !slices.ContainsFunc(r.Settings, func(s Setting) bool { return s.Key == key && s.Treatment != Ignored }) {
			settings = append(settings, Setting{Key: key, value: fmt.Sprint(value), Origin: Origin{Source: "default"}})
		}
	}
	add("dataLogDir", c.DataLogDir)
	add("tickTime", c.TickTime.Milliseconds())
	add("minSessionTimeout", c.MinSessionTimeout.Milliseconds())
	add("maxSessionTimeout", c.MaxSessionTimeout.Milliseconds())
	add("maxClientCnxns", c.MaxClientCnxns)
	add("maxCnxns", c.MaxCnxns)
	add("jute.maxbuffer", c.MaxBuffer)
	add("4lw.commands.whitelist", strings.Join(c.FourLetterWords, ","))
	add("skipACL", yes[c.SkipACL])
	add("extendedTypesEnabled", c.ExtendedTypes)
	add("forceSync", yes[c.ForceSync])
	add("digest.enabled", c.TreeDigest)
	add("autopurge.purgeInterval", int(c.PurgeInterval.Hours()))
	add("autopurge.snapRetainCount", c.SnapRetainCount)
	if c.MemoryLimit > 0 {
		add("zooid.memoryLimit", fmt.Sprint(c.MemoryLimit>>10, "k"))
	}
	if len(c.Members) > 0 {
		add("leaderServes", yes[c.LeaderServes])
		add("cnxTimeout", c.CnxTimeout.Milliseconds())
		add("zooid.silenceLimit", c.SilenceLimit.Milliseconds())
	}
	return settings
}

// Masked is shown in place of a secret value.
const Masked = "********"

// Switches returns the -D switches that zooid does not ignore, as command-line arguments with
// their secrets masked.
func (r *Report) Switches() (args []string) {
	for _, s := range r.Settings {
		if s.Origin.Line > 0 || s.Treatment == Ignored {
			continue
		}
		name, value := switchPrefix+s.Key, s.value
		k, _ := lookup(s.Key)
		if k.place == bareSwitch {
			name = s.Key
		}
		if k.secret {
			value = Masked
		}
		args = append(args, "-D"+name+"="+value)
	}
	return args
}
