package config

import (
	"slices"
	"strings"
)

// Sessions holds the settings of local sessions, read-only mode and passwords.
type Sessions struct {
	// Local and ReadOnlyMode are off for a standalone server.
	Local, Upgrade, ReadOnlyMode bool
	// The rest is as in session.Passwords.
	Secret                    []byte
	IssueApache, AcceptApache bool
}

const leastSecret = 16

func sessionKeys() []key {
	return []key{
		{name: "localSessionsEnabled", place: fileOnly, apply: boolean(func(l *loader, on bool) { l.Config.Sessions.Local = on })},
		{name: "localSessionsUpgradingEnabled", place: fileOnly, apply: boolean(func(l *loader, on bool) { l.Config.Sessions.Upgrade = on })},
		{name: "readonlymode.enabled", place: bareSwitch, apply: laxBoolean(func(l *loader, on bool) { l.Config.Sessions.ReadOnlyMode = on })},
		{name: "zooid.sessionSecretFile", place: fileOrSwitch, apply: readSessionSecret},
		{name: "zooid.sessionSecretStage", place: fileOrSwitch, apply: setSessionSecretStage},
	}
}

func readSessionSecret(l *loader, s *Setting) {
	text, err := readText(s.value)
	switch text = trim(text); {
	case err != nil:
		l.fail(s.Origin, "%s %s cannot be read: %v", s.Key, s.Shown(), cause(err))
	case len(text) < leastSecret || len(splitLines(text)) > 1:
		l.fail(s.Origin, "%s %s must hold one line of at least %d characters; make it with: openssl rand -hex 32", s.Key, s.Shown(), leastSecret)
	default:
		l.Config.Sessions.Secret = []byte(text)
	}
}

func setSessionSecretStage(l *loader, s *Setting) {
	oneOf("accept", "issue", "require")(l, s)
	stage := strings.ToLower(s.value)
	l.Config.Sessions.IssueApache, l.Config.Sessions.AcceptApache = stage == "accept", stage != "require"
}

func (l *loader) settleSessions() {
	s := &l.Config.Sessions
	// Apache allows isro whenever the switch is on, even on a standalone server, where it has no other effect.
	if s.ReadOnlyMode && !slices.Contains(l.Config.FourLetterWords, "isro") {
		l.Config.FourLetterWords = append(l.Config.FourLetterWords, "isro")
	}
	if len(l.Config.Members) == 0 {
		s.Local, s.ReadOnlyMode = false, false
	}
	if s.ReadOnlyMode && !s.Local {
		l.warn(l.origin("readonlymode.enabled"), "read-only mode can make no session; set localSessionsEnabled=true")
	}
	_, hasFile := l.given("zooid.sessionSecretFile")
	if stage, given := l.given("zooid.sessionSecretStage"); given && !hasFile {
		l.fail(stage.Origin, "%s is set without a secret; add zooid.sessionSecretFile, or remove this line", stage.Key)
	}
}
