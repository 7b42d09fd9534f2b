package export

import (
	"bytes"
	"os"
	"strings"
	"testing"
)

func sample(t *testing.T) string { return stored(t, "version1.jsonl") }

func stored(t *testing.T, name string) string {
	text, err := os.ReadFile("testdata/" + name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func rewrite(text string) (string, error) {
	var out bytes.Buffer
	w := NewWriter(&out, "/app")
	if err := Read(strings.NewReader(text), w.Write); err != nil {
		return "", err
	}
	err := w.Finish()
	return out.String(), err
}

func TestEachVersionIsReadAsPeopleSaveIt(t *testing.T) {
	testRewrite(t, sample(t))
	testRewrite(t, stored(t, "version2.jsonl"))
}

func testRewrite(t *testing.T, clean string) {
	for _, text := range []string{clean, "\ufeff" + clean, strings.ReplaceAll(clean, "\n", " \r\n\r\n"), strings.TrimSpace(clean)} {
		if got, err := rewrite(text); got != strings.Replace(clean, `"version":1`, `"version":2`, 1) {
			t.Errorf("%q gave %q, %v", text, got, err)
		}
	}
}

func TestEveryTruncationIsRefused(t *testing.T) {
	text := strings.TrimSpace(sample(t))
	for n := range len(text) {
		if _, err := rewrite(text[:n]); err == nil {
			t.Fatalf("the first %d bytes passed", n)
		}
	}
}

func TestDamageIsNamed(t *testing.T) {
	for _, c := range [][3]string{
		{`"version":1`, `"version":3`, "line 1 of the export: the format has version 3"},
		{`"data":"top"`, `"sequence":3`, "need version 2"},
		{`"nodes":5`, `"nodes":6`, "counts 6 nodes"},
		{`"/empty"`, `"/binary"`, "line 4 of the export: \"/binary\" comes twice"},
		{`"/empty"`, `"/../x"`, "no valid path"},
		{`"/empty"`, `"/a/b"`, "no parent"},
		{`"data":"top"`, `"value":"top"`, "unknown field"},
		{`"perms":"r"`, `"perms":"rx"`, "not letters"},
		{"zoë", "zo\xeb", "not UTF-8"},
		{"5}", "5}\n{}", "more after the end"},
	} {
		if _, err := rewrite(strings.Replace(sample(t), c[0], c[1], 1)); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%s gave %v, want %q", c[1], err, c[2])
		}
	}
}

func TestBadFieldsOfVersion2AreNamed(t *testing.T) {
	for bad, want := range map[string]string{
		`"sequence":-1`: "negative", `"sequence":2147483648`: "int32", `"ttlMs":0`: "not from 1",
		`"ttlMs":1099511627776`: "not from 1", `"ttlMs":5,"container":true`: "both container and ttlMs",
	} {
		if _, err := rewrite(strings.Replace(stored(t, "version2.jsonl"), `"sequence":5`, bad, 1)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", bad, err, want)
		}
	}
}
