package config

import "slices"

func (l *loader) finalizeKeeper() {
	if zone, given := l.given("zooid.availabilityZone"); given && !l.Config.Keeper {
		l.warn(zone.Origin, "%s has no effect; add zooid.keeper=true, or remove this line", zone.Key)
	}
	if _, given := l.given("4lw.commands.whitelist"); given || !l.Config.Keeper {
		return
	}
	// ClickHouse's system tables and its operators' probes send these words, which show only figures.
	for _, word := range []string{"ruok", "isro", "mntr", "dirs", "lgif", "ftfl", "apiv"} {
		if !slices.Contains(l.Config.FourLetterWords, word) {
			l.Config.FourLetterWords = append(l.Config.FourLetterWords, word)
		}
	}
}
