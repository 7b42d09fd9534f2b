// Package jaas parses Java's login configuration (JAAS) files. The caller interprets the login
// modules and their options.
//
// A syntax error gives a line number and never quotes the file, because any word in it may be a password.
package jaas

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const maxFile = 16 << 20

// A File maps the name of each section to the login modules in that section.
type File map[string][]Module

// A Module is one login module entry in a section: a Java class name and its options.
type Module struct {
	Class   string
	Line    int
	Options map[string]string
}

// Load reads a JAAS file. Each ${name} in an option's value is replaced by properties[name].
func Load(path string, properties map[string]string) (File, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the JAAS file: %w", err)
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(f, unicode.BOMOverride(unicode.UTF8.NewDecoder())), maxFile+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the JAAS file: %w", err)
	}
	if len(text) > maxFile {
		return nil, fmt.Errorf("%s: a JAAS file may have 16 MiB at most", path)
	}
	file, err := parse(string(text), properties)
	if err != nil {
		return nil, fmt.Errorf("%s:%w", path, err)
	}
	return file, nil
}

func parse(text string, properties map[string]string) (File, error) {
	s := newScanner(text)
	file := File{}
	for s.kind != end {
		if _, repeated := file[s.text]; repeated {
			s.fail("this section's name is used twice; merge the two")
		}
		name := s.value("a section's name, such as Server")
		s.expect('{', "{ after the section's name")
		var modules []Module
		for s.kind == word {
			modules = append(modules, parseModule(s, properties))
		}
		s.expect('}', "a login module's class, or the } that ends the section")
		s.expect(';', "; after the } that ends the section")
		file[name] = modules
	}
	return file, s.err
}

func parseModule(s *scanner, properties map[string]string) Module {
	m := Module{Line: s.tokenLine, Options: map[string]string{}}
	m.Class = s.value("a login module's class")
	if !slices.Contains([]string{"required", "requisite", "sufficient", "optional"}, strings.ToLower(s.text)) {
		s.fail("expected required, requisite, sufficient or optional after the login module's class")
	}
	s.advance()
	for s.kind == word {
		name := s.value("an option's name")
		s.expect('=', "= after an option's name; put quotes around a value with blanks, and ; after a module's last option")
		value, ok := expand(s.text, properties)
		if !ok {
			s.fail("a value has a ${name} that is not defined; pass -Dname=VALUE")
		}
		s.value("an option's value; put it in double quotes")
		m.Options[name] = value
	}
	s.expect(';', "; after the module's last option, or double quotes around the value before")
	return m
}

func expand(value string, properties map[string]string) (string, bool) {
	var b strings.Builder
	for {
		before, after, opened := strings.Cut(value, "${")
		name, rest, closed := strings.Cut(after, "}")
		if !opened || !closed {
			return b.String() + value, true
		}
		replacement, ok := properties[name]
		if name == "/" {
			replacement, ok = "/", true
		}
		if !ok {
			return "", false
		}
		b.WriteString(before + replacement)
		value = rest
	}
}
