package config

import (
	"cmp"
	"errors"
	"io/fs"
	"strings"
)

// Sources are the places that settings come from. As in Apache, a setting in File overrides
// every -D switch, and the switches in Defines override every environment variable except
// _JAVA_OPTIONS.
type Sources struct {
	// File is the path of zoo.cfg. If it is empty and Guest is nil, Load configures a development
	// server: LocalSettings, client port 2181, and the data directory zooid-data.
	File string
	// Defines are the -D arguments, each as key=value.
	Defines []string
	// DefinesFrom is what messages give as the origin of Defines. Empty means "command line".
	DefinesFrom string
	// Getenv reads an environment variable. If Getenv is nil, the environment is taken to be empty.
	Getenv func(name string) string
	// Guest is set for a server that runs inside another program, and is otherwise nil.
	Guest *Guest
}

// LocalSettings is the part of zoo.cfg that all local development servers have in common.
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
	// fileOrigin is the configuration file as a whole. Problems with no line, such as a missing
	// setting, are reported there.
	fileOrigin Origin
	// index maps each key to the position in Settings of the setting that takes precedence for
	// that key.
	index map[string]int

	// The fields below hold settings that can be put into Config only once all the others are known.
	clientHost        string
	clientPort        int // -1 unless set
	standaloneEnabled bool
	dynamicFile       string
	memberLines       map[int64]memberLine
	groups, weights   map[int64]locatedNumber
	// guestID is Guest.ID, or 0.
	guestID int64
}

func newLoader(file string) *loader {
	return &loader{
		Report:            &Report{Config: Default()},
		fileOrigin:        Origin{Source: file},
		index:             map[string]int{},
		clientPort:        -1,
		standaloneEnabled: true,
		memberLines:       map[int64]memberLine{},
		groups:            map[int64]locatedNumber{},
		weights:           map[int64]locatedNumber{},
	}
}

// Load reads and checks a configuration. It changes no file and resolves no host name. The
// Report is never nil. The error joins the Report's Errors, one on each line.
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
	if src.Guest != nil {
		l.fileOrigin.Source, l.guestID = cmp.Or(src.File, src.DefinesFrom), src.Guest.ID
		l.addDefaults(src.Guest.Defaults, Origin{Source: src.DefinesFrom})
	} else if src.File == "" {
		l.fileOrigin.Source = "local defaults"
		l.addDefaults(LocalSettings+"clientPort=2181\ndataDir=zooid-data", l.fileOrigin)
	}
	getenv := src.Getenv
	if getenv == nil {
		getenv = func(string) string { return "" }
	}
	if src.File == "" && getenv("ZOOCFG")+getenv("ZOOCFGDIR") != "" {
		l.fail(l.fileOrigin, "ZOOCFG or ZOOCFGDIR is set, and no zoo.cfg was named; give its path, or unset them for a local server")
	}
	l.addEnvironment(getenv)
	for _, define := range src.Defines {
		l.addSwitch(cmp.Or(src.DefinesFrom, "command line"), define)
	}
	l.addOptions("_JAVA_OPTIONS", javaWords(getenv("_JAVA_OPTIONS")))
	if src.File != "" {
		settings, err := l.readFile(src.File)
		if err != nil {
			l.fail(l.fileOrigin, "cannot be read: %v; give the path of a zoo.cfg", withoutPath(err))
			return
		}
		for _, s := range settings {
			l.addFromFile(s)
		}
	}
	if src.Guest != nil {
		for _, s := range l.parseSettings(src.DefinesFrom, strings.Join(src.Guest.Lines, "\n")) {
			l.addFromFile(s)
		}
	}
	l.applyFrom(0)
	l.readDynamicFile()
	l.finalize()
	if src.Guest != nil {
		l.confine()
	} else {
		l.warnOfScriptSwitches(src.File)
	}
}

// addDefaults adds lines of zoo.cfg that every other source overrides. It must be called first.
func (l *loader) addDefaults(text string, origin Origin) {
	for _, p := range parseProperties(text) {
		l.put(Setting{Key: p.key, value: p.value, Origin: origin})
	}
}

// readFile returns a file's settings in order, duplicates included.
func (l *loader) readFile(path string) ([]Setting, error) {
	text, err := readText(path)
	if err != nil {
		return nil, err
	}
	return l.parseSettings(path, text), nil
}

func (l *loader) parseSettings(source, text string) (settings []Setting) {
	for _, p := range parseProperties(text) {
		s := Setting{Key: trim(p.key), value: trim(p.value), Origin: Origin{source, p.line}}
		if p.badEscape {
			l.fail(s.Origin, `\u must be followed by four hex digits; write a backslash as \\`)
			continue
		}
		if p.lostBackslash {
			l.warn(s.Origin, `a single backslash is an escape and vanishes; write \\ or /`)
		}
		settings = append(settings, s)
	}
	return settings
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
		// The line may be the end of a password that was wrapped, so do not quote it in the warning.
		l.warn(s.Origin, "this line sets nothing; write key=value, or start it with #")
	default:
		l.discard(s, "unknown key %q has no effect%s", s.Key, suggest(s.Key, spelling))
	}
}

// warnOfStrayText warns when a value contains something that was probably not meant to be part
// of it: a trailing comment, quotes, or UTF-8 that is read as ISO-8859-1.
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

// put records a setting. It replaces any earlier setting with the same key.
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

// discard records s as ignored, with a warning. It is for settings that Apache would drop silently.
func (l *loader) discard(s Setting, format string, args ...any) {
	l.warn(s.Origin, format, args...)
	s.Treatment, s.Reason = Ignored, l.Warnings[len(l.Warnings)-1].Text
	l.Settings = append(l.Settings, s)
}

// given returns the setting that takes precedence for the key, and reports whether the key was
// set at all. For a key that was not set, the returned Setting has the whole file as its Origin,
// for use in a message.
func (l *loader) given(key string) (Setting, bool) {
	if i, ok := l.index[key]; ok {
		return l.Settings[i], true
	}
	return Setting{Key: key, Origin: l.fileOrigin}, false
}

func (l *loader) origin(key string) Origin {
	s, _ := l.given(key)
	return s.Origin
}

// applyFrom applies l.Settings[first:], except for those that are already ignored or refused.
func (l *loader) applyFrom(first int) {
	for i := first; i < len(l.Settings); i++ {
		if s := &l.Settings[i]; s.Treatment == Applied {
			k, _ := lookup(s.Key)
			k.apply(l, s)
		}
	}
}

// withoutPath strips the path from a file error, for messages that already name the file.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}
