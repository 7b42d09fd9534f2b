package admin

import (
	"os"
	"runtime"
)

func environment() [][2]string {
	return [][2]string{
		{"zookeeper.version", versionText}, {"host.name", orUnknown(os.Hostname())}, {"go.version", runtime.Version()},
		{"os.name", runtime.GOOS}, {"os.arch", runtime.GOARCH}, {"user.dir", orUnknown(os.Getwd())},
	}
}

// envi answers the four-letter word envi. The answer must stay short, because the Python client
// kazoo looks for the version in the result of a single read.
func envi() []byte {
	b := keyValues("Environment:\n")
	for _, entry := range environment() {
		b.put(entry[0], entry[1])
	}
	return b
}

func orUnknown(value string, err error) string {
	if err != nil {
		// Apache prints this for an unknown value.
		return "<NA>"
	}
	return value
}
