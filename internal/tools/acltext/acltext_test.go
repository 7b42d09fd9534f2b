package acltext

import (
	"fmt"
	"testing"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"world:anyone:arc, auth::w":              "[world:anyone:cra auth::w]",
		"\ufeffip:::1:r\r\n\r\ndigest:u:h=:d \n": "[ip:::1:r digest:u:h=:d]",
		"x509:CN=a,O=b:r,world:anyone:":          "[x509:CN=a,O=b:r world:anyone:]",
		"world:anyone,ip:10.0.0.1:r":             "[]",
		"world:anyone:x":                         "[]",
		"digest:u:x:r":                           "[]",
		"":                                       "[]",
	} {
		list, err := Parse(text)
		if got := fmt.Sprint(Entries(list)); got != want || (err != nil) != (want == "[]") {
			t.Errorf("%q gave %s, %v; want %s", text, got, err, want)
		}
	}
}
