package config

import (
	"cmp"
	"errors"
	"io/fs"
	"strings"
)

// Sources are the places that settings come from. As in Java, the file overrides
// every switch, and Defines override every variable but _JAVA_OPTIONS.
type Sources struct {
	// File is the path of zoo.cfg. Without one, Load describes a server for
	// local use: LocalSettings, on port 2181, with its data in zooid-data.
	File string
	// Defines are the -D arguments, each as key=value.
	Defines []string
	// DefinesFrom, unless empty, is their origin in place of the command line.
	DefinesFrom string
	// Getenv reads the environment. If it is nil, there is none.
	Getenv func(name string) string
}

// LocalSettings is the zoo.cfg text that servers for development share.
const LocalSettings = `clientPortAddress=127.0.0.1
maxClientCnxns=0
extendedTypesEnabled=true
4lw.commands.whitelist=*
autopurge.purgeInterval=1
admin.serverAddress=127.0.0.1
admin.rateLimiterIntervalInMS=0
zooid.openAdmin=true
`

// A loader holds the state of one Load.
type loader struct {
	*Report
	whole Origin         // blamed for a setting that is missing
	index map[string]int // key -> position in Settings

	// Settings that reach Config only together with others.
	clientHost        string
	clientPort        int // -1 unless set
	standaloneEnabled bool
	dynamicFile       string
	memberLines       map[int64]memberLine
	groups, weights   map[int64]figure
}

func newLoader(file string) *loader {
	return &loader{
		Report:            &Report{Config: Default()},
		whole:             Origin{Source: file},
		index:             map[string]int{},
		clientPort:        -1,
		standaloneEnabled: true,
		memberLines:       map[int64]memberLine{},
		groups:            map[int64]figure{},
		weights:           map[int64]figure{},
	}
}

// Load reads and checks a configuration. It changes no file and resolves no
// name. The report is never nil; the error joins its Errors, one to a line.
func Load(src Sources) (*Report, error) {
	l := newLoader(src.File)
	l.load(src)
	var errs []error
	for _, p := range l.Errors {
		errs = append(errs, p)
	}
	return l.Report, errors.Join(errs...)
}

func (l *loader) load(src Sources) {
	if src.File == "" {
		l.whole.Source = "local defaults"
		for _, p := range parseProperties(LocalSettings + "clientPort=2181\ndataDir=zooid-data") {
			l.put(Setting{Key: p.key, value: p.value, Origin: l.whole})
		}
	}
	getenv := src.Getenv
	if getenv == nil {
		getenv = func(string) string { return "" }
	}
	if src.File == "" && getenv("ZOOCFG")+getenv("ZOOCFGDIR") != "" {
		l.fail(l.whole, "ZOOCFG or ZOOCFGDIR is set, and no zoo.cfg was named; give its path, or unset them for a local server")
	}
	l.addEnvironment(getenv)
	for _, define := range src.Defines {
		l.addSwitch(cmp.Or(src.DefinesFrom, "command line"), define)
	}
	l.addOptions("_JAVA_OPTIONS", javaWords(getenv("_JAVA_OPTIONS")))
	if src.File != "" {
		settings, err := l.readFile(src.File)
		if err != nil {
			l.fail(l.whole, "cannot be read: %v; give the path of a zoo.cfg", cause(err))
			return
		}
		for _, s := range settings {
			l.addFromFile(s)
		}
	}
	l.applyFrom(0)
	l.readDynamicFile()
	l.settle()
	l.warnOfScriptSwitches(src.File)
}

// readFile returns a file's settings in order, duplicates included.
func (l *loader) readFile(path string) ([]Setting, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	var settings []Setting
	for _, p := range parseProperties(text) {
		s := Setting{Key: trim(p.key), value: trim(p.value), Origin: Origin{path, p.line}}
		if p.badEscape {
			l.fail(s.Origin, `\u must be followed by four hex digits; write a backslash as \\`)
			continue
		}
		if p.lostSlash {
			l.warn(s.Origin, `a single backslash is an escape and vanishes; write \\ or /`)
		}
		settings = append(settings, s)
	}
	return settings, nil
}

func (l *loader) addFromFile(s Setting) {
	k, known := lookup(s.Key)
	inner, prefixed := strings.CutPrefix(s.Key, switchPrefix)
	switch {
	case known && k.place == bareSwitch:
		l.discard(s, "%s has no effect in this file; pass it as -D%[1]s=VALUE", s.Key)
	case known:
		l.warnOfStrayText(s, k)
		l.put(s)
	case prefixed && isKnown(inner):
		l.discard(s, "%q has no effect, because keys in this file get that prefix anyway; write %s", s.Key, spelling(inner))
	case s.value == "":
		// It may be the tail of a wrapped password, so the text stays out of the log.
		l.warn(s.Origin, "this line sets nothing; write key=value, or start it with #")
	default:
		l.discard(s, "unknown key %q has no effect%s", s.Key, suggest(s.Key, spelling))
	}
}

// warnOfStrayText points out text that is part of a value although its writer
// is unlikely to have meant that.
func (l *loader) warnOfStrayText(s Setting, k key) {
	switch {
	case k.secret:
	case strings.Contains(s.value, "#"):
		l.warn(s.Origin, "# starts no comment inside a line, so the value is %s; put the comment on its own line", s.Shown())
	case strings.HasPrefix(s.value, `"`) || strings.HasPrefix(s.value, "'"):
		l.warn(s.Origin, "the quotes are part of the value %s; remove them", s.Shown())
	case isMisreadUTF8(s.value):
		l.warn(s.Origin, `the file is read as ISO-8859-1, as Apache reads it, so the value is %s; `+
			`write other characters than ASCII as \uXXXX`, s.Shown())
	}
}

// put records a setting, in place of an earlier one with its key.
func (l *loader) put(s Setting) {
	i, given := l.index[s.Key]
	if !given {
		l.index[s.Key] = len(l.Settings)
		l.Settings = append(l.Settings, s)
		return
	}
	old := l.Settings[i]
	if old.Origin.Line > 0 && old.value != s.value {
		l.warn(s.Origin, "%q is also set on line %d, and the last one wins; remove one", s.Key, old.Origin.Line)
	}
	l.Settings[i] = s
}

// discard warns of a setting that Apache would drop without a word.
func (l *loader) discard(s Setting, format string, args ...any) {
	l.warn(s.Origin, format, args...)
	s.Treatment, s.Reason = Ignored, l.Warnings[len(l.Warnings)-1].Text
	l.Settings = append(l.Settings, s)
}

// given returns the setting that won for a key. If there is none, the result
// has the origin to blame for that.
func (l *loader) given(key string) (Setting, bool) {
	if i, ok := l.index[key]; ok {
		return l.Settings[i], true
	}
	return Setting{Key: key, Origin: l.whole}, false
}

func (l *loader) origin(key string) Origin {
	s, _ := l.given(key)
	return s.Origin
}

// applyFrom gives effect to the settings from position first on.
func (l *loader) applyFrom(first int) {
	for i := first; i < len(l.Settings); i++ {
		if s := &l.Settings[i]; s.Treatment == Applied {
			k, _ := lookup(s.Key)
			k.apply(l, s)
		}
	}
}

// cause drops the path from a file error, for messages that name it already.
func cause(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
