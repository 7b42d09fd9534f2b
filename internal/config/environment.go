package config

import (
	"fmt"
	"slices"
	"strings"
)

// This file reads the -D switches that an Apache server would get from environment variables.

// addEnvironment adds the switches from the environment variables that Java and zkServer.sh
// apply before the command line. It reads the variables in the order in which they are applied,
// so a later switch overrides an earlier one.
func (l *loader) addEnvironment(getenv func(string) string) {
	for _, variable := range []string{"JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS"} {
		l.addOptions(variable, javaWords(getenv(variable)))
	}
	if variable := "ZOO_DATADIR_AUTOCREATE_DISABLE"; getenv(variable) != "" {
		l.addSwitch(variable, "zookeeper.datadir.autocreate=false")
	}
	// zkServer.sh splits these variables at white space, and does not interpret quotes.
	for _, variable := range []string{"SERVER_JVMFLAGS", "JVMFLAGS"} {
		l.addOptions(variable, strings.Fields(getenv(variable)))
	}
}

func (l *loader) addOptions(variable string, options []string) {
	defines, err := definesIn(options)
	if err != nil {
		l.fail(Origin{Source: variable}, "%v; it may hold switches that protect this server, so mend it or remove the option", err)
	}
	for _, define := range defines {
		l.addSwitch(variable, define)
	}
}

// JavaSwitches returns, as key=value, the -D switches that a JVM would get from the given
// options and environment. A later switch overrides an earlier one.
func JavaSwitches(options []string, getenv func(string) string) ([]string, error) {
	variable := func(name string) []string { return javaWords(getenv(name)) }
	return definesIn(slices.Concat(variable("JAVA_TOOL_OPTIONS"), variable("JDK_JAVA_OPTIONS"), options, variable("_JAVA_OPTIONS")))
}

// definesIn returns, as key=value, the -D switches among a JVM's options. If an option names a
// file of further options, the switches in that file are included.
func definesIn(options []string) (defines []string, err error) {
	// Expand @FILE first, because such a file may contain -XX:VMOptionsFile. A VMOptionsFile
	// cannot refer to further files.
	for _, prefix := range []string{"@", "-XX:VMOptionsFile="} {
		var expanded []string
		for _, option := range options {
			path, isFile := strings.CutPrefix(option, prefix)
			if !isFile {
				expanded = append(expanded, option)
				continue
			}
			text, err := readText(path)
			if err != nil {
				return nil, fmt.Errorf("the file of options %q cannot be read: %w", path, withoutPath(err))
			}
			expanded = append(expanded, javaWords(text)...)
		}
		options = expanded
	}
	for _, option := range options {
		if define, ok := strings.CutPrefix(option, "-D"); ok {
			defines = append(defines, define)
		}
	}
	return defines, nil
}

// javaWords splits options at white space outside quotes, and drops comments.
func javaWords(text string) (words []string) {
	for _, line := range splitLines(text) {
		var word strings.Builder
		var quote rune
		for _, r := range line + "\n" {
			if quote == 0 && r == '#' && word.Len() == 0 {
				break
			}
			switch {
			case r == quote:
				quote = 0
			case quote == 0 && (r == '"' || r == '\''):
				quote = r
			case quote != 0 || !strings.ContainsRune(" \t\r\n", r):
				word.WriteRune(r)
			case word.Len() > 0:
				words = append(words, word.String())
				word.Reset()
			}
		}
	}
	return words
}
