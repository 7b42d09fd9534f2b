package shell

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// split finds a line's words. Quotes count only at the start of one, and nothing is escaped.
func split(line string) (words []string, err error) {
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
	// flags has their names with blanks between. One that ends in = takes a value.
	flags    string
	min, max int
	run      func(*Shell, context.Context, arguments) error
	offline  bool
}

type arguments struct {
	words []string
	flags map[string]string
}

// parse takes flags anywhere before "--", and single letters in a row.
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

// watches also takes the old form, "get path true".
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
