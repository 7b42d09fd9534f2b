package config

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// blanks are the characters that java.util.Properties treats as white space.
const blanks = " \t\f"

// A property is one entry of a Java properties file, not yet trimmed.
type property struct {
	key, value    string
	line          int  // the line on which the entry starts, counting from 1
	badEscape     bool // the entry has a \u without four hex digits, which Java rejects
	lostBackslash bool // a backslash before a letter or digit was dropped, as in C:\data
}

// readText reads a file in ISO-8859-1, as Java does, unless a byte-order mark
// names another encoding.
func readText(path string) (string, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(charmap.ISO8859_1.NewDecoder()), data)
	return string(text), err
}

// isMisreadUTF8 reports whether s is UTF-8 text that was read as ISO-8859-1.
func isMisreadUTF8(s string) bool {
	raw, err := charmap.ISO8859_1.NewEncoder().String(s)
	return err == nil && raw != s && utf8.ValidString(raw)
}

func splitLines(text string) []string {
	return strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n")
}

// parseProperties returns the entries of text in order, duplicates included.
func parseProperties(text string) []property {
	var (
		props []property
		entry strings.Builder
		start int
	)
	// The extra empty line completes the last entry if the text ends with a continuation backslash.
	for i, line := range append(splitLines(text), "") {
		line = strings.TrimLeft(line, blanks)
		if entry.Len() == 0 {
			if line == "" || line[0] == '#' || line[0] == '!' {
				continue
			}
			start = i + 1
		}
		if slashes := len(line) - len(strings.TrimRight(line, `\`)); slashes%2 == 1 {
			entry.WriteString(line[:len(line)-1])
			continue
		}
		entry.WriteString(line)
		props = append(props, parseEntry(entry.String(), start))
		entry.Reset()
	}
	return props
}

func parseEntry(entry string, line int) property {
	end := 0
	for end < len(entry) && strings.IndexByte("=:"+blanks, entry[end]) < 0 {
		if entry[end] == '\\' {
			end++
		}
		end++
	}
	end = min(end, len(entry))
	value := strings.TrimLeft(entry[end:], blanks)
	if value != "" && (value[0] == '=' || value[0] == ':') {
		value = strings.TrimLeft(value[1:], blanks)
	}
	p := property{line: line}
	p.key = p.unescape(entry[:end])
	p.value = p.unescape(value)
	return p
}

// unescape resolves the backslash escapes in s, and notes suspicious ones in p. It works in
// UTF-16, because two \u escapes may form one character (a surrogate pair).
func (p *property) unescape(s string) string {
	in := []rune(s)
	var out []uint16
	for i := 0; i < len(in); i++ {
		r := in[i]
		if r == '\\' && i+1 < len(in) {
			i++
			r = in[i]
			switch r {
			case 't':
				r = '\t'
			case 'n':
				r = '\n'
			case 'r':
				r = '\r'
			case 'f':
				r = '\f'
			case 'u':
				digits := string(in[i+1 : min(i+5, len(in))])
				unit, err := strconv.ParseUint(digits, 16, 16)
				if err != nil || len(digits) != 4 {
					p.badEscape = true
					return s
				}
				out = append(out, uint16(unit))
				i += 4
				continue
			default:
				p.lostBackslash = p.lostBackslash || isAlphanumeric(r)
			}
		}
		out = utf16.AppendRune(out, r)
	}
	return string(utf16.Decode(out))
}

// EscapeValue escapes s so that it is read back unchanged when used as a value in zoo.cfg.
func EscapeValue(s string) string {
	var b strings.Builder
	for _, unit := range utf16.Encode([]rune(s)) {
		if unit < ' ' || unit > '~' || unit == '\\' {
			fmt.Fprintf(&b, `\u%04x`, unit)
		} else {
			b.WriteByte(byte(unit))
		}
	}
	return b.String()
}

// trim removes leading and trailing spaces and control characters, as Java's String.trim does.
func trim(s string) string {
	return strings.TrimFunc(s, func(r rune) bool { return r <= ' ' })
}

func isAlphanumeric(r rune) bool {
	return 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
}

// ReadProperties returns the keys and values of a Java properties file, such as a client's
// configuration file.
func ReadProperties(path string) (map[string]string, error) {
	text, err := readText(path)
	values := map[string]string{}
	for _, p := range parseProperties(text) {
		values[trim(p.key)] = trim(p.value)
	}
	return values, err
}
