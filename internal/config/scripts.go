package config

import (
	"path/filepath"
	"regexp"
	"strings"
)

// warnOfScriptSwitches looks in the scripts that Apache's launchers read from
// beside zoo.cfg. zooid runs no script, so their switches would be lost silently.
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
		var variable string // the last that the script has set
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

func (l *loader) warnOfLostSwitch(at Origin, name, value string) {
	// A loader of its own tells what the switch would have done.
	trial := newLoader("")
	trial.addSwitch(at.Source, name+"="+value)
	if trial.applyFrom(0); trial.Settings[0].Treatment == Ignored && !strings.Contains(value, "$") {
		return
	}
	key := trial.Settings[0].Key
	if _, takesEffect := trial.index[key]; !takesEffect {
		return
	}
	switch s, given := l.given(key); {
	case !given && keepsCallersOut(key):
		l.fail(at, "zooid does not run this script, and without its -D%s would let in callers that Apache keeps out; "+
			"pass that to zooid serve, or in JVMFLAGS", name)
	case !given:
		l.warn(at, "zooid does not run this script, and was not given its -D%s; pass that to zooid serve, or in JVMFLAGS", name)
	case s.Origin.Line == 0 && s.value != value && !strings.Contains(value, "$"):
		l.warn(at, "zooid does not run this script, and was given another value for its -D%s", name)
	}
}

// keepsCallersOut reports whether a server that lacks the setting could start, and be more open.
func keepsCallersOut(key string) bool {
	return regexp.MustCompile(`^(sessionRequireClientSASLAuth|enforce\.auth\..*|DigestAuthenticationProvider\.enabled|` +
		`admin\.(enableServer|serverAddress|forceHttps|needClientAuth)|ssl\.(quorum\.)?(crl|ocsp|enabledProtocols|ciphersuites)|.*checkRevocation)$`).MatchString(key)
}
