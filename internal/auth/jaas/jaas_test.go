package jaas

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const sample = `/* Two
   lines */
Server { // clients
  org.example.Module REQUIRED debug=true
    user_a="p//w;/*}" "user_b@R"='é\\\"\101\n'
    keyTab="${home}${/}k$";
};
Empty {};
`

func TestFilesAsPeopleSaveThem(t *testing.T) {
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]string{"debug": "true", "user_a": "p//w;/*}", "user_b@R": "é\\\"A\n", "keyTab": "/h/k$"}
	for _, text := range []string{sample, "\ufeff" + strings.ReplaceAll(sample, "\n", " \r\n"), strings.TrimSpace(sample), wide} {
		path := filepath.Join(t.TempDir(), "jaas.conf")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		file, err := Load(path, map[string]string{"home": "/h"})
		if m := file["Server"]; len(m) != 1 || m[0].Class != "org.example.Module" || m[0].Line != 4 || !maps.Equal(m[0].Options, want) {
			t.Errorf("%q gave %v and %v", text, file, err)
		}
	}
}

func TestErrorsGiveTheLineAndNoText(t *testing.T) {
	for text, want := range map[string]string{
		"S {\nM required a=\"hush\"\n};":       "3: expected ; after the module's last option",
		"S { M required a=\"hush\"; }":         "1: expected ; after the }",
		"S { M required a=\"hush\";\n":         "1: expected a login module's class, or the }",
		"S { M required a=hush hush; };":       "1: expected = after",
		"S { M hush; };":                       "1: expected required",
		"S { M required a=/hush; };":           "1: expected an option's value",
		"S { M required a=\"${hush}\"; };":     "1: a value has a ${name}",
		"\n# hush":                             "2: # starts no comment",
		"/* hush":                              "1: this comment has no end",
		"S {};\nS { M required a=\"hush\"; };": "2: this section's name is used twice",
	} {
		if _, err := parse(text, nil); err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("%q got %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	located := regexp.MustCompile(`^[1-9]\d*: [ -~]+$`)
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := parse(text, map[string]string{"home": "${home}"}); err != nil && !located.MatchString(err.Error()) {
			t.Fatalf("got the error %q", err)
		}
	})
}
