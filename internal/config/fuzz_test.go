package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"
)

func FuzzLoad(f *testing.F) {
	samples, _ := filepath.Glob("testdata/*.cfg")
	for _, path := range samples {
		data, err := os.ReadFile(path)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(data), "zookeeper.snapCount=0x10")
	}
	f.Fuzz(func(t *testing.T, text, define string) {
		if utf8.ValidString(text) {
			if p := parseProperties("k=." + EscapeValue(text)); len(p) != 1 || p[0].value != "."+text {
				t.Errorf("escaped and read back as %+v", p)
			}
		}

		// Append dataDir and dynamicConfigFile. The last duplicate of a key wins, so the
		// fuzzer's input cannot point them at other files.
		dir := t.TempDir()
		file, members := filepath.Join(dir, "zoo.cfg"), filepath.Join(dir, "members")
		if strings.HasPrefix(text, "\xfe\xff") || strings.HasPrefix(text, "\xff\xfe") {
			// Hide the byte-order mark, or the lines appended below would be read as UTF-16.
			text = "\n" + text
		}
		text += "\n\ndataDir=" + EscapeValue(dir) + "\n"
		for _, p := range parseProperties(text) {
			if strings.Contains(p.key, "dynamicConfigFile") {
				text += "dynamicConfigFile=" + EscapeValue(members) + "\n"
			}
		}
		write(t, file, text)
		write(t, members, "server.1=a:1:2;2181\nserver.2=b:1:2")
		write(t, filepath.Join(dir, "myid"), "1")

		r, err := Load(Sources{File: file, Defines: []string{define}})
		for _, p := range append(r.Warnings, r.Errors...) {
			if strings.ContainsFunc(p.Text, unicode.IsControl) {
				t.Errorf("control character in %q", p.Text)
			}
		}
		if err != nil {
			return
		}
		c := r.Config
		if c.ClientAddr+c.TLS.SecureClientAddr == "" || c.TickTime <= 0 || c.SilenceLimit <= 0 || c.MinSessionTimeout > c.MaxSessionTimeout {
			t.Errorf("accepted %+v", c)
		}
		lines := parseProperties(c.Membership().Text())
		for i, m := range c.Members {
			if again, err := parseMember(m.ID, lines[i].value); err != nil || again.String() != m.String() {
				t.Errorf("%v is read back as %v, %v", m, again, err)
			}
		}
	})
}
