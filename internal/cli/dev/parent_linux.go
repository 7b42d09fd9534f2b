package dev

import (
	"fmt"
	"os"
)

func startedByGo() bool {
	name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", os.Getppid()))
	return string(name) == "go\n"
}
