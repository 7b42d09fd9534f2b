package shell

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// Split divides a line into words. A quote character is special only at the start of a word,
// and there are no escape sequences.
func Split(line string) (words []string, err error) {
	for line = strings.TrimLeft(line, " \t"); line != ""; line = strings.TrimLeft(line, " \t") {
		var word string
		if quote := line[:1]; quote == `"` || quote == "'" {
			var closed bool
			word, line, closed = strings.Cut(line[1:], quote)
			if !closed {
				return nil, errors.New("the line lacks a closing " + quote)
			}
		} else if end := strings.IndexAny(line, " \t"); end >= 0 {
			word, line = line[:end], line[end:]
		} else {
			word, line = line, ""
		}
		words = append(words, word)
	}
	return words, nil
}

type command struct {
	usage string
	// flags lists the names of the command's flags, separated by spaces. A name that ends in
	// = takes a value.
	flags string
	// min and max limit the number of arguments that are not flags.
	min, max int
	run      func(*Shell, context.Context, arguments) error
	// offline is set if the command works without a session.
	offline bool
}

type arguments struct {
	words []string
	flags map[string]string
}

// parse separates a command's flags from its other arguments. Flags may appear anywhere
// before "--", and one-letter flags may be combined, as in -se. ok is false for an unknown
// flag or a wrong number of arguments.
func (c command) parse(words []string) (a arguments, ok bool) {
	a.flags = map[string]string{}
	known := strings.Fields(c.flags)
	for i := 0; i < len(words); i++ {
		name, isFlag := strings.CutPrefix(words[i], "-")
		switch {
		case name == "-" && isFlag:
			a.words, i = append(a.words, words[i+1:]...), len(words)
		case !isFlag || name == "" || name[0] >= '0' && name[0] <= '9':
			a.words = append(a.words, words[i])
		case slices.Contains(known, name+"=") && i+1 < len(words):
			i++
			if a.has(name) {
				a.flags[name] += ","
			}
			a.flags[name] += words[i]
		default:
			for _, letter := range strings.Split(name, "") {
				a.flags[letter] = ""
				if !slices.Contains(known, letter) {
					return a, false
				}
			}
		}
	}
	return a, c.min <= len(a.words) && len(a.words) <= c.max
}

func (a arguments) word(i int) string {
	if i < len(a.words) {
		return a.words[i]
	}
	return ""
}

func (a arguments) has(flag string) bool {
	_, given := a.flags[flag]
	return given
}

// watches reports whether the command should set a watch. Besides -w, it accepts zkCli.sh's
// old form with a second argument, as in "get path true".
func (a arguments) watches() bool { return a.has("w") || len(a.words) > 1 }

// number returns a flag's value, or -1 if it is not given.
func (a arguments) number(flag string, base, bits int) (int64, error) {
	if !a.has(flag) {
		return -1, nil
	}
	n, err := strconv.ParseInt(a.flags[flag], base, bits)
	if err != nil {
		return 0, fmt.Errorf("-%s takes a whole number, not %q", flag, a.flags[flag])
	}
	return n, nil
}

func (a arguments) version() (int32, error) {
	n, err := a.number("v", 10, 32)
	return int32(n), err
}
