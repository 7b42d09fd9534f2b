package config

import (
	"slices"
	"strings"
)

// Sessions holds the settings of local sessions, read-only mode and passwords.
type Sessions struct {
	// Local enables local sessions, which only the client's own server knows of. It is always
	// false for a standalone server.
	Local bool
	// Upgrade lets a local session become a global one when the session creates an ephemeral
	// znode.
	Upgrade bool
	// ReadOnlyMode lets a server without a quorum serve read-only clients. It is always false
	// for a standalone server.
	ReadOnlyMode bool
	// Secret is a key that all servers share, and from which they derive session passwords. If
	// it is nil, the server uses Apache's passwords, which anyone can compute from the session
	// id.
	Secret []byte
	// IssueApache and AcceptApache make the server go on issuing and accepting the session
	// passwords that Apache would compute, while Secret is rolled out to a running ensemble.
	IssueApache, AcceptApache bool
}

const minSecretLength = 16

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
	text = trim(text)
	switch {
	case err != nil:
		l.fail(s.Origin, "%s %s cannot be read: %v", s.Key, s.Shown(), withoutPath(err))
	case len(text) < minSecretLength || len(splitLines(text)) > 1:
		l.fail(s.Origin, "%s %s must hold one line of at least %d characters; make it with: openssl rand -hex 32", s.Key, s.Shown(), minSecretLength)
	default:
		l.Config.Sessions.Secret = []byte(text)
	}
}

func setSessionSecretStage(l *loader, s *Setting) {
	oneOf("accept", "issue", "require")(l, s)
	stage := strings.ToLower(s.value)
	l.Config.Sessions.IssueApache, l.Config.Sessions.AcceptApache = stage == "accept", stage != "require"
}

func (l *loader) finalizeSessions() {
	s := &l.Config.Sessions
	// Apache allows the four-letter word isro whenever readonlymode.enabled is set, even on a
	// standalone server, where that setting has no other effect.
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
