package config

import (
	"fmt"
	"strconv"
	"strings"
)

// A Report is the result of Load: the Config, each setting that was given, and the problems found.
type Report struct {
	// Config may be used to run a server only if Errors is empty.
	Config *Config
	// Settings lists each key that was given, with the value that took precedence. Every other
	// key has its default.
	Settings []Setting
	Warnings []Problem
	Errors   []Problem
}

// An Origin says where a setting was given.
type Origin struct {
	Source string // a file's path, an environment variable's name, or "command line"
	Line   int    // 0 outside a file
}

func (o Origin) String() string {
	if o.Line == 0 {
		return o.Source
	}
	return fmt.Sprintf("%s:%d", o.Source, o.Line)
}

// A Problem is a warning or an error about the configuration. It says where something is wrong,
// what is wrong, and what to do. It never contains a secret.
type Problem struct {
	Origin Origin
	Text   string
}

func (p Problem) Error() string { return p.Origin.String() + ": " + p.Text }

// A Treatment is what zooid does with a setting.
type Treatment int

const (
	// Applied settings have the effect that they have in Apache.
	Applied Treatment = iota
	// Ignored settings have no effect, and the server is safe without them.
	Ignored
	// Refused settings turn on a feature that zooid lacks, and keep the server from starting.
	Refused
)

// A Setting is one key that was given.
type Setting struct {
	// Key is spelled as in zoo.cfg, without the "zookeeper." prefix of a -D switch.
	Key       string
	Origin    Origin
	Treatment Treatment
	Reason    string // why it is ignored or refused

	value string // may be a secret
}

// Shown returns the value in quotes, or a placeholder if it may be a secret.
func (s Setting) Shown() string {
	// A value that contains = has probably absorbed the next setting, which could be a password.
	if k, known := lookup(s.Key); !known || k.secret || strings.Contains(s.value, "=") {
		return "(hidden)"
	}
	return strconv.Quote(s.value)
}

// String formats the setting without revealing a secret value.
func (s Setting) String() string { return fmt.Sprintf("%q=%s (%s)", s.Key, s.Shown(), s.Origin) }

func (r *Report) warn(at Origin, format string, args ...any) {
	r.Warnings = append(r.Warnings, Problem{at, fmt.Sprintf(format, args...)})
}

func (r *Report) fail(at Origin, format string, args ...any) {
	r.Errors = append(r.Errors, Problem{at, fmt.Sprintf(format, args...)})
}
