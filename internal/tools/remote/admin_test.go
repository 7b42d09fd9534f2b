package remote

import (
	"fmt"
	"strings"
	"testing"
)

func TestAddresses(t *testing.T) {
	for address, want := range map[string]string{
		"zk1": "http://zk1:8080/commands", " zk1:9\n": "http://zk1:9/commands", "::1": "http://[::1]:8080/commands",
		"https://zk1:9/c/": "https://zk1:9/c", "http://a:secret@zk1": "", "ftp://zk1": "", "http://": "",
	} {
		a, err := At(address, nil)
		if want == "" && (err == nil || strings.Contains(err.Error(), "secret")) || want != "" && (err != nil || a.URL.String() != want) {
			t.Errorf("%q gives %v, %v", address, a.URL, err)
		}
	}
	for connect, want := range map[string]string{
		"127.0.0.1:2181": "http://127.0.0.1:8080/commands 2181", "a:7": "http://a:8080/commands 7", "[::1]:2181": "http://[::1]:8080/commands 2181",
	} {
		if a, err := Beside(connect, nil); err != nil || fmt.Sprint(a.URL, " ", a.ClientPort) != want {
			t.Errorf("%q gives %+v, %v", connect, a, err)
		}
	}
}
