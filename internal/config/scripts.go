package config

import (
	"path/filepath"
	"regexp"
	"strings"
)

// warnOfScriptSwitches looks for -D switches in java.env and the similar shell scripts next to
// zoo.cfg. Apache's start scripts source those files, but zooid runs no script, so those
// switches would otherwise be lost silently.
func (l *loader) warnOfScriptSwitches(file string) {
	if file == "" {
		return
	}
	comment := regexp.MustCompile(`(^|\s)#.*`)
	assignment := regexp.MustCompile(`^\s*(?:export\s+)?([A-Z_]+)\+?=`)
	define := regexp.MustCompile(`(?:^|[\s"'=(])-D([\w.-]+)(?:=["']?([^\s"';)\\]*))?`)
	for _, name := range []string{"java.env", "zookeeper-env.sh", "environment"} {
		path := filepath.Join(filepath.Dir(file), name)
		text, _ := readText(path)
		// variable is the shell variable that the script assigned most recently.
		var variable string
		for i, line := range splitLines(text) {
			line = comment.ReplaceAllString(line, "")
			if m := assignment.FindStringSubmatch(line); m != nil {
				variable = m[1]
			}
			for _, m := range define.FindAllStringSubmatch(line, -1) {
				if variable != "CLIENT_JVMFLAGS" {
					l.warnOfLostSwitch(Origin{path, i + 1}, m[1], m[2])
				}
			}
		}
	}
}

// warnOfLostSwitch reports a -D switch that was found in a shell script, unless the switch would
// have no effect or zooid was given the same setting. If a missing switch restricts access, the
// report is an error instead of a warning.
func (l *loader) warnOfLostSwitch(at Origin, name, value string) {
	// Apply the switch to a scratch loader, to see whether it would have had any effect.
	trial := newLoader("")
	trial.addSwitch(at.Source, name+"="+value)
	trial.applyFrom(0)
	if trial.Settings[0].Treatment == Ignored && !strings.Contains(value, "$") {
		return
	}
	key := trial.Settings[0].Key
	if _, takesEffect := trial.index[key]; !takesEffect {
		return
	}
	switch s, given := l.given(key); {
	case !given && restrictsAccess(key):
		l.fail(at, "zooid does not run this script, and without its -D%s would let in callers that Apache keeps out; "+
			"pass that to zooid serve, or in JVMFLAGS", name)
	case !given:
		l.warn(at, "zooid does not run this script, and was not given its -D%s; pass that to zooid serve, or in JVMFLAGS", name)
	case s.Origin.Line == 0 && s.value != value && !strings.Contains(value, "$"):
		l.warn(at, "zooid does not run this script, and was given another value for its -D%s", name)
	}
}

// restrictsAccess reports whether key is a security setting that keeps some callers out. Without
// such a setting the server would still start, but could let those callers in.
func restrictsAccess(key string) bool {
	return regexp.MustCompile(`^(sessionRequireClientSASLAuth|enforce\.auth\..*|DigestAuthenticationProvider\.enabled|` +
		`admin\.(enableServer|serverAddress|forceHttps|needClientAuth)|ssl\.(quorum\.)?(crl|ocsp|enabledProtocols|ciphersuites)|.*checkRevocation)$`).MatchString(key)
}
